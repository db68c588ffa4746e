"""A tokenizer as a language model needs it: running text to pieces, and pieces back to text."""

from collections.abc import Sequence
from typing import Literal, get_args

from regraft.core.types import Array
from regraft.text.tokenizer import Tokenizer

TokenizerKind = Literal["bpe", "byte-bpe", "wordpiece", "unigram", "words", "characters", "spelled"]
TOKENIZERS: tuple[TokenizerKind, ...] = get_args(TokenizerKind)
Frame = Literal["both", "end", "none"]
"""The special tokens around a text: `<s> A </s> B </s>`, `A </s> B </s>`, or none."""


class Lexicon:
    """Special tokens are known by their usual spellings. In a user's text those are plain text."""

    tokenizer: Tokenizer
    words: str | None
    size: int
    """How many pieces can be predicted."""
    pad: int
    unknown: int | None
    end: int | None
    """Ends a document, and a decoder's answer."""
    mask: int | None
    sentinels: list[int]
    """T5's `<extra_id_0>`, `<extra_id_1>` and so on."""
    ordinary: Array
    """For each id below `size`, whether it is a piece of text and no special token."""

    def __init__(self, tokenizer: Tokenizer, words: str | None = None) -> None:
        """An encoder that spells its input has no vocabulary: `words` is the one to predict."""
        raise NotImplementedError

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """With no special tokens. A spelled word that is not in `words` has an id past `size`."""
        raise NotImplementedError

    def decode(self, ids: Sequence[int]) -> str:
        raise NotImplementedError

    def code(self, name: str) -> list[int]:
        """A control code: its own token if there is one, and else its name as text."""
        raise NotImplementedError

    def frame(self, *texts: list[int]) -> tuple[list[int], list[int]]:
        """The ids and segments of one text's pieces, or a pair's, among the special tokens."""
        raise NotImplementedError

    def inputs(self, ids: Array) -> Array:
        """As the encoder reads them: the same, or spelled out along one more axis."""
        raise NotImplementedError

    def targets(self, ids: Array) -> Array:
        """As a head predicts them: those past `size` are unknown."""
        raise NotImplementedError
