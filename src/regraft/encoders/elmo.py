"""ELMo from its original files. Unlike the original, it keeps no state from batch to batch."""

from functools import partial
from typing import cast

from regraft.encoders import elmo_files
from regraft.encoders.bodies.restoring import restored
from regraft.encoders.built import Built
from regraft.encoders.characters import Spelling
from regraft.encoders.sources import Source, elmo_options
from regraft.text.spelling import EMPTY_ID, spelling_definition
from regraft.text.tokenizer import Tokenizer, TokenizerSettings


def load_elmo(source: Source, tokenizer: Tokenizer | None) -> Built:
    (path,) = source.weights()
    plan = elmo_files.read_options(elmo_options(path))
    spelling = cast(Spelling, plan.front)
    settings = TokenizerSettings(
        window=plan.shape.window,
        prefix=source.prefix,
        pad_id=EMPTY_ID,
        whole_words=True,
        characters=spelling.characters,
    )
    tokenizer = tokenizer or Tokenizer(spelling_definition(), settings)
    read = partial(elmo_files.read_weights, path, spelling, plan.shape)
    return restored(plan, source, tokenizer, read)
