"""Libraries that only some formats and features need."""

import importlib
import json
from importlib import metadata
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from regraft.core.errors import InputError


def import_extra(module: str, extra: str, source: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _missing(extra, source) from error


def require_extra(package: str, extra: str, source: str) -> None:
    """Check without the seconds that importing may take."""
    if find_spec(package) is None:
        raise _missing(extra, source)


def _missing(extra: str, source: str) -> InputError:
    return InputError(
        f'needs the {extra!r} extra. Add it with: pip install "{_requirement(extra)}"', file=source
    )


def _requirement(extra: str) -> str:
    """The extra, from where this copy was installed."""
    try:
        origin = json.loads(metadata.distribution("regraft").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    url = urlsplit(origin.get("url", ""))
    if source := origin.get("vcs_info"):
        return f"regraft[{extra}] @ {source['vcs']}+{url.geturl()}@{source['commit_id']}"
    if url.scheme != "file":
        return f"regraft[{extra}] @ {url.geturl()}" if url.scheme else f"path/to/regraft[{extra}]"
    from urllib.request import url2pathname

    return f"{url2pathname(url.path)}[{extra}]"
