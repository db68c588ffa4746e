"""ELMo's original options and TensorFlow weights, as those of the `split-lstm` body."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor

from regraft.core.errors import InputError, reason
from regraft.core.extras import import_extra
from regraft.encoders.bodies.lstms import Wiring
from regraft.encoders.built import Plan
from regraft.encoders.characters import Spelling
from regraft.encoders.shape import Shape
from regraft.encoders.sources import read_json

WINDOW = 512


def read_options(path: Path) -> Plan:
    options = read_json(path)
    try:
        cnn, lstm = options["char_cnn"], options["lstm"]
        spelling = Spelling(
            characters=cnn["max_characters_per_token"],
            character_width=cnn["embedding"]["dim"],
            filters=cnn["filters"],
            activation=cnn.get("activation", "relu"),
            highways=cnn.get("n_highway") or 0,
        )
        shape = Shape(
            layers=lstm.get("n_layers", 1),
            width=lstm["projection_dim"],
            inner=lstm["dim"],
            window=WINDOW,
            dropout=0,
            filters=sum(count for _, count in spelling.filters),
            highways=spelling.highways,
        )
        wiring = Wiring(
            cell_clip=lstm.get("cell_clip"),
            projection_clip=lstm.get("proj_clip"),
            skip=lstm.get("use_skip_connections") or False,
        )
        return Plan(
            body="split-lstm",
            options=wiring.model_dump(),
            shape=shape,
            depth=shape.layers,
            directions=2,
            front=spelling,
        )
    except KeyError as error:
        cause = f"lacks the field {error}"
    except ValidationError as error:
        fault = error.errors()[0]
        cause = f"has {fault['input']!r} for its {fault['loc'][0]} ({fault['msg']})"
    except (TypeError, AttributeError):
        cause = "is not laid out as ELMo's options are"
    raise InputError(f"{cause}. Use the options that came with the weights.", file=path)


def read_weights(path: Path, spelling: Spelling, shape: Shape) -> dict[str, Tensor]:
    if not path.is_file():
        raise InputError("is missing. Put ELMo's weights beside its options.", file=path)
    h5py = import_extra("h5py", "elmo", str(path))
    try:
        with h5py.File(path, "r") as file:
            found = [*_word_weights(file, spelling), *_lstm_weights(file, shape)]
    except (KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"does not hold what its options describe: {reason(error)} Use the options that "
            "came with it.",
            file=path,
        ) from error
    except OSError as error:
        raise InputError(
            f"cannot be read as HDF5: {reason(error)} Copy it again.", file=path
        ) from error
    return dict(found)


def _read(file: Any, name: str) -> Tensor:
    return torch.from_numpy(np.asarray(file[name], np.float32))


def _linear(file: Any, name: str, group: str, suffix: str) -> Iterator[tuple[str, Tensor]]:
    yield f"{name}.weight", _read(file, f"{group}/W_{suffix}").T.contiguous()
    yield f"{name}.bias", _read(file, f"{group}/b_{suffix}")


def _word_weights(file: Any, spelling: Spelling) -> Iterator[tuple[str, Tensor]]:
    yield "front.embedding.weight", _read(file, "char_embed")
    for number in range(len(spelling.filters)):
        kernel = _read(file, f"CNN/W_cnn_{number}")[0]
        yield f"front.convolutions.{number}.weight", kernel.permute(2, 1, 0).contiguous()
        yield f"front.convolutions.{number}.bias", _read(file, f"CNN/b_cnn_{number}")
    for number in range(spelling.highways):
        name, group = f"front.highways.{number}", f"CNN_high_{number}"
        yield from _linear(file, f"{name}.gate", group, "carry")  # Despite its name.
        yield from _linear(file, f"{name}.transform", group, "transform")
    if f"CNN_high_{spelling.highways}" in file:
        raise ValueError(f"it has more than {spelling.highways} highways")
    if "CNN_proj" in file:
        yield from _linear(file, "front.projection", "CNN_proj", "proj")


def _lstm_weights(file: Any, shape: Shape) -> Iterator[tuple[str, Tensor]]:
    for direction in range(2):
        root = file[f"RNN_{direction}/RNN"]
        for number in range(shape.layers):
            alone = number == 0 and "LSTMCell" in root
            cell = root["LSTMCell" if alone else f"MultiRNNCell/Cell{number}/LSTMCell"]
            name = f"body.stacks.{direction}.layers.{number}"
            kernel = _in_torch_order(_read(cell, "W_0").T)
            bias = _in_torch_order(_read(cell, "B"))
            bias.chunk(4)[1].add_(1)  # TensorFlow adds this at every step.
            yield f"{name}.from_input.weight", kernel[:, : shape.width].contiguous()
            yield f"{name}.from_input.bias", bias
            yield f"{name}.from_state.weight", kernel[:, shape.width :].contiguous()
            if "W_P_0" in cell:
                yield f"{name}.projection.weight", _read(cell, "W_P_0").T.contiguous()


def _in_torch_order(gates: Tensor) -> Tensor:
    admit, candidate, keep, emit = gates.chunk(4)
    return torch.cat([admit, keep, candidate, emit])
