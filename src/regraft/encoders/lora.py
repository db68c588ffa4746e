"""Low-rank adaptation, through peft."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from regraft.core.extras import import_extra
from regraft.encoders.base import Encoder


@contextmanager
def low_rank(encoder: Encoder, projections: Sequence[str], rank: int) -> Iterator[None]:
    """Give these linear maps an update of that rank, which is merged into them afterwards."""
    peft = import_extra("peft", "lora", "--strategy lora")
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=list(projections))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It announces that GPT-2 stores its weights transposed.
        tuner = peft.LoraModel(encoder, config, "default")
    encoder.eval()
    yield
    tuner.merge_and_unload()
    encoder.eval().requires_grad_(False)
