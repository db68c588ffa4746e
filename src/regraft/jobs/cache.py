"""`regraft cache`: show or clear the stored features."""

from dataclasses import dataclass
from pathlib import Path

from regraft.core.cache import Cache


@dataclass(frozen=True, kw_only=True)
class CacheState:
    """Sizes are in bytes."""

    folder: Path
    size: int
    limit: int
    freed: int


def cache(*, clear: bool = False) -> CacheState:
    """Where the feature cache is and how full. `clear` deletes all that no live run is using."""
    with Cache() as store:
        freed = store.make_room(float("inf")) if clear else 0
        return CacheState(folder=store.folder, size=store.size(), limit=store.limit, freed=freed)
