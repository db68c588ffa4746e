"""Passages to pieces, a batch at a time, as if each document were tokenised whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from regraft.corpus.passages import Origin, Passage
from regraft.corpus.sentences import first_character, safe_cut, sentence_starts
from regraft.text.lexicon import Lexicon

BLOCK_CHARACTERS = 8_000
_BATCH_CHARACTERS = 200_000


@dataclass
class Block:
    """A document or a stretch of one, and its translations."""

    origin: Origin
    opens: bool
    text: str = ""
    sentences: list[int] = field(default_factory=list)
    translations: tuple[str, ...] = ()
    words: int = 0


class Pieces(NamedTuple):
    ids: list[int]
    sentences: list[int]
    """Where each starts. Some may be empty."""


def tokenised_batches(
    passages: Iterable[Passage], lexicon: Lexicon
) -> Iterator[list[tuple[Block, list[Pieces]]]]:
    """Each block with its own pieces, and then those of each translation."""
    batch: list[Block] = []
    characters = 0
    for block in _blocks(passages, lexicon.tokenizer.space):
        batch.append(block)
        characters += 50 + len(block.text) * (1 + len(block.translations))
        if characters > _BATCH_CHARACTERS:
            yield _tokenised(batch, lexicon)
            batch, characters = [], 0
    yield _tokenised(batch, lexicon)


def _tokenised(batch: list[Block], lexicon: Lexicon) -> list[tuple[Block, list[Pieces]]]:
    texts = [text for block in batch for text in (block.text, *block.translations)]
    marks = [own for b in batch for own in (b.sentences, *[[0]] * len(b.translations))]
    found = (Pieces(*each) for each in lexicon.encode_marked(texts, marks))
    return [(b, [next(found) for _ in range(1 + len(b.translations))]) for b in batch]


def _blocks(passages: Iterable[Passage], space: str) -> Iterator[Block]:
    block = None
    for passage in passages:
        if block is None or passage.opens:
            if block and (block.sentences or not block.opens):
                yield block
            block = Block(passage.origin, True, translations=passage.translations)
        starts = _starts(passage)
        if starts and block.opens and not block.sentences:
            block.sentences, starts = [0], starts[1:]
        block.sentences += [len(block.text) + start for start in starts]
        block.text += passage.text
        block.words += sum(len(text.split()) for text in (passage.text, *passage.translations))
        if len(block.text) > BLOCK_CHARACTERS and not block.translations:
            rest = _split_off(block, space)
            yield block
            block = rest
    if block and (block.sentences or not block.opens):
        yield block


def _starts(passage: Passage) -> list[int]:
    if passage.whole:
        first = first_character(passage.text)
        starts = [] if first is None else [first]
    else:
        starts = sentence_starts(passage.text)
    return starts[passage.within :]


def _split_off(block: Block, space: str) -> Block:
    """A tokenizer that puts a `space` of its own before each text must not get a second."""
    cut = safe_cut(block.text)
    start = cut + (not space and block.text[cut : cut + 1] == " ")
    later = [place - start for place in block.sentences if place >= start]
    rest = Block(block.origin, False, block.text[start:], later)
    block.text = block.text[:cut]
    block.sentences = [place for place in block.sentences if place < cut]
    return rest
