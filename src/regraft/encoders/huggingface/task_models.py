"""A linear head inside one of transformers' own task models, so that `pipeline()` runs it.

Their heads put a dense layer, and a tanh, a ReLU or a norm, before the classifier. Given tiny
inputs z and -z, the two outputs of any of those differ by a multiple of z. So the dense layer
takes the linear head, mirrored and scaled far down, and the classifier scales it up again.
No family has code of its own: each arrangement is tried, and kept only if it gives the logits.
"""

import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

from regraft.core.types import WORD_KINDS, Array, Input, Kind
from regraft.encoders.huggingface.pretrained import SKIPPED_NORM_FIELD, quiet
from regraft.encoders.sources import DEPTH_FIELD
from regraft.text.batches import Pooling
from regraft.text.normal import normal_form

_PROBLEMS = {
    "class": "single_label_classification",
    "multilabel": "multi_label_classification",
    "number": "regression",
}
_POOLING_FIELDS = {  # For the families that have a choice.
    "classifier_pooling": {"first": "cls", "mean": "mean"},
    "summary_type": {"first": "first", "last": "last"},
}
_SAMPLES = ["Ships leave Bergen at seven on most days.", "my parcel was late", "Why? 42", "A box"]
_TINY, _LARGE = 2.0**-22, 2.0**40
_BATCH = 5


@dataclass(frozen=True, kw_only=True)
class LinearHead:
    kind: Kind
    labels: Sequence[str]
    pooling: Pooling
    weight: Tensor
    """Of shape (outputs, width)."""
    bias: Tensor


def stops_early(encoder: Path) -> bool:
    """Whether transformers would run more of this cut encoder than regraft does."""
    with quiet():
        config = transformers.AutoConfig.from_pretrained(encoder, trust_remote_code=False)
    depth = getattr(config, DEPTH_FIELD, None)
    deeper = depth is not None and depth != config.num_hidden_layers
    return deeper or bool(getattr(config, SKIPPED_NORM_FIELD, None))


class TaskModel:
    """The encoder that is saved in a folder, under its family's classifier. `of` makes one."""

    def __init__(self, encoder: Path, head: LinearHead, *, averaging: bool) -> None:
        self.averaging = averaging
        """Whether a block was added to take the mean."""
        self._head, self._words = head, head.kind in WORD_KINDS
        config = transformers.AutoConfig.from_pretrained(encoder, trust_remote_code=False)
        self._tokenizer = _tokenizer(encoder, config, words=self._words)
        self._depth = config.num_hidden_layers
        self._configure(config)
        family = "Token" if self._words else "Sequence"
        self._model, report = getattr(
            transformers, f"AutoModelFor{family}Classification"
        ).from_pretrained(encoder, config=config, dtype=torch.float32, output_loading_info=True)
        self._new = {
            name: module
            for name, module in self._model.named_modules()
            if f"{name}.weight" in report["missing_keys"]
        }

    @classmethod
    def of(cls, encoder: Path, head: LinearHead) -> "TaskModel | None":
        """None if no arrangement gives the head's logits."""
        if head.pooling == "max" or (head.kind in WORD_KINDS and head.pooling != "first"):
            return None
        for averaging in (False, True) if head.pooling == "mean" else (False,):
            with quiet(), torch.no_grad(), suppress(Exception):  # A family fails in its own way.
                model = cls(encoder, head, averaging=averaging)
                if model._take_head():
                    return model
        return None

    def save(self, folder: Path, window: int, fields: dict[str, Any]) -> None:
        """`fields` are added to config.json."""
        self._model.config.update(fields)
        self._tokenizer.model_max_length = window
        with quiet():
            self._model.save_pretrained(folder)
            self._tokenizer.save_pretrained(folder)
        for weights in folder.glob("*.safetensors"):  # They are written for their owner alone.
            shutil.copymode(folder / "config.json", weights)

    def _configure(self, config: Any) -> None:
        head = self._head
        config.id2label = dict(enumerate(head.labels))
        config.label2id = {label: number for number, label in enumerate(head.labels)}
        config.problem_type = _PROBLEMS.get(head.kind)
        config.pad_token_id = self._tokenizer.pad_token_id
        if hasattr(config, "use_mems_eval"):  # XLNet, which reads an end of the padded row.
            config.use_mems_eval = False  # The pipeline cannot split its memory by input.
            side = "left" if head.pooling == "last" else "right"
            self._tokenizer.padding_side = self._tokenizer.init_kwargs["padding_side"] = side
        for field, choices in _POOLING_FIELDS.items():
            if hasattr(config, field) and head.pooling in choices:
                setattr(config, field, choices[head.pooling])
        for field in (DEPTH_FIELD, SKIPPED_NORM_FIELD):
            vars(config).pop(field, None)
        if self.averaging:
            config.num_hidden_layers += 1

    def _take_head(self) -> bool:
        weight, bias = self._head.weight, self._head.bias
        if self._head.kind == "class":  # A softmax ignores what all its logits share.
            weight, bias = weight - weight.mean(0), bias - bias.mean()
        states = [self._pooled(each.hidden_states[self._depth][0]) for each in self._run()]
        wanted = torch.cat(states) @ weight.T
        size = float(wanted.norm(dim=1).max()) + float(weight.norm())
        block = [each for name, each in self._new.items() if f".{self._depth}." in name]
        *dense, classifier = (
            each for each in self._new.values() if isinstance(each, nn.Linear) and each not in block
        )
        reader = weight / size
        if self.averaging:
            reader = _average_with(block, reader)
        for layer in dense:
            reader = _mirror(layer, reader * _TINY) / _TINY
        _assign(classifier, reader)
        found = self._logits().double()
        classifier.weight *= float((found * wanted).sum() / found.square().sum())
        if classifier.bias is None:
            self._shift_last_norm(classifier.weight, bias)
        else:
            classifier.bias.copy_(bias)
        error = (self._logits() - wanted - bias).abs().max()
        return bool(error <= 1e-3 * (wanted.abs().max() + 1e-3 * bias.abs().max()))

    def _pooled(self, states: Tensor) -> Tensor:
        if self._words:
            return states
        pooled = {"first": states[0], "last": states[-1], "mean": states.mean(0)}
        return pooled[self._head.pooling][None]

    def _run(self) -> list[Any]:
        samples = (self._tokenizer(text, return_tensors="pt") for text in _SAMPLES)
        return [self._model(**sample, output_hidden_states=True) for sample in samples]

    def _logits(self) -> Tensor:
        return torch.cat([each.logits.flatten(0, -2) for each in self._run()])

    def _shift_last_norm(self, weight: Tensor, bias: Tensor) -> None:
        """GPT-2's classifier has no bias, but the norm before it has."""
        *_, norm = (each for each in self._model.modules() if isinstance(each, nn.LayerNorm))
        norm.bias.add_((torch.linalg.pinv(weight.double(), rtol=1e-5) @ bias.double()).float())


