"""Bracketed trees: the Penn Treebank's and its like, and CCGbank's derivations.

A tree is kept as OntoNotes keeps one, a piece for each word: `(S(NP*`, `*)`, `(VP*))`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from sys import intern

from regraft.data.escapes import penn_word
from regraft.data.table import Hints, Notes, Row, Table, quoted
from regraft.data.text import Text

CONJUNCT = "-COORD"
"""The one function tag that is kept. Alone, it stands over a word that is a conjunct."""

# ASCII, since Stanford's tools keep `3 1/2` one word with a no-break space.
_TOKEN = re.compile(r"\(\s*([^\s()]+)\s+([^\s()]+)\s*\)|\(\s*([^\s()]*)|(\))|([^\s()]+)", re.ASCII)
_START = re.compile(r"\(\s*[^\s()]*\s*\(")
_CATEGORY = re.compile(r"-[A-Z]+-|.[^-=|]*|")
_TOPS = ("ROOT", "TOP")
_TRACE = "-NONE-"
_COMMENTS = ("*x*", "#", "%%")
_CCG_LEAF = re.compile(r"\(<L (\S+) (\S+) \S+ (\S+) \S+>\s*\)", re.ASCII)
_CCG_STARTS = ("(<T ", "(<L ")


def looks_like_brackets(text: Text) -> bool:
    lines = [line for line in text.opening[:60] if not line.startswith(_COMMENTS)]
    opening = "".join(lines).strip()
    if not _START.match(opening):
        return False
    tokens = _TOKEN.findall(opening)
    return 3 * sum(bool(token[-1]) for token in tokens) < sum(bool(token[0]) for token in tokens)


def read_brackets(text: Text, hints: Hints) -> Table:
    rows = (row for line, chunk in _balanced(text) for row in _trees(chunk, line, text.notes))
    return Table.of_corpus(
        text.described("bracketed trees"), ["form", "xpos", "parse"], rows, text.notes
    )


def _balanced(text: Text) -> Iterator[tuple[int, str]]:
    """Runs of lines that close every bracket they open."""
    lines: list[str] = []
    start = depth = 0
    for number, line in enumerate(text.lines(), 1):
        if not lines:
            if not line.strip() or line.startswith(_COMMENTS):
                continue
            start = number
        lines.append(line)
        depth += line.count("(") - line.count(")")
        if depth <= 0:
            yield start, "".join(lines)
            lines, depth = [], 0
    if lines:
        raise text.notes.error(
            "the tree that starts here is never closed. The file may be cut off; if not, add "
            "the missing ), and write a bracket that is a word as -LRB- or -RRB-.",
            start,
        )


def _trees(chunk: str, line: int, notes: Notes) -> Iterator[Row]:
    words: list[str] = []
    tags: list[str] = []
    pieces: list[str] = []
    wordless: list[str] = []  # Open constituents with no word yet. Traces leave some so.
    depth = 0
    for token in _TOKEN.finditer(chunk):
        tag, word, label, close, stray = token.groups()
        if stray or (close and not depth):
            raise notes.error(
                f"{quoted(stray or close)} has no place in a tree. Write each word as (TAG word), "
                "and a bracket that is a word as -LRB- or -RRB-.",
                line + chunk.count("\n", 0, token.start()),
            )
        if label is not None:
            wordless.append("(" if not depth and label in _TOPS else f"({_bare(label)}")
            depth += 1
        elif close:
            depth -= 1
            if wordless:
                wordless.pop()
            else:
                pieces[-1] += ")"
        elif tag != _TRACE:
            tag = _bare(tag)
            words.append(penn_word(word))
            tags.append(tag.removesuffix(CONJUNCT))
            pieces.append("".join(wordless) + (f"({CONJUNCT}*)" if CONJUNCT in tag else "*"))
            wordless.clear()
        if not depth:
            if words:
                yield line, [tuple(words), tuple(tags), tuple(map(intern, pieces))]
            else:
                notes.leave_out("a tree with no words", line)
            words, tags, pieces = [], [], []


@lru_cache(maxsize=4096)
def _bare(label: str) -> str:
    """`NP` for `NP-SBJ-1`, `NP=2` and `NP|PP`."""
    category = _CATEGORY.match(label)
    return (category[0] if category else label) + (CONJUNCT if CONJUNCT in label else "")


def looks_like_ccg(text: Text) -> bool:
    return any(line.startswith(_CCG_STARTS) for line in text.opening[:4])


def read_ccg(text: Text, hints: Hints) -> Table:
    format = text.described("CCGbank derivations")
    return Table.of_corpus(format, ["form", "xpos", "ccg"], _derivations(text), text.notes)


def _derivations(text: Text) -> Iterator[Row]:
    for number, ended in enumerate(text.lines(), 1):
        line = ended.strip()
        if not line or line.startswith(("ID=", "#")):
            continue
        leaves = _CCG_LEAF.findall(line)
        rest = _CCG_LEAF.sub("", line)
        if not leaves or "<L" in rest or rest.count("(") != rest.count(")"):
            raise text.notes.error(
                "is not a whole derivation. The file may be cut off; if not, give each "
                "derivation one line, with words like (<L N NN NN cat N>).",
                number,
            )
        categories, tags, words = zip(*leaves, strict=True)
        yield number, [tuple(map(penn_word, words)), tags, categories]
