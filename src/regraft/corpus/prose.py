"""How a file of plain text is laid out, judged by its first lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from regraft.corpus.reading import Documents
from regraft.corpus.sentences import sentence_starts

DOC_TAG = re.compile(r"\s*<(/?)doc(\s[^>]*)?>\s*", re.IGNORECASE)
TITLE = re.compile(r" ?= ?[^= ](.*[^= ])? ?=\s*")
_ENDED = re.compile(r"""[.!?…。！？؟।][\s"'’”»)」]*$""")
_TAG = re.compile(r"[A-Za-z$.,:;()'`*+#\"-]{1,20}")
_WIDTHS = range(35, 135)
_SAMPLE_LINES = 200
_PARTED: dict[Documents, str] = {
    "files": "a document a file",
    "lines": "a document a line",
    "blank-lines": "documents between blank lines",
    "gaps": "documents between runs of blank lines",
    "titles": "documents under = titles =",
    "tags": "documents in <doc> tags",
}


@dataclass(frozen=True, kw_only=True)
class Prose:
    documents: Documents
    wrapped: bool
    """Paragraphs are broken into lines of a fixed width."""
    by_sentence: bool
    """Each line is a sentence."""
    tag_mark: str | None
    """Stands between each word and its tag."""
    spaced_titles: bool
    """As in WikiText, titles stand between blank lines."""

    def __str__(self) -> str:
        remarks = {
            "hard-wrapped lines joined": self.wrapped,
            "a sentence a line": self.by_sentence,
            f"the tags of word{self.tag_mark}TAG stripped": self.tag_mark,
        }
        return ", ".join([_PARTED[self.documents], *filter(remarks.get, remarks)])


def find_prose(
    opening: Sequence[str], documents: Documents | None, *, alone: bool, long: bool
) -> Prose:
    """`alone`: no other file has its split and language. `long`: it goes on past this."""
    lines = [line.rstrip() for line in opening]
    filled = [line for line in lines if line]
    sample = [line[:2000] for line in filled[:: 1 + len(filled) // _SAMPLE_LINES]]
    marked = _markup(filled)
    tag_mark = _tag_mark(sample)
    wrapped = not tag_mark and documents != "lines" and _is_wrapped(lines)
    by_sentence = bool(tag_mark) or (not (wrapped or marked) and _is_by_sentence(sample))
    documents = documents or marked
    if not documents and (alone or (long and by_sentence and not tag_mark)):
        runs_on = wrapped or by_sentence or _is_verse(sample)
        documents = _by_blank_lines(lines) or ("files" if runs_on else "lines")
    after_titles = [after for line, after in pairwise(lines) if TITLE.fullmatch(line)]
    return Prose(
        documents=documents or "files",
        wrapped=wrapped,
        by_sentence=by_sentence,
        tag_mark=tag_mark,
        spaced_titles=after_titles[:1] == [""] and filled[0].startswith(" = "),
    )


def _markup(filled: list[str]) -> Documents | None:
    if filled and DOC_TAG.fullmatch(filled[0]):
        return "tags"
    titles = [number for number, line in enumerate(filled) if TITLE.fullmatch(line)]
    sections = any(line.startswith((" = = ", "= = ", "==")) for line in filled)
    return "titles" if titles[:1] == [0] or (titles and sections) else None


def _tag_mark(sample: list[str]) -> str | None:
    tokens = " ".join(sample).split()
    for mark in "/_":
        parts = (token.rpartition(mark) for token in tokens)
        tags = [tag for word, _, tag in parts if word and _TAG.fullmatch(tag)]
        if len(tags) > max(0.9 * len(tokens), 1.5 * len(sample), 1.2 * len(set(tags))):
            return mark
    return None


def _is_wrapped(lines: list[str]) -> bool:
    """Whether lines break in mid-sentence, and where the next word would not have fitted."""
    breaks = [(line, after.split()[0]) for line, after in pairwise(lines) if line and after]
    if not breaks:
        return False
    width = sorted(len(line) for line, _ in breaks)[len(breaks) * 3 // 4]
    full = sum(len(line) + len(word) >= 0.8 * width for line, word in breaks)
    running = sum(not (word[0].isupper() or _ENDED.search(line[-9:])) for line, word in breaks)
    stops = any(_ENDED.search(line[-9:]) for line in lines)
    return width in _WIDTHS and stops and full > 0.7 * len(breaks) and running > 0.5 * len(breaks)


def _ended_share(sample: list[str]) -> float:
    return sum(bool(_ENDED.search(line[-9:])) for line in sample) / max(1, len(sample))


def _is_by_sentence(sample: list[str]) -> bool:
    several = sum(len(sentence_starts(line)) > 1 for line in sample)
    return several <= 0.1 * len(sample) and not 0 < _ended_share(sample) < 0.6


def _is_verse(sample: list[str]) -> bool:
    return _ended_share(sample) < 0.5 and sum(map(len, sample)) < 60 * len(sample)


def _by_blank_lines(lines: list[str]) -> Documents | None:
    """Where a few longer runs of blank lines stand among many, they part chapters."""
    runs = [(filled, len(list(run))) for filled, run in groupby(lines, bool)]
    blanks = [length for filled, length in runs[1:-1] if not filled]
    gaps = sum(length > 1 for length in blanks[len(blanks) // 10 :])
    if 2 <= gaps <= len(blanks) / 4:
        return "gaps"
    return "blank-lines" if len(blanks) > len(lines) / 500 else None
