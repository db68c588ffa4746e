"""Plain files to passages: running text, and files that translate each other line by line."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from regraft.corpus.passages import (
    LONGEST_PASSAGE,
    Findings,
    Origin,
    Passage,
    parallel_passage,
)
from regraft.corpus.prose import DOC_TAG, TITLE, Prose
from regraft.corpus.sentences import safe_cut
from regraft.data.table import Notes
from regraft.data.text import Text
from regraft.text.normal import normal_form

_ENDS = "\r\n"


def prose_passages(text: Text, prose: Prose, origin: Origin) -> Iterator[Passage]:
    passages = _lines(text, prose, origin)
    return _paragraphs(passages) if prose.wrapped else passages


def _stretches(text: Text) -> Iterator[str]:
    """Lines with their ends, and long ones in parts, cut where a tokenizer would cut too."""
    held = ""
    for stretch in text.stretches(LONGEST_PASSAGE):
        if held.endswith("\r") and stretch != "\n":
            yield held
            held = ""
        held += stretch
        while len(held) > LONGEST_PASSAGE + len(_ENDS):
            cut = safe_cut(held[:LONGEST_PASSAGE])
            yield held[:cut]
            held = held[cut:]
        if held.endswith("\n"):
            yield held
            held = ""
    if held:
        yield held


def _lines(text: Text, prose: Prose, origin: Origin) -> Iterator[Passage]:
    mark = prose.tag_mark
    tags = re.compile(rf"(?<=\S){mark}[^\s{mark}]+(?!\S)")
    first, filled, within, blanks = True, False, False, 0
    for written, after in pairwise(chain(_stretches(text), [""])):
        line = written.rstrip(_ENDS)
        ended, blank = len(line) < len(written), not line.strip()
        opens = not (within or blank) and _opens(line, after, blanks, prose) and filled
        if prose.documents == "tags" and DOC_TAG.fullmatch(line):
            line, blank = "", True
        elif prose.wrapped and not blank:
            line = line.strip() + ("\n" if ended else " " * bool(after))
        else:
            line = tags.sub("", line).strip() + " " * bool(after and not ended) if mark else line
            line += "\n" * (ended and prose.documents != "lines")
        yield Passage(origin, normal_form(line), written, opens or first, prose.by_sentence, within)
        first, filled, within = False, not blank or (filled and not opens), not ended
        blanks = blanks + 1 if blank else 0


def _opens(line: str, after: str, blanks: int, prose: Prose) -> bool:
    match prose.documents:
        case "titles":
            # A table's key that WikiText broke at its equals signs looks like a title.
            if prose.spaced_titles:
                return bool(blanks and TITLE.fullmatch(line) and not after.strip())
            return bool(TITLE.fullmatch(line)) and " ; " not in line
        case "tags":
            return bool((tag := DOC_TAG.fullmatch(line)) and not tag[1])
        case "blank-lines":
            return blanks > 0
        case "gaps":
            return blanks > 1
    return prose.documents == "lines"


def _paragraphs(lines: Iterator[Passage]) -> Iterator[Passage]:
    """Hard-wrapped lines, joined by spaces."""
    held = next(lines, None)
    if held is None:
        return
    for line in lines:
        if line.opens or not (held.text.strip() and line.text.strip()):
            yield held
            held = line
        elif len(held.text) > LONGEST_PASSAGE and held.text[-2].isalpha():
            yield held._replace(text=held.text[:-1])
            held = line._replace(text=f" {line.text}", within=True)
        else:
            joined = f"{held.text[:-1]} {line.text}"
            held = held._replace(text=joined, written=held.written + line.written)
            if len(joined) > 2 * LONGEST_PASSAGE:
                cut = safe_cut(joined[:-2])
                yield held._replace(text=joined[:cut])
                held = line._replace(text=joined[cut:], written="", within=True)
    yield held


def aligned_lines(text: Text) -> Iterator[str]:
    """A carriage return within a line would put every later line beside the wrong one."""
    by_feed = any(line.endswith("\n") for line in text.opening)
    held = ""
    for line in text.lines():
        if by_feed and line.endswith("\r"):
            held += f"{line[:-1]} "
        else:
            yield held + line.rstrip(_ENDS)
            held = ""
    if held:
        yield held


def count_lines(text: Text) -> tuple[int, int]:
    """All of them, and those up to the last that is not blank."""
    count = filled = 0
    for count, line in enumerate(aligned_lines(text), 1):
        if line.strip():
            filled = count
    return count, filled


def aligned_passages(
    texts: Sequence[Text], origin: Origin, findings: Findings
) -> Iterator[Passage]:
    notes = Notes(texts[0].notes.source)
    for number, sides in enumerate(zip(*map(aligned_lines, texts), strict=False), 1):
        yield from parallel_passage(origin, list(sides), notes, number)
    findings.take(notes)
