"""When two examples count as copies of each other."""

import unicodedata

from regraft.core.inputs import Choices
from regraft.core.types import Input


def copy_key(item: Input, *, word_level: bool) -> str:
    """Equal for inputs that differ only in case, spacing, accent encoding or a pair's order."""
    texts = [" ".join(item)] if word_level else item
    if isinstance(item, Choices):
        texts = [*item, *item.options]
    folded = (" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in texts)
    return "\n".join(sorted(folded))
