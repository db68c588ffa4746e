"""A built encoder again, from its plan and its weights."""

from collections.abc import Callable
from pathlib import Path

import torch
from pydantic import ValidationError
from torch import Tensor

from regraft.core.errors import InputError, require_choice
from regraft.core.plugins import load_trusted
from regraft.encoders.bodies.base import Body
from regraft.encoders.bodies.catalogue import BODIES
from regraft.encoders.built import CODE, Built, Plan, new_body, own_code
from regraft.encoders.native import saved_config, saved_tokenizer, saved_weights
from regraft.encoders.sources import Source
from regraft.text.tokenizer import Tokenizer


def load_built(source: Source, tokenizer: Tokenizer | None, window: int | None = None) -> Built:
    folder = source.folder
    try:
        plan = Plan.model_validate(saved_config(folder).get("plan"))
    except ValidationError as error:
        raise InputError(
            f"is damaged: {error.errors()[0]['msg']}. Copy the folder again.",
            file=folder / "config.json",
        ) from error
    if plan.body and plan.body not in BODIES and window and window > plan.shape.window:
        raise InputError(
            f"--window {window} is more than the {plan.shape.window} positions that its own "
            "code was built for. Lower it."
        )

    def weights() -> dict[str, Tensor]:
        # In the mapped file they are unaligned, which changes the last bit of some products.
        return {name: weight.clone() for name, weight in saved_weights(folder).items()}

    encoder = restored(plan, source, tokenizer or saved_tokenizer(folder), weights)
    if not source.untrained:
        encoder.adapters.load(encoder, folder)
    return encoder


def restored(
    plan: Plan, source: Source, tokenizer: Tokenizer, read: Callable[[], dict[str, Tensor]]
) -> Built:
    """`read` gives the weights, which an untrained twin does without."""
    kind = _named_body(plan.body, source.folder) if plan.body else None
    code = own_code(kind)
    # A user's body may tie weights, or hold tensors that are not saved.
    hollow = not (source.untrained or code)
    with torch.device("meta" if hollow else "cpu"):
        body = new_body(kind, plan, code) if kind else None
        encoder = Built(body, plan, source, tokenizer, code)
    if source.untrained:
        return encoder
    weights = read()
    wanted, found = (
        {name: tuple(weight.shape) for name, weight in each.items()}
        for each in (encoder.state_dict(), weights)
    )
    for name in wanted | found:
        if wanted.get(name) != found.get(name):
            raise InputError(
                f"does not hold what its options describe: {name} is {found.get(name, 'absent')} "
                f"and should be {wanted.get(name, 'absent')}. Use the options that came with it.",
                file=source.weights()[0],
            )
    encoder.load_state_dict(weights, assign=hollow)
    return encoder


def _named_body(name: str, folder: Path) -> type[Body]:
    file, _, own = name.partition(":")
    if file == CODE:
        return load_trusted(folder / CODE, own, Body)  # type: ignore[type-abstract]
    require_choice(f"{folder / 'config.json'}: the body", name, BODIES)
    return BODIES[name]
