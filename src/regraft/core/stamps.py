"""When, and with what, a run was made."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from regraft.core.version import __version__

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"regraft": __version__, "python": platform.python_version(), **libraries}
