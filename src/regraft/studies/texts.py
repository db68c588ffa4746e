"""Pretraining text as a factor: so many words of it, with or without their context."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from regraft.core.errors import InputError
from regraft.core.files import atomic_file
from regraft.corpus.opening import open_text
from regraft.corpus.reading import TextReading
from regraft.corpus.running import RunningText
from regraft.corpus.sentences import sentence_starts
from regraft.jobs.arguments import several
from regraft.studies.study_file import Table

READING = ("text", "language", "documents", "encoding", "splits")
"""The arguments of `pretrain` that say how its text is read."""
STRETCH = 400  # Words. A sample is made of such runs of sentences, as a document may be a book.


def text_of(paths: list[str], arguments: Table) -> RunningText:
    reading = TextReading(
        text=several(arguments.get("text")),
        languages=several(arguments.get("language")),
        documents=arguments.get("documents"),
        encoding=arguments.get("encoding"),
        splits=arguments.get("splits", True),
    )
    return open_text(paths, dev=arguments.get("dev"), test=arguments.get("test"), reading=reading)


def sentences_of(text: str) -> list[str]:
    starts = sentence_starts(text)
    ends = [*starts[1:], len(text)]
    return [" ".join(text[start:end].split()) for start, end in zip(starts, ends, strict=False)]


def count_words(text: RunningText) -> int:
    return sum(map(_words, _stretches(text)))


def write_sample(path: Path, text: RunningText, words: int, *, context: bool) -> None:
    """From all over the training text. A larger sample holds every smaller one."""
    if text.is_parallel or text.languages[1:]:
        raise InputError("[text] samples one language. Pick it with pretrain.language.")
    sizes = np.array(list(map(_words, _stretches(text))))
    if words > sizes.sum():
        raise InputError(
            f"it is to learn from {words:,} words, and {text.name} has {sizes.sum():,} to train "
            "on. Give more text, or lower text.words."
        )
    random = np.random.default_rng(0)
    order = random.permutation(len(sizes))
    chosen = set(order[: 1 + np.searchsorted(np.cumsum(sizes[order]), words)].tolist())
    kept = (each for number, each in enumerate(_stretches(text)) if number in chosen)
    path.parent.mkdir(exist_ok=True)
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        for stretch in kept if context else _dealt(list(kept), random):
            file.write(json.dumps({"text": " ".join(stretch)}, ensure_ascii=False) + "\n")


def _stretches(text: RunningText) -> Iterator[list[str]]:
    for document in text.documents("train"):
        stretch, words = list[str](), 0
        for sentence in sentences_of(document.text):
            stretch.append(sentence)
            if (words := words + len(sentence.split())) >= STRETCH:
                yield stretch
                stretch, words = [], 0
        if stretch:
            yield stretch


def _words(stretch: list[str]) -> int:
    return sum(len(sentence.split()) for sentence in stretch)


def _dealt(stretches: list[list[str]], random: np.random.Generator) -> Iterator[list[str]]:
    """The same sentences, in as many stretches of as many."""
    sentences = [sentence for stretch in stretches for sentence in stretch]
    order = iter(random.permutation(len(sentences)).tolist())
    for stretch in stretches:
        yield [sentences[next(order)] for _ in stretch]
