"""What the flags of `regraft study` change of a study's file, and where its inputs are sought."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regraft.core.errors import InputError
from regraft.core.types import StrPath
from regraft.encoders.sources import absolute
from regraft.jobs.arguments import several
from regraft.reporting.names import short_names
from regraft.studies.study_file import BUILT_IN, StudyFile, read_study
from regraft.tasks.limiting import LOWEST_LIMIT


def with_flags(path: Path, given: Mapping[str, Any]) -> StudyFile:
    """The file at `path`, with the arguments of `study` laid over it."""
    changes = dict(given["settings"] or {})
    changes |= {
        x: given[x] for x in ("seeds", "limit", "budget", "tolerance") if given[x] is not None
    }
    # A path that is given here is not one beside the file.
    encoders = {str(each): absolute(str(each)) or str(each) for each in several(given["encoder"])}
    if len(encoders) == 1:
        changes |= {"encoder": next(iter(encoders.values())), "factors.encoder": None}
    elif encoders:
        titles = short_names(encoders)
        changes["factors.encoder"] = {titles[x]: {"encoder": encoders[x]} for x in encoders}
    file = read_study(path, changes)
    setups = [file, *(level for levels in file.factors.values() for level in levels.values())]
    pretrains = any(each.pretrain is not None for each in setups)
    if given["steps"] and not (pretrains or any(each.tune is not None for each in setups)):
        raise InputError("--steps is for pretraining or tuning, and this study only probes.")
    if given["steps"]:
        file = read_study(
            path, changes | {f"{'pretrain' if pretrains else 'tune'}.steps": given["steps"]}
        )
    elif given["budget"] and not {"pretrain.steps", "pretrain.epochs"} & changes.keys():
        file = read_study(path, changes | {"pretrain.steps": None, "pretrain.epochs": None})
    if 0 < file.limit < LOWEST_LIMIT:
        raise InputError(f"--limit is 0 for all, or {LOWEST_LIMIT} or more, not {file.limit}.")
    return file


def roots_of(file: StudyFile, path: Path, corpora: StrPath | None) -> list[Path]:
    roots = [] if corpora is None else [Path(corpora).expanduser()]
    if roots and not roots[0].is_dir():
        raise InputError("is not a folder. --data names the one with the corpora.", file=corpora)
    roots += [Path()] if path.parent == BUILT_IN else [path.parent, Path()]
    return [*roots, *(root / folder for root in roots for folder in file.folders)]
