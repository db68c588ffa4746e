"""Where sentences start, and where a long text can be cut with no harm."""

import re

import regex

_STOP = r"[.!?…؟।։።]"
_CLOSING = r"""["'’”»“«)\]_*]"""
_BOUNDARY = regex.compile(
    rf"""
    (?: (?P<stop>{_STOP}) {_CLOSING}*+ (?:\ [)\]”»])* [\ \t\xa0]++
        (?= (?:["'‘“„«¿¡(\[`_*-]{{1,2}}\ ?)? [\p{{Lu}}\p{{Lt}}\p{{Lo}}\d] )
      | \ [.!?] \ ++ (?= \p{{Ll}} )  # Text that is split into tokens may be in lower case.
      | [。！？｡] [。！？」』）】”’]*+ (?![とっ]) \s*+ (?=\S)
      | \n \s*+ (?= [^\s\p{{Ll}}] )
    )
    """,
    regex.VERBOSE,
)
_ABBREVIATION = regex.compile(
    r"""
    (?<![\w'’]) (?: [\p{Lu}\p{Ll}] | \p{L}\ ?\.\ ?\p{L} | (?i:
        mrs?|ms|dr|prof|st|mt|jr|sr|rev|hon|gen|col|capt|lt|sgt|sen|rep|gov|messrs|mme|mlle|sra
        |vs?|cf|ca|approx|al|figs?|eqs?|vol|pp?|ch|sec|art|nr|bzw|vgl|ggf|str
    ) ) \Z
    """,
    regex.VERBOSE | regex.REVERSE,
)
_BEFORE_NUMBER = re.compile(r"\b(?:No|Jan|Feb|Mar|Apr|Aug|Sept?|Oct|Nov|Dec|c)\Z")
_ORDINAL = re.compile(r"(?:^\s*|\b(?:am|im|vom|zum|de[rmns]|das) )\d{1,2}\Z", re.IGNORECASE)
_FIRST = re.compile(r"\S")
_CUTS = [re.compile(rf"(?s).*{place}") for place in (r"\w(?= \S)", r"\S(?=\s)", r"\w(?=\w)")]


def sentence_starts(text: str) -> list[int]:
    """The place of each sentence's first character that is not white space."""
    first = first_character(text)
    if first is None:
        return []
    later = (
        found.end()
        for found in _BOUNDARY.finditer(text, first)
        if found["stop"] != "." or not _is_abbreviation(text, found.start(), found.end())
    )
    return [first, *later]


def first_character(text: str) -> int | None:
    found = _FIRST.search(text)
    return found.start() if found else None


def _is_abbreviation(text: str, stop: int, following: int) -> bool:
    before = text[max(0, stop - 12) : stop]
    if text[following].isdigit() and _BEFORE_NUMBER.search(before):
        return True
    return bool(_ORDINAL.search(before) if before[-1:].isdigit() else _ABBREVIATION.match(before))


def safe_cut(text: str) -> int:
    """A place in the second half of a text, within a sentence, and between words if it has any."""
    matches = (cut.match(text, len(text) // 2) for cut in _CUTS)
    return next((found.end() for found in matches if found), len(text))
