"""The scores of a language model, each with its 95% interval."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.progress import Advance
from regraft.core.types import Array
from regraft.core.wording import counted
from regraft.generation.decoding import Decoding
from regraft.generation.likelihood import last_word, losses, pseudo_losses, verdicts
from regraft.generation.voice import Voice
from regraft.generation.writing import answers
from regraft.metrics.bootstrap import Estimate, Resampled, ratio_interval
from regraft.objectives.softmax import cross_entropy

_FEWEST_UNITS = 20
_LONGEST_UNIT = 512


class Text(NamedTuple):
    text: str
    voice: Voice
    """Set to its control code or language."""


@dataclass(frozen=True)
class Measured:
    scores: dict[str, Estimate]
    """The main one first."""
    method: str
    counts: dict[str, int] = field(default_factory=dict)
    nats: float | None = None


def perplexity(texts: Sequence[Text], stride: int | None, seed: int) -> Measured:
    """A model of sentences is also asked where each ends."""
    voice = texts[0].voice
    window, end = voice.model.window, voice.lexicon.end
    if stride is not None and stride > window:
        raise InputError(f"--stride is at most {voice.name}'s window, {window}, not {stride}.")
    if stride is None and not all(each.voice.remembers for each in texts):
        stride = window // 2
    closing = [end] if voice.by_sentence and end is not None else []
    pieces = [each + closing for each in _encoded(texts)]
    found = _by_voice(texts, pieces, lambda own, ids, done: losses(own, ids, stride, done))
    method = f"Windows of {window:,} pieces, " + (
        "each read with the memory of those before."
        if stride is None
        else f"at a stride of {min(stride, voice.reach):,}."
    )
    return _per_unit(
        texts, found, "perplexity", method + " Sentence ends count." * len(closing), seed
    )


def pseudo_perplexity(texts: Sequence[Text], seed: int) -> Measured:
    found = _by_voice(texts, _encoded(texts), pseudo_losses)
    method = "Each piece is predicted from the rest of its sentence. It is not a true perplexity."
    return _per_unit(texts, found, "pseudo_perplexity", method, seed)


def last_words(texts: Sequence[Text], seed: int) -> Measured:
    """A word is right if each of its pieces is the model's first choice."""
    voice, unknown = texts[0].voice, texts[0].voice.lexicon.unknown

    def verdict(logits: Tensor, right: Tensor) -> Tensor:
        hits = (logits.argmax(1) == right) & (right != (-1 if unknown is None else unknown))
        return torch.stack([hits.float(), cross_entropy(logits, right)], 1)

    stretches = [last_word(each.voice, each.text) for each in texts]
    if empty := sum(not each.targets for each in stretches):
        voice.warn(f"left out: {counted(empty, 'passage')} with no piece to predict.")
    if not (stretches := [each for each in stretches if each.targets]):
        raise InputError("no passage has a last word to predict.")
    full = sum(len(each.ids) >= voice.model.window for each in stretches)
    if full and not voice.remembers:
        voice.warn(f"only as much as fits the window is read of {counted(full, 'passage')}.")
    with progress.step("scoring", sum(each.targets for each in stretches)) as done:
        found = verdicts(voice, stretches, verdict, done)
    nats, ones = np.array([each[:, 1].sum() for each in found]), np.ones(len(found))
    return Measured(
        {
            "lambada": accuracy([each[:, 0].all() for each in found]),
            "last_piece_accuracy": accuracy([each[-1, 0] for each in found]),
            "last_word_perplexity": _ratio(nats, ones, _exp, seed),
        },
        "The whole last word must be the model's first choice, with no filter on the candidates.",
        {"pieces": sum(map(len, found)), "words": len(found)},
        float(nats.sum()),
    )


def accuracy(right: Sequence[object]) -> Estimate:
    """With Wilson's interval."""
    test = stats.binomtest(sum(map(bool, right)), len(right))
    low, high = test.proportion_ci(method="wilson")
    return Estimate(100 * float(test.statistic), (100 * float(low), 100 * float(high)))


