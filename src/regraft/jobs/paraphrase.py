"""`regraft paraphrase`: pairs from parallel text, the way that ParaNMT's were made."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.files import atomic_file
from regraft.core.runs import unfinished_folder
from regraft.core.types import StrPath
from regraft.core.wording import listed
from regraft.corpus.opening import TextData, read_split
from regraft.corpus.passages import Findings
from regraft.corpus.reading import TextReading
from regraft.corpus.running import Document
from regraft.jobs.arguments import several
from regraft.jobs.checks import check_whole_numbers
from regraft.probing.shortlist import MULTILINGUAL_FOR_TEXTS
from regraft.text.language import foreign_share

SCORER = "sentence-transformers/all-MiniLM-L6-v2"
_CHUNK = 512
_FEW_KEPT = 0.1
_HINTS = {
    "cut short": "The translator may need more training, or a larger window.",
    "too alike": "It may have been trained on these very lines. --max-overlap 1 keeps them.",
    "low score": "See whether the translations are in the language of the references.",
}


@dataclass(frozen=True, kw_only=True)
class Paraphrases:
    pairs: Path
    """Those that were kept, ready for `pretrain`."""
    scores: Path
    """Every pair, with its scores and verdict."""
    verdicts: dict[str, int]
    """How many were `kept`, and how many fell to each filter."""
    warnings: list[str]


def paraphrase(
    translator: StrPath,
    data: TextData,
    *,
    out: StrPath,
    language: str | Sequence[str] | None = None,
    text: Sequence[str] | None = None,
    encoding: str | None = None,
    prefix: str = "",
    code: str | None = None,
    beams: int = 1,
    scorer: StrPath = SCORER,
    min_score: float = 0.6,
    max_overlap: float = 0.7,
    limit: int | None = None,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
) -> Paraphrases:
    """Translate the source side of parallel text, and pair the result with the other side.

    Each argument is the flag of that name in `regraft paraphrase --help`.
    """
    check_whole_numbers(dict(locals()), {"beams": 1, "limit": 1})
    if not (-1 <= min_score <= 1 and 0 <= max_overlap <= 1):
        raise InputError("--min-score is a cosine, from -1 to 1, and --max-overlap from 0 to 1.")
    pairs, scores = _targets(out)
    with progress.showing(not quiet):
        with progress.step("starting"):
            from regraft.jobs.paraphrasing import KEPT, Filters, Paraphraser
            from regraft.tuning.workshop import Workshop

        maker = Paraphraser(
            os.fspath(translator), os.fspath(scorer), device=device, allow_pickle=allow_pickle
        )
        languages = maker.aim(several(language), prefix=prefix, code=code, beams=beams)
        reading = TextReading(
            text=several(text), languages=languages, encoding=encoding, parallel=True
        )
        findings, verdicts, warnings = Findings(), Counter[str](), list[str]()
        lines = islice(_lines(read_split(data, reading, findings, ["train"])), limit)
        with (
            Workshop(unfinished_folder(pairs, "")) as workshop,
            atomic_file(pairs) as kept_path,
            atomic_file(scores) as every_path,
            kept_path.open("w", encoding="utf-8", newline="\n") as kept,
            every_path.open("w", encoding="utf-8", newline="\n") as every,
            progress.step("translating and scoring", limit) as done,
        ):
            bench = workshop.bench("translations", *maker.identity)
            while chunk := list(islice(lines, _CHUNK)):
                if not verdicts and os.fspath(scorer) == SCORER:
                    warnings += _unless_english([reference for _, reference in chunk])
                for pair in maker.pairs(chunk, Filters(min_score, max_overlap), bench):
                    verdicts[pair.verdict] += 1
                    every.write(json.dumps(pair._asdict(), ensure_ascii=False) + "\n")
                    if pair.verdict == KEPT:
                        row = {"text1": pair.reference, "text2": pair.translation}
                        kept.write(json.dumps(row, ensure_ascii=False) + "\n")
                done(len(chunk), f"{verdicts[KEPT]:,} of {verdicts.total():,} kept")
        warnings += findings.warnings()
        if verdicts[KEPT] < _FEW_KEPT * verdicts.total():
            commonest = verdicts.most_common(1)[0][0]
            warnings.append(f"few pairs were kept: most are {commonest!r}. {_HINTS[commonest]}")
        for warning in warnings:
            progress.warn(warning)
    counts = {KEPT: 0, **dict(verdicts.most_common())}
    return Paraphrases(pairs=pairs, scores=scores, verdicts=counts, warnings=warnings)


def _unless_english(references: Sequence[str]) -> list[str]:
    if foreign_share(references) <= 0.5:
        return []
    return [
        "most pairs are not in English, which is all that the default scorer knows. Give "
        f"--scorer {MULTILINGUAL_FOR_TEXTS}."
    ]


def _targets(out: StrPath) -> tuple[Path, Path]:
    pairs = Path(out).expanduser()
    if pairs.suffix != ".jsonl":
        raise InputError("pairs are written as JSON Lines. Give --out X.jsonl.", file=pairs)
    scores = pairs.with_suffix(".scores.jsonl")
    for path in filter(Path.exists, (pairs, scores)):
        raise InputError("exists, and is not overwritten. Give another --out.", file=path)
    pairs.parent.mkdir(parents=True, exist_ok=True)
    return pairs, scores


def _lines(documents: Iterator[Document]) -> Iterator[tuple[str, str]]:
    """Each source with its reference."""
    first = next(documents, None)
    if first is None or not first.translations:
        raise InputError(
            "the data is not parallel text. Give files that translate each other line by line, "
            "such as train.de and train.en, or a table with a column for each language."
        )
    if len(first.translations) > 1:
        raise InputError(
            f"the data has {listed([str(first.language), *first.translations])}. Give --language "
            "twice: the one to translate from, and then that of the pairs."
        )
    progress.say(f"{first.language} is translated, and paired with {listed(first.translations)}.")
    for line in chain([first], documents):
        for reference in line.translations.values():
            yield line.text.strip(), reference.strip()
