from functools import cache

import pytest
import tiny_text
import torch
import transformers

from regraft.encoders.sources import locate
from regraft.generation.voice import Voice


@pytest.fixture(scope="package")
def saved(tmp_path_factory):
    """The folder of a tiny model, as if pretrained, with weights large enough to have opinions."""

    @cache
    def save(architecture, objective, packing="blocks", **how):
        model = tiny_text.new_model(architecture, **how)
        tiny_text.passes(model, objective)
        with torch.no_grad():
            for weight in model.parameters():
                weight.add_(0.3 * torch.randn_like(weight))
        settings = {"packing": packing, "codes": "codes" in how and objective != "translation"}
        taught = {"objectives": {objective: 1.0}, "settings": settings}
        model.upbringing = model.upbringing.model_copy(update=taught)
        model.save(folder := tmp_path_factory.mktemp("models") / architecture)
        return folder

    return save


@pytest.fixture(scope="package")
def voice(saved):
    @cache
    def load(*names, **how):
        return Voice.load(locate(str(saved(*names, **how))), torch.device("cpu"))

    return load


@pytest.fixture(scope="package")
def theirs(saved):
    """The same weights under one of transformers' classes, such as `CausalLM`."""

    @cache
    def load(head, *names, **how):
        family = getattr(transformers, f"AutoModelFor{head}")
        return family.from_pretrained(saved(*names, **how)).eval().requires_grad_(False)

    return load
