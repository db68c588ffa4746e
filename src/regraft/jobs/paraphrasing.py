"""The two models behind one call of `paraphrase`, and the filters on what they give."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from regraft.core import progress
from regraft.core.errors import InputError, about
from regraft.core.files import write_text
from regraft.encoders.devices import choose_device
from regraft.generation.decoding import Decoding
from regraft.generation.translating import aimed
from regraft.generation.voice import Voice
from regraft.generation.writing import answers
from regraft.jobs.embedding_request import Request
from regraft.jobs.embedding_run import Session
from regraft.jobs.load import located

KEPT = "kept"


class Filters(NamedTuple):
    min_score: float
    max_overlap: float


class Pair(NamedTuple):
    source: str
    reference: str
    translation: str
    score: float
    """The cosine of the two, by the scorer."""
    overlap: float
    verdict: str


class Paraphraser:
    def __init__(
        self, translator: str, scorer: str, *, device: str | None, allow_pickle: bool
    ) -> None:
        self._voice = voice = Voice.load(located(translator, allow_pickle), choose_device(device))
        if not voice.skills.answers:
            raise InputError(f"{voice.name} does not translate: it {voice.skills.described}.")
        with about(f"--scorer {scorer}"):
            self._scorer = Session(scorer, Request(device=device, allow_pickle=allow_pickle))

    def aim(
        self, languages: Sequence[str], *, prefix: str, code: str | None, beams: int
    ) -> Sequence[str]:
        """Gives the languages to read."""
        self._voice, languages = aimed(self._voice, languages, code, prefix)
        self._prefix, self._decoding = prefix, Decoding(beams=beams)
        self.identity = (self._voice.model.encoder.fingerprint, prefix, self._voice.code, beams)
        return languages

    def pairs(
        self, lines: Sequence[tuple[str, str]], filters: Filters, bench: Path
    ) -> Iterator[Pair]:
        """Translations are kept in `bench`, for a run that is stopped."""
        sources, references = zip(*lines, strict=True)
        stored = bench / hashlib.sha256(ascii(sources).encode()).hexdigest()
        if not stored.is_file():
            write_text(stored, json.dumps(self._translated(sources)))
        translations, finished = zip(*json.loads(stored.read_text(encoding="utf-8")), strict=True)
        first, second = (
            torch.from_numpy(self._scorer.encode([(text,) for text in side]))
            for side in (references, translations)
        )
        for at, score in enumerate(torch.cosine_similarity(first, second).tolist()):
            shared = overlap(references[at], translations[at])
            faults = {
                "cut short": not finished[at],
                "too alike": shared > filters.max_overlap,
                "low score": score < filters.min_score or not translations[at],
            }
            verdict = next(filter(faults.get, faults), KEPT)
            yield Pair(*lines[at], translations[at], round(score, 4), round(shared, 4), verdict)

    def _translated(self, sources: Sequence[str]) -> list[tuple[str, bool]]:
        """Each with whether all of its source was read, and all of it was written."""
        voice, prompts = self._voice, [self._prefix + each for each in sources]
        with progress.showing(False):
            found = answers(voice, prompts, self._decoding)
        both = zip(found, voice.lexicon.encode(prompts), strict=True)
        return [(each.text, each.finished and len(own) <= voice.capacity) for each, own in both]


def overlap(first: str, second: str) -> float:
    """The share of the shorter text's word trigrams that the other has. Case and stops aside."""
    words = [re.findall(r"\w+", text.casefold()) for text in (first, second)]
    size = max(1, min(3, *map(len, words)))
    ours, theirs = (Counter(zip(*(w[at:] for at in range(size)), strict=False)) for w in words)
    return (ours & theirs).total() / max(1, min(ours.total(), theirs.total()))
