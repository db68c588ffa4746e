"""Looking at the first items of a stream without waiting on a pipe that has paused."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Generic, TypeVar

Waiting = Callable[[], bool]
"""Whether a source has given all that it has for now."""

_T = TypeVar("_T")


def never() -> bool:
    return False


def at_hand(items: Iterator[_T], waiting: Waiting) -> Iterator[_T]:
    """The next of `items`, and those after it that come without a wait."""
    for item in items:
        yield item
        if waiting():
            return


class Lookahead(Generic[_T]):
    """A `sample` of the first items. Iterating, once, gives them again and then the rest."""

    def __init__(self, items: Iterator[_T], waiting: Waiting, most: int) -> None:
        self.sample = list(islice(at_hand(items, waiting), most))
        self._unread = deque(self.sample)
        self._items = items
        self._waiting = waiting

    def __iter__(self) -> Iterator[_T]:
        while self._unread:
            yield self._unread.popleft()
        yield from self._items

    def waiting(self) -> bool:
        return not self._unread and self._waiting()
