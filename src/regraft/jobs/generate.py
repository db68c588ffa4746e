"""`regraft generate`: continue a text, answer text with text, or fill a blank."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.multitask import diploma_in
from regraft.core.types import StrPath
from regraft.data.table import quoted
from regraft.generation.result import Generation
from regraft.jobs.checks import check_shared, check_whole_numbers, flag
from regraft.jobs.load import gives_labels, located

if TYPE_CHECKING:
    from regraft.generation.voice import Voice

_FOR_WRITING = {
    "beams": 1,
    "length_penalty": 1.0,
    "temperature": None,
    "top_k": None,
    "top_p": None,
    "penalty": 1.0,
}


@overload
def generate(model: StrPath, prompt: str, **options: Any) -> Generation: ...
@overload
def generate(model: StrPath, prompt: Iterable[str], **options: Any) -> list[Generation]: ...
def generate(  # type: ignore[misc]
    model: StrPath,
    prompt: str | Iterable[str],
    *,
    code: str | None = None,
    length: int | None = None,
    beams: int = 1,
    length_penalty: float = 1.0,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    penalty: float = 1.0,
    candidates: int = 5,
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
) -> Generation | list[Generation]:
    """One result for one prompt, or a list for several, which are batched. A blank is `___`.

    Decoding is greedy unless there are `beams`, or a `temperature`, `top_k` or `top_p` to sample
    with. Each argument is the flag of that name in `regraft generate --help`.
    """
    given = dict(locals())
    check_shared(given)
    check_whole_numbers(given, {"length": 1, "beams": 1, "top_k": 1, "candidates": 1})
    prompts = [prompt] if isinstance(prompt, str) else list(prompt)
    for number, each in enumerate(prompts, 1):
        if not isinstance(each, str) or each.encode(errors="replace").decode() != each:
            raise InputError(f"prompt {number} is not Unicode text: {ascii(each)[:60]}.")
    if diploma_in(model):
        raise InputError(
            "is a multitask model. Put questions to it with `regraft ask`.", file=model
        )
    if gives_labels(model):
        raise InputError("gives labels, and writes no text. Use `regraft predict`.", file=model)
    with progress.showing(not quiet):
        source = located(model, allow_pickle)
        with progress.step("starting"):
            from regraft.encoders.devices import choose_device
            from regraft.generation import blanks, writing
            from regraft.generation.decoding import Decoding
            from regraft.generation.voice import Voice

        decoding = Decoding(seed=seed, **{name: given[name] for name in _FOR_WRITING})
        voice = Voice.load(source, choose_device(device)).under(code)
        fills = [_fills(voice, each, bool(blanks.BLANK.search(each))) for each in prompts]
        unused = [flag(name) for name, usual in _FOR_WRITING.items() if given[name] != usual]
        if unused and any(fills):
            voice.warn(f"filling a blank makes no use of {', '.join(unused)}.")
        gapped, plain = (
            [each for each, own in zip(prompts, fills, strict=True) if own == wanted]
            for wanted in (True, False)
        )
        write = writing.answers if voice.skills.answers else writing.continuations
        filled = iter(blanks.fillings(voice, gapped, candidates, length) if gapped else ())
        written = iter(write(voice, plain, decoding, length) if plain else ())
    found = [next(filled if own else written) for own in fills]
    return found[0] if isinstance(prompt, str) else found


def _fills(voice: "Voice", prompt: str, has_blank: bool) -> bool:
    skills = voice.skills
    if has_blank and (skills.fills or skills.fills_spans):
        return True
    if not (skills.continues or skills.answers):
        raise InputError(
            f"{voice.name} fills blanks, and {quoted(prompt)} has none. Write ___ where a word "
            "should go."
        )
    if has_blank:
        voice.warn(f"{voice.name} {skills.described}, so it reads a blank as plain text.")
    return False
