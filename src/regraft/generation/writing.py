"""Prompts to continuations or answers, in batches."""

from collections.abc import Callable, Collection, Iterator, Sequence

import torch

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.sharing import dealt
from regraft.core.wording import counted
from regraft.generation.decoding import Decoding
from regraft.generation.result import Generation
from regraft.generation.search import Hypothesis, Request, search
from regraft.generation.steps import Answering, Continuing
from regraft.generation.voice import Voice, shared_start

USUAL_LENGTH = 64
_WIDEST_SPREAD = 32
_POSITIONS_A_ROW = 16
"""A step reads one piece of each row, so a batch may hold far more text than a full pass does."""


def continuations(
    voice: Voice, prompts: Sequence[str], decoding: Decoding, length: int | None = None
) -> list[Generation]:
    """A batch reads as much as its shortest prompt at once, and the others' rests step by step."""
    own = voice.lexicon.encode(prompts)
    texts, limit = list(map(voice.opened, own)), length or USUAL_LENGTH
    if not (voice.kept or all(texts)):
        raise InputError(f"{voice.name} has no token to start a text with. Give it a prompt.")
    if not voice.remembers and (long := sum(len(text) > voice.reach for text in texts)):
        voice.warn(
            f"only the end is read of {counted(long, 'prompt')} longer than {voice.name}'s window "
            f"of {voice.model.window} pieces."
        )

    def write(group: list[int]) -> list[list[Hypothesis]]:
        shared = len(texts[group[0]])
        opening = torch.tensor([texts[at][:shared] for at in group], dtype=torch.long)
        steps = Continuing(voice, opening.to(voice.model.encoder.device))
        requests = [Request(limit, texts[at][shared:], own[at], at) for at in group]
        return search(steps, requests, decoding, _ends(voice))

    # What a memory holds depends on how the text was cut up, so there lengths must be equal.
    spread = 0 if voice.remembers else _WIDEST_SPREAD
    found = _in_batches(voice, [len(text) + limit for text in texts], decoding, write, spread)
    generations = []
    for prompt, pieces, (best, *_) in zip(prompts, own, found, strict=True):
        # A piece's spacing, and the rest of a character, depend on what is before it.
        before, whole = map(voice.lexicon.decode, (pieces, [*pieces, *best.pieces]))
        text = whole[shared_start(before, whole) :]
        if prompt[-1:].isspace() and not before[-1:].isspace():
            text = text.removeprefix(" ")
        generations.append(
            Generation(
                prompt=prompt,
                kind="continuation",
                text=text,
                log_probability=best.log_probability,
                finished=best.ended,
            )
        )
    return generations


def answers(
    voice: Voice,
    prompts: Sequence[str],
    decoding: Decoding,
    length: int | None = None,
    *,
    together: bool = False,
) -> list[Generation]:
    """By default an answer may be twice as long as its prompt, and never less than usual.

    With `together`, the processes of a job divide the prompts among them.
    """
    sources, window = voice.lexicon.encode(prompts), voice.model.window
    if long := sum(len(source) > voice.capacity for source in sources):
        voice.warn(
            f"only the start is read of {counted(long, 'text')} longer than {voice.name}'s window "
            f"of {window} pieces."
        )
    sources = [source[: voice.capacity] for source in sources]
    requests = [
        Request(min(window, length or max(USUAL_LENGTH, 2 * len(source))), number=number)
        for number, source in enumerate(sources)
    ]

    def write(places: Sequence[int]) -> list[Hypothesis]:
        own, asked = [sources[at] for at in places], [requests[at] for at in places]
        return [each[0] for each in answer_pieces(voice, own, asked, decoding, _ends(voice))]

    best = dealt(write, range(len(sources))) if together else write(range(len(sources)))
    if stopped := sum(not each.ended for each in best):
        voice.warn(f"{counted(stopped, 'answer')} reached the greatest length without ending.")
    return [
        Generation(
            prompt=prompt,
            kind="answer",
            text=voice.lexicon.decode(each.pieces).strip(),
            log_probability=each.log_probability,
            finished=each.ended,
        )
        for prompt, each in zip(prompts, best, strict=True)
    ]


def answer_pieces(
    voice: Voice,
    sources: Sequence[list[int]],
    requests: Sequence[Request],
    decoding: Decoding,
    ends: Collection[int],
) -> list[list[Hypothesis]]:
    """Each source must fit the voice's `capacity`."""
    framed = [voice.lexicon.frame([*voice.code, *each])[0] or voice.start for each in sources]

    def write(group: list[int]) -> list[list[Hypothesis]]:
        ids, mask = voice.padded([framed[at] for at in group])
        steps = Answering(voice.model.decoder(), voice.states(ids, mask), mask, voice.lexicon.size)
        return search(steps, [requests[at] for at in group], decoding, ends)

    lengths = [len(ids) + request.limit for ids, request in zip(framed, requests, strict=True)]
    return _in_batches(voice, lengths, decoding, write, voice.model.window)


def _ends(voice: Voice) -> set[int]:
    return set() if voice.lexicon.end is None else {voice.lexicon.end}


@torch.no_grad()
def _in_batches(
    voice: Voice,
    lengths: list[int],
    decoding: Decoding,
    write: Callable[[list[int]], list[list[Hypothesis]]],
    spread: int,
) -> list[list[Hypothesis]]:
    found: dict[int, list[Hypothesis]] = {}
    room = _POSITIONS_A_ROW * voice.batch_positions // decoding.beams
    groups = list(_groups(lengths, room, spread))
    with progress.step("writing", len(lengths) if groups[1:] else None) as done:
        for group in groups:
            found.update(zip(group, write(group), strict=True))
            done(len(group))
    return [found[at] for at in range(len(lengths))]


def _groups(lengths: list[int], room: int, spread: int) -> Iterator[list[int]]:
    """Shortest first. Each has at most `room` positions, and lengths within `spread`."""
    group: list[int] = []
    for at in sorted(range(len(lengths)), key=lengths.__getitem__):
        full = (len(group) + 1) * max(lengths[at], USUAL_LENGTH) > room
        if group and (full or lengths[at] - lengths[group[0]] > spread):
            yield group
            group = []
        group.append(at)
    if group:
        yield group
