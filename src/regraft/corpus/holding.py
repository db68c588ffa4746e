"""Holding dev text out of the training text, evenly, and with no randomness."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from regraft.corpus.passages import Origin, Passage

SHARE = 0.02
FEWEST_CHARACTERS, MOST_CHARACTERS = 2500, 600_000
_LARGEST_SHARE = 0.2
_STRETCH = 4000
_MOST_STRETCHES = 50


@dataclass
class Size:
    documents: int = 0
    passages: int = 0
    """Those that are not blank."""
    characters: int = 0
    words: int = 0

    def add(self, passage: Passage) -> None:
        words = len(passage.text.split())
        self.documents += passage.opens
        self.passages += words > 0
        self.characters += len(passage.text)
        self.words += words + sum(len(text.split()) for text in passage.translations)


def hold_out(passages: Iterable[Passage], sizes: Mapping[Origin, Size]) -> Iterator[Passage]:
    """The same passages, some of each origin now for dev. A gap starts a new document."""
    total = sum(size.characters * (1 + len(origin.targets)) for origin, size in sizes.items())
    share = min(SHARE, MOST_CHARACTERS / total)
    fewest = min(FEWEST_CHARACTERS, MOST_CHARACTERS / len(sizes))
    holders = {origin: _Holder(size, share, fewest) for origin, size in sizes.items()}
    for passage in passages:
        holder = holders[passage.origin]
        if holder.turns_at(passage):
            passage = passage._replace(opens=True, within=False)
        if holder.holding:
            passage = passage._replace(origin=passage.origin._replace(role="dev"))
        yield passage


class _Holder:
    """Takes stretches at even steps. Each end waits a while for a document's, then a line's."""

    def __init__(self, size: Size, share: float, fewest: float) -> None:
        quota = min(max(share * size.characters, fewest), _LARGEST_SHARE * size.characters)
        if size.documents and size.characters / size.documents < _STRETCH / 10:
            stretches = min(size.documents, int(quota / (_STRETCH / 10)))
        else:
            stretches = min(_MOST_STRETCHES, int(quota / _STRETCH))
        self._stretch = quota / max(1, stretches)
        self._step = size.characters / max(1, stretches)
        self._left = size.passages
        self._place = self._held = self._begun = 0
        self._filled = self.holding = False

    def turns_at(self, passage: Passage) -> bool:
        blank = not passage.text.strip()
        turns = self._filled and (passage.opens or not blank) and self._is_time(passage, blank)
        if turns:
            self.holding = not self.holding
            self._begun += self.holding
        self._filled = not blank or (self._filled and not turns)
        self._left -= not blank
        self._place += len(passage.text)
        self._held += len(passage.text) * self.holding
        return turns

    def _is_time(self, passage: Passage, blank: bool) -> bool:
        if self.holding:
            late = self._held - self._begun * self._stretch
        else:
            self._begun = max(self._begun, int(self._held / self._stretch))
            late = self._place - (self._begun + 0.5) * self._step
            if self._left == 1 and not self._held and not blank:
                return True
        patience = 0 if passage.opens else 1 if passage.within else 0.5
        return late >= patience * self._stretch
