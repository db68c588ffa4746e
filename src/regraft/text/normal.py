"""The one form in which every model sees text."""

import unicodedata


def normal_form(text: str) -> str:
    """Composed accents, and no half surrogate pairs, which tokenizers reject."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.encode("utf-8", "replace").decode("utf-8"))
