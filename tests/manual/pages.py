"""The commands that the README and the manual show, and their small forms."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_START = re.compile(r"^(?:\$ )?(?:echo (.*) \| |python3 bootstrap.py |.*torchrun .* -m )?regraft ")
_TRAINING = "--steps 2"
_SHAPE = "--width 16 --layers 2 --heads 2 --window 32 --vocabulary 300 --batch-size 4"
_STUDIED = "--seeds 1 --limit 60 --set pretrain.layers=1 --set pretrain.batch_size=4"
_FEWER_ARMS = {
    "objective": "--only objective=masked --only objective=translation",
    "transfer": "--only source=biLM --only source=pos",
    "masking.toml": "--only width=128",
}
_SIZE_FLAGS = {"--size", "--processes", "--tensor-parallel"}
_SMALL_VALUES = {"9-12": "0-1", "512": "16", "256": "16", "/shared/corpus": "corpus"}


class Command(NamedTuple):
    words: list[str]
    stdin: str | Path | None
    """Text, or the file that holds it."""

    def __str__(self):
        return shlex.join(["regraft", *self.words])


def blocks(page, *languages):
    pattern = rf"^```(?:{'|'.join(languages)})\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    for block in blocks(page, "sh", "console"):
        for line in block.replace("\\\n", " ").splitlines():
            if start := _START.match(line):
                yield parsed(line[start.end() :], start[1] and start[1].strip('"'))


def parsed(line, stdin=None):
    words = shlex.split(line, comments=True)
    if "<" in words:
        stdin, words = Path(words[words.index("<") + 1]), words[: words.index("<")]
    return Command(words, stdin)


def small(words):
    """Sizes, lengths and counts of processes change. Every other flag stays as it is shown."""
    if "--list" in words or (words[0] == "pretrain" and "--dry-run" in words):
        return words
    added = shlex.split(_smallness(words))
    replaced = _SIZE_FLAGS | set(added) - {"--set", "--only"}
    replaced |= {"--budget"} if "--steps" in added else set()
    gone = {at + step for at, word in enumerate(words) if word in replaced for step in (0, 1)}
    kept = [word for at, word in enumerate(words) if at not in gone]
    return [_SMALL_VALUES.get(word, word.removeprefix("/shared/")) for word in kept] + added


def _smallness(words):
    match words:
        case ["tune", *_] if "--seeds" in words:
            return f"{_TRAINING} --seeds 2"
        case ["tune" | "distil", *_]:
            return _TRAINING
        case ["multitask", *_]:
            return f"{_TRAINING} --limit 16 --scored 4"
        case ["pretrain", *_] if "--from" in words or "found" in " ".join(words):
            return f"{_TRAINING} --batch-size 4"
        case ["pretrain", *_]:
            return f"{_TRAINING} {_SHAPE}"
        case ["search", *_]:
            return f"{_TRAINING} --children 2 --hurdles 0 --seeds 2 --width 8 --window 32"
        case ["study", "languages", *_]:
            return f"{_TRAINING} --seeds 1"
        case ["study", name, *_]:
            return f"{_TRAINING} {_STUDIED} {_FEWER_ARMS.get(name, '')}"
    return ""
