"""Filling the blanks in a prompt: each with a piece, or by a decoder with a span."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import torch

from regraft.core.errors import InputError
from regraft.data.table import quoted
from regraft.generation.decoding import Decoding
from regraft.generation.gaps import Gapped, gap_logits
from regraft.generation.result import Candidate, Generation
from regraft.generation.search import Request
from regraft.generation.voice import Voice
from regraft.generation.writing import answer_pieces

BLANK = re.compile(r"_{3,}|\[MASK\]|<mask>|<extra_id_\d+>")
LONGEST_SPAN = 16
_SPARE = 2
"""More are looked at than are shown, as several may spell the same text."""


def fillings(
    voice: Voice, prompts: Sequence[str], count: int, length: int | None = None
) -> list[Generation]:
    """Every prompt must have a blank. Each gets up to `count` candidates."""
    texts = [_gapped(voice, prompt) for prompt in prompts]
    if voice.skills.fills:
        found = _pieces(voice, texts, count)
    else:
        found = _spans(voice, texts, count, length or LONGEST_SPAN)
    return [_filled(*each) for each in zip(prompts, found, strict=True)]


def _filled(prompt: str, blanks: list[list[Candidate]]) -> Generation:
    best = (each[0].text for each in blanks)
    return Generation(
        prompt=prompt,
        kind="filling",
        text=BLANK.sub(lambda _: next(best), prompt),
        log_probability=sum(math.log(max(each[0].probability, 1e-300)) for each in blanks),
        blanks=blanks,
    )


def _gapped(voice: Voice, prompt: str) -> Gapped:
    """The text around a blank gets the pieces that it would get around a word."""
    lexicon, (first, *others) = voice.lexicon, BLANK.split(prompt)
    word, spaced = lexicon.encode(["the", " the"])
    belongs_to_blank = "" if spaced[1:] == word else " "
    stand_in = next(each for each in (lexicon.mask, lexicon.unknown, 0) if each is not None)
    pieces, gaps = lexicon.encode([first.removesuffix(belongs_to_blank)])[0], []
    for number, part in enumerate(others, 1):
        part = part.removesuffix(belongs_to_blank) if number < len(others) else part
        alone, joined = lexicon.encode([part, f"the{part}"])
        follows = not part[:1].isalnum() and joined[: len(word)] == word
        gaps.append(len(pieces))
        pieces += [stand_in, *(joined[len(word) :] if follows else alone)]
    if len(pieces) > voice.capacity:
        raise InputError(
            f"{quoted(prompt)} has {len(pieces):,} pieces, and {voice.name} reads "
            f"{voice.capacity:,} at most. Give less of the text around the blank."
        )
    return Gapped(pieces, gaps)


def _pieces(voice: Voice, texts: list[Gapped], count: int) -> list[list[list[Candidate]]]:
    ordinary, found = torch.from_numpy(voice.lexicon.ordinary), {}
    most = min(_SPARE * count, int(ordinary.sum()))
    for number, logits in gap_logits(voice, texts):
        shares = logits.softmax(1)[:, : len(ordinary)].cpu()
        best = shares.masked_fill(~ordinary[: shares.shape[1]], -1).topk(most)
        found[number] = [
            _candidates(voice, zip(([piece] for piece in pieces), values, strict=True), count)
            for values, pieces in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        ]
    return [found[number] for number in range(len(texts))]


def _spans(
    voice: Voice, texts: list[Gapped], count: int, length: int
) -> list[list[list[Candidate]]]:
    """Blanks are filled from the left, each after the best spans for those before it."""
    sentinels, window = voice.lexicon.sentinels, voice.model.window
    most = max((len(text.gaps) for text in texts), default=0)
    if most > len(sentinels):
        raise InputError(f"{voice.name} fills {len(sentinels)} blanks at most, not {most}.")
    for text in texts:
        for gap, sentinel in zip(text.gaps, sentinels, strict=False):
            text.pieces[gap] = sentinel
    ends = {each for each in (*sentinels, voice.lexicon.end) if each is not None}
    decoding = Decoding(beams=_SPARE * count, length_penalty=0)
    written: list[list[int]] = [[] for _ in texts]
    found: list[list[list[Candidate]]] = [[] for _ in texts]
    for blank in range(most):
        own = [at for at, text in enumerate(texts) if blank < len(text.gaps)]
        limit = max(1, min(length, window // most - 1))
        requests = [Request(limit, [*written[at], sentinels[blank]]) for at in own]
        beams = answer_pieces(voice, [texts[at].pieces for at in own], requests, decoding, ends)
        for at, hypotheses in zip(own, beams, strict=True):
            spans = [each.pieces[: len(each.pieces) - each.ended] for each in hypotheses]
            shares = (math.exp(each.log_probability) for each in hypotheses)
            found[at].append(_candidates(voice, zip(spans, shares, strict=True), count))
            written[at] += [sentinels[blank], *spans[0]]
    return found


def _candidates(
    voice: Voice, found: Iterable[tuple[Sequence[int], float]], count: int
) -> list[Candidate]:
    shares: dict[str, float] = defaultdict(float)
    for pieces, share in found:
        text = voice.lexicon.decode(pieces)
        shares[text.strip() or text] += share
    ranked = sorted(shares.items(), key=lambda each: -each[1])
    return [Candidate(*each) for each in ranked[:count]]
