"""A model's files from huggingface.co, or from its cache on this machine."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError

_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*", "original/*", "runs/*"]


def fetch(name: str, wanted: list[str]) -> Path:
    """The files of `name` or `name@revision` that fit a pattern, in a folder named by commit."""
    repository, _, revision = name.partition("@")
    patterns = {"allow_patterns": wanted, "ignore_patterns": _OTHER_RUNTIMES}
    with _quiet_hub():
        try:
            return _snapshot(repository, revision or None, patterns)
        except Exception as error:  # The hub's client lets its transport's errors through.
            raise InputError(_why_unavailable(error)) from error


def downloaded() -> list[str]:
    """The names of the models that are on this machine."""
    from huggingface_hub.constants import HF_HUB_CACHE

    folders = Path(HF_HUB_CACHE).glob("models--*/snapshots")
    return sorted(each.parent.name.removeprefix("models--").replace("--", "/") for each in folders)


def _snapshot(repository: str, revision: str | None, patterns: dict[str, Any]) -> Path:
    import huggingface_hub as hub

    try:
        return Path(str(hub.snapshot_download(repository, revision=revision, **patterns)))
    except Exception as error:
        kinds = _kinds_of(error)
        if "404" not in kinds or kinds & {"RepositoryNotFoundError", "RevisionNotFoundError"}:
            raise
        # A mirror may serve a model's files, as transformers asks for them, and not list its tree.
        listed = hub.model_info(repository, revision=revision).siblings or ()
        names = hub.utils.filter_repo_objects([e.rfilename for e in listed], **patterns)  # type: ignore[attr-defined]
        folders = set()
        for name in names:
            fetched = Path(hub.hf_hub_download(repository, name, revision=revision))
            folders.add(folder := fetched.parents[name.count("/")])
            revision = folder.name  # A commit's files are found on disk with no request.
        if len(folders) != 1:  # There are no files, or they are of different commits.
            raise
        return folders.pop()


def _kinds_of(error: BaseException) -> set[str]:
    """The classes and HTTP statuses of it and its causes."""
    kinds, cause = set(), error
    while True:
        kinds.add(type(cause).__name__)
        kinds.add(str(getattr(getattr(cause, "response", None), "status_code", "")))
        if cause.__cause__ is None:
            return kinds
        cause = cause.__cause__


def _why_unavailable(error: BaseException) -> str:
    kinds = _kinds_of(error)
    if "GatedRepoError" in kinds:
        return "it is gated. Accept its terms on huggingface.co, then run `hf auth login`."
    if "RevisionNotFoundError" in kinds:
        return "huggingface.co has no such revision of it."
    if kinds & {"RepositoryNotFoundError", "HFValidationError", "401", "403", "404"}:
        return (
            "there is no such folder, and huggingface.co gives no model of that name. Check the "
            "spelling; for a private model, run `hf auth login`."
        )
    if isinstance(error, OSError) and error.strerror:
        return f"it could not be downloaded: {error.strerror}."
    return (
        "it is not on this machine, and huggingface.co cannot be reached. Run `regraft download` "
        "on a machine with a network, and pass the folder that it writes."
    )


@contextmanager
def _quiet_hub() -> Iterator[None]:
    from huggingface_hub import utils

    logger = logging.getLogger("huggingface_hub")
    level, had_bars = logger.level, not utils.are_progress_bars_disabled()  # type: ignore[attr-defined]
    logger.setLevel(logging.CRITICAL)
    if had_bars:
        utils.disable_progress_bars()  # type: ignore[attr-defined]
    try:
        yield
    finally:
        logger.setLevel(level)
        if had_bars:
            utils.enable_progress_bars()  # type: ignore[attr-defined]
