"""Files that may have been packed since they were named."""

from pathlib import Path

from regraft.data.streams import PACKED_SUFFIXES


def locate(path: Path) -> Path | None:
    """An empty folder does not count."""
    paths = (Path(f"{path}{ending}") for ending in ("", *PACKED_SUFFIXES))
    return next((p for p in paths if p.is_file() or (p.is_dir() and any(p.iterdir()))), None)