def pooling_that_fits(encoder: Path, head: LinearHead) -> Pooling | None:
    others: list[Pooling] = ["first"] if head.kind in WORD_KINDS else ["first", "last", "mean"]
    fitting = (each for each in others if TaskModel.of(encoder, replace(head, pooling=each)))
    return next(fitting, None)


def _assign(layer: nn.Linear, rows: Tensor) -> None:
    """The layer's first outputs are these rows' products, and any others are zero."""
    for weight in layer.parameters():
        weight.zero_()
    layer.weight[: len(rows)] = rows


def _mirror(layer: nn.Linear, rows: Tensor) -> Tensor:
    """Make the layer give z and -z, and return the rows that take half of their difference."""
    _assign(layer, torch.cat([rows, -rows]))
    return _differences(len(rows), layer.out_features)


def _differences(count: int, width: int) -> Tensor:
    unit = torch.eye(2 * count, width)
    return (unit[:count] - unit[count:]) / 2


def _average_with(block: list[nn.Module], rows: Tensor) -> Tensor:
    """Make a new block carry the rows' products with the mean state, and return rows to read them.

    Attention with no queries is a mean. Scaled far up, it drowns the residual. Two constants that
    are larger still then fix the variance, which leaves the block's norms linear.
    """
    for module in block:
        for name, weight in module.named_parameters():
            weight.fill_(name == "weight" and not isinstance(module, nn.Linear))
    _, _, values, output, *_ = (each for each in block if isinstance(each, nn.Linear))
    _assign(values, rows)
    reader = _mirror(output, _LARGE * torch.eye(len(rows), values.out_features))
    lead = 2.0**12
    output.bias[-2:] = torch.tensor([lead, -lead]) * _LARGE
    return reader * lead * math.sqrt(2 / output.out_features)


def _tokenizer(encoder: Path, config: Any, *, words: bool) -> Any:
    segments = ["token_type_ids"] * (getattr(config, "type_vocab_size", 0) > 1)
    options: dict[str, Any] = {"model_input_names": ["input_ids", *segments, "attention_mask"]}
    if words:  # In training the first word had a space before it, like every other.
        options["add_prefix_space"] = True
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        encoder, trust_remote_code=False, **options
    )
    splitter = tokenizer.backend_tokenizer.pre_tokenizer
    if words and hasattr(splitter, "add_prefix_space"):
        splitter.add_prefix_space = True
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


class Pipeline:
    """A written folder, opened as its users will open it."""

    def __init__(self, folder: Path, kind: Kind) -> None:
        self._words = kind in WORD_KINDS
        task = "token-classification" if self._words else "text-classification"
        with quiet():
            self._pipeline = transformers.pipeline(
                task, str(folder), device="cpu", trust_remote_code=False
            )

    def logits(self, inputs: Sequence[Input]) -> list[Array]:
        normal = [list(map(normal_form, item)) for item in inputs]
        with quiet():
            return list(map(self._first_pieces, normal)) if self._words else self._texts(normal)

    def _texts(self, inputs: list[list[str]]) -> list[Array]:
        requests = [dict(zip(("text", "text_pair"), item, strict=False)) for item in inputs]
        answers = self._pipeline(requests, top_k=None, function_to_apply="none", batch_size=_BATCH)
        labels = self._pipeline.model.config.id2label
        scores = [{each["label"]: each["score"] for each in answer} for answer in answers]
        return [np.array([[each[labels[n]] for n in range(len(labels))]]) for each in scores]

    @torch.inference_mode()
    def _first_pieces(self, words: list[str]) -> Array:
        """The pipeline gives only each word's best label, so this calls its two parts."""
        pieces = self._pipeline.tokenizer(words, is_split_into_words=True, return_tensors="pt")
        firsts = [pieces.word_ids().index(number) for number in range(len(words))]
        return np.asarray(self._pipeline.model(**pieces).logits[0, firsts])
