"""Which way a model is to translate."""

from collections.abc import Sequence

from regraft.core.errors import InputError
from regraft.corpus.languages import SOURCE
from regraft.generation.voice import Voice


def aimed(
    voice: Voice, asked: Sequence[str], code: str | None, prefix: str | None
) -> tuple[Voice, Sequence[str]]:
    """With the languages to read: by default those that it was trained on."""
    own = voice.model.upbringing
    if len(asked) not in (0, 2):
        raise InputError("--language is given twice here: the source, then the target.")
    translates = "translation" in own.objectives and own.languages[1:]
    if not (translates or prefix or code):
        voice.warn("a published T5 must be told its task: --prefix 'translate English to German: '")
    if not translates or own.languages[0] == SOURCE:
        return voice.under(code), asked
    code = code or (asked[1] if asked else None)
    learned = (own.languages[0], code if code in own.languages[1:] else own.languages[1])
    if asked and tuple(asked) != learned:
        raise InputError(
            f"{voice.name} would translate {' to '.join(learned)}, not {' to '.join(asked)}."
        )
    return voice.under(code), learned