def bleu(
    voice: Voice, pairs: Sequence[tuple[str, str]], language: str | None, beams: int, seed: int
) -> Measured:
    from regraft.metrics.bleu import Bleu

    sources, references = zip(*pairs, strict=True)
    written = [each.text for each in answers(voice, sources, Decoding(beams=beams), together=True)]
    tally = Bleu(written, references, language)
    resampled = Resampled([tally], np.unique(sources, return_inverse=True)[1], seed)
    search = "Greedy decoding" if beams == 1 else f"A search with {beams} beams"
    estimate = Estimate(resampled.scores[0], resampled.interval(0))
    return Measured({"bleu": estimate}, f"{search}. sacrebleu: {tally.signature}")


def _encoded(texts: Sequence[Text]) -> list[list[int]]:
    voice = texts[0].voice
    lexicon, pieces = voice.lexicon, voice.lexicon.encode([each.text for each in texts])
    if not any(pieces):
        raise InputError(f"{voice.name}'s tokenizer makes no pieces of this text.")
    targets = lexicon.targets(np.concatenate(pieces).astype(int))
    if (share := float(np.mean(targets == lexicon.unknown))) > 0:
        voice.warn(
            f"{100 * share:.3g}% of the pieces are unknown to {voice.name}. It need not spell "
            "those, which flatters it beside a model with another vocabulary."
        )
    if lexicon.encode(["The"]) == lexicon.encode(["the"]):
        voice.warn(f"{voice.name} ignores case, which flatters it beside a model that does not.")
    return pieces


def _by_voice(
    texts: Sequence[Text],
    pieces: list[list[int]],
    score: Callable[[Voice, list[list[int]], Advance], list[Array]],
) -> list[Array]:
    groups: dict[object, list[int]] = {}
    for at, (_, voice) in enumerate(texts):
        groups.setdefault((voice.code, voice.language), []).append(at)
    found: dict[int, Array] = {}
    with progress.step("scoring", sum(map(len, pieces))) as done:
        for group in groups.values():
            own = score(texts[group[0]].voice, [pieces[at] for at in group], done)
            found.update(zip(group, own, strict=True))
    return [found[at] for at in range(len(texts))]


def _per_unit(
    texts: Sequence[Text], found: list[Array], name: str, method: str, seed: int
) -> Measured:
    """Texts are resampled whole, or if they are few, in stretches that share out their words."""
    total = sum(map(len, found))
    if not total:
        raise InputError("the text is too short: it has no piece to predict.")
    longest = total if len(texts) >= _FEWEST_UNITS else min(_LONGEST_UNIT, total / _FEWEST_UNITS)
    units = [
        (part.sum(), len(part), *(size * len(part) / len(own) for size in _sizes(text)))
        for (text, _), own in zip(texts, found, strict=True)
        if len(own)
        for part in np.array_split(own, min(len(own), math.ceil(len(own) / longest)))
    ]
    nats, pieces, words, size = np.array(units).T
    scores = {
        name: _ratio(nats, pieces, _exp, seed),
        f"word_{name}": _ratio(nats, words, _exp, seed),
    }
    if name == "perplexity":
        scores["bits_per_byte"] = _ratio(nats, size, lambda mean: mean / math.log(2), seed)
    counts = {"pieces": total, "words": round(words.sum()), "bytes": round(size.sum())}
    return Measured(scores, method, counts, float(nats.sum()))


def _sizes(text: str) -> tuple[int, int]:
    return len(text.split()), len(text.encode(errors="replace"))


def _ratio(sums: Array, counts: Array, shown: Callable[[float], float], seed: int) -> Estimate:
    low, high = map(shown, ratio_interval(sums, counts, seed))
    return Estimate(shown(float(sums.sum() / counts.sum())), (low, high))


def _exp(mean: float) -> float:
    """A word of unspaced text is a paragraph, whose perplexity no float holds."""
    return math.exp(min(mean, 700))
