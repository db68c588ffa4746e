"""Any text model of transformers as an `Encoder`."""

import copy
import hashlib
import inspect
import shutil
import warnings
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import torch
import transformers
from torch import Tensor, nn

from regraft.core.digests import file_digest
from regraft.core.files import write_text
from regraft.encoders import surgery
from regraft.encoders.adapters import ADAPTERS
from regraft.encoders.base import Ability, Encoder, Traits
from regraft.encoders.memory import Memory
from regraft.encoders.native import weights_digest
from regraft.encoders.sentence_files import carry_design
from regraft.encoders.sources import DEPTH_FIELD, Source
from regraft.encoders.table import Table
from regraft.text.tokenizer import Tokenizer

SKIPPED_NORM_FIELD = "regraft_skipped_norm"  # A cut adds it to config.json, with `DEPTH_FIELD`.

_INPUT_NAMES = {
    "languages": "langs",
    "positions": "position_ids",
    "unseen": "perm_mask",
    "queries": "target_mapping",
}
_ABILITIES: dict[Ability, str] = {"languages": "langs", "streams": "target_mapping"}


@contextmanager
def quiet() -> Iterator[None]:
    logging = transformers.utils.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        logging.disable_progress_bar()
        try:
            yield
        finally:
            logging.set_verbosity(level)
            if had_bars:
                logging.enable_progress_bar()


def cache_name(accepted: Container[str]) -> str:
    """Of the argument and the output, which transformers renamed within release 5."""
    return "past_key_values" if "past_key_values" in accepted else "cache"


def choose_attention(model: Any, *, training: bool) -> None:
    """To train on a CPU, plain products are quicker than torch's fused attention."""
    usual = vars(model).setdefault("usual_attention", model.config._attn_implementation)
    wanted = "eager" if training and model.device.type == "cpu" else usual
    if wanted != model.config._attn_implementation:
        with quiet():
            model.set_attn_implementation(wanted)


class Cached(NamedTuple):
    """transformers' keys and values."""

    cache: Any

    def select(self, rows: Tensor) -> "Cached":
        self.cache.reorder_cache(rows)
        return self


class Pretrained(Encoder):
    def __init__(
        self, model: Any, source: Source, tokenizer: Tokenizer, original: Any, stated: Any
    ) -> None:
        """`original` is transformers' tokenizer, kept so that a saved folder loads there too.

        `stated` is the configuration with any decoder still in it.
        """
        super().__init__()
        self.name, self.revision, self.tokenizer = source.name, source.revision, tokenizer
        self.source, self._original, self.stated = source, original, stated
        self._whole = (model,)  # In a tuple, so that an unused decoder is no submodule.
        self.stack = model.get_encoder() if _has_decoder(model) else model
        self.eval().requires_grad_(False)
        config = model.config
        self._accepted = inspect.signature(self.stack.forward).parameters
        self._options = {"use_cache": False} if "use_cache" in self._accepted else {}
        has_languages = getattr(config, "n_langs", 1) > 1 and config.use_lang_emb
        self._language: int | None = config.lang_id if has_languages else None
        self._has_segments = getattr(config, "type_vocab_size", 0) > 1
        self._depth: int | None = getattr(config, DEPTH_FIELD, None)
        if norm := getattr(config, SKIPPED_NORM_FIELD, None):
            surgery.bypass(self.stack.get_submodule(norm))

    def train(self, mode: bool = True) -> Self:
        choose_attention(self.model, training=mode)
        return super().train(mode)

    @property
    def model(self) -> Any:
        return self._whole[0]

    @property
    def abilities(self) -> frozenset[Ability]:
        return frozenset(each for each, name in _ABILITIES.items() if name in self._accepted)

    @property
    def piece_table(self) -> nn.Embedding:
        return cast(nn.Embedding, self.model.get_input_embeddings())

    @cached_property
    def traits(self) -> Traits:  # type: ignore[override]
        """Found by trial, as a configuration's flags are not always obeyed."""
        layers = self._trace.layers
        earlier = layers[-1][:, :2].float()
        moved = (earlier[0] - earlier[1]).abs().max() > 1e-5 * earlier.abs().max()
        return Traits(
            context="none" if len(layers) == 1 else "full" if moved else "causal",
            depth=len(layers) - 1,
            width=max(layer.shape[-1] for layer in layers),
            abilities=self.abilities,
        )

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        output = self.stack(**self._inputs(ids, mask, segments), output_hidden_states=True)
        layers = output.hidden_states or [output.last_hidden_state]
        kept = layers if self._depth is None else layers[: self._depth + 1]
        return [layer[:, : ids.shape[1]] for layer in kept]

    def states(self, ids: Tensor, mask: Tensor, segments: Tensor, **more: Tensor) -> Tensor:
        """XLM takes `languages` and `positions`. Given `queries`, one-hot rows of positions, XLNet
        answers for those alone, and position i does not see j where `unseen[i, j]` is 1.
        """
        if not more:
            return super().states(ids, mask, segments)
        named = {_INPUT_NAMES[name]: value for name, value in more.items()}
        return cast(Tensor, self.stack(**self._inputs(ids, mask, segments) | named)[0])

    def carry(self, ids: Tensor, memory: Memory | None = None) -> tuple[Tensor, Memory]:
        if "use_cache" not in self._accepted or self._depth is not None:
            return super().carry(ids, memory)
        name, cache = cache_name(self._accepted), cast(Cached, memory).cache if memory else None
        output = self.stack(input_ids=ids, use_cache=True, **{name: cache})
        return output[0], Cached(output[name])

    def _inputs(self, ids: Tensor, mask: Tensor, segments: Tensor) -> dict[str, Any]:
        inputs = {"input_ids": ids, "attention_mask": mask, **self._options}
        if self._has_segments:
            inputs["token_type_ids"] = segments
        if self._language is not None:
            inputs["langs"] = torch.full_like(ids, self._language)
        return inputs

    def cut(self, depth: int) -> "Pretrained":
        if depth == self.traits.depth:
            return self
        # Most models match with `depth` blocks and no final norm. Each candidate is checked, and
        # one that keeps more blocks than it needs is slower but never wrong.
        plans = [(depth, self._final_norm), (depth + 1, None)]
        expected = self._trace.layers[depth].float().cpu()
        for blocks, norm in plans:
            with quiet(), suppress(Exception):
                shallow = self._rebuilt(blocks, depth, norm)
                found = shallow._trace.layers[depth].float().cpu()
                rounding = 1e-4 if self.precision == "float32" else 2e-2
                if (found - expected).abs().max() <= rounding * expected.abs().max():
                    return shallow
        with quiet():
            return self._rebuilt(None, depth, None)

    def like(self, model: Any, name: str) -> "Pretrained":
        """Another model of this family, which stems from this one and reads as it does."""
        source = replace(self.source, name=name)
        return Pretrained(model, source, self.tokenizer, self._original, model.config)

    def input_embeddings(self) -> Table:
        return Table(self.piece_table.weight.detach(), self.source, self.tokenizer)

    def save(self, folder: Path) -> None:
        self.save_within(self.model, folder, {})

    def save_within(self, model: Any, folder: Path, more: Mapping[str, Tensor]) -> None:
        """Write a model of transformers' that holds this encoder, and `more` weights with it."""
        # The file cannot say that ALBERT's layers share only a part, so each gets a copy.
        weights = {
            name: weight.clone() if "layer_groups" in name else weight
            for name, weight in model.state_dict().items()
        }
        with quiet():
            model.save_pretrained(folder, state_dict=weights | dict(more))
            self._original.save_pretrained(folder)
        self.adapters.save(folder)
        write_text(folder / "tokenizer.json", self.tokenizer.definition)
        for file in folder.glob("*.safetensors"):  # They are written for their owner alone.
            shutil.copymode(folder / "tokenizer.json", file)
        replace(self.source, prefix=self.tokenizer.settings.prefix).write_origin(folder)
        carry_design(self.source, folder, self.tokenizer.settings.prefix)

    @cached_property
    def fingerprint(self) -> str:
        parts = [self.tokenizer.fingerprint, self.precision, str(self._depth)]
        folder = self.source.folder
        if self.source.untrained:  # A seed gives other weights in other releases.
            parts.append(weights_digest(self))
        trained = [] if self.source.untrained else [*self.source.weights(), *folder.glob(ADAPTERS)]
        parts += map(file_digest, [folder / "config.json", *trained])
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    def operations(self, positions: float) -> float:
        attention = 2 * positions * self.traits.width * self.traits.depth
        return positions * (self._trace.products + attention)

    def _run_sample(self) -> list[Tensor]:
        """Two inputs that differ in their later pieces only."""
        texts = [("the cat sat on the old mat",), ("the cat sat on a new rug today",)]
        first, second = (item.windows[0].ids for item in self.tokenizer(texts, "text"))
        length = min(len(first), len(second))
        ids = torch.tensor([first[:length], second[:length]], device=self.device)
        with torch.no_grad(), quiet():
            return self.forward(ids, torch.ones_like(ids), torch.zeros_like(ids))

    @cached_property
    def _trace(self) -> surgery.Trace:
        return surgery.trace(self.stack, self._run_sample)

    @property
    def _final_norm(self) -> str | None:
        skipped: str | None = getattr(self.model.config, SKIPPED_NORM_FIELD, None)
        return skipped or self._trace.final_norm

    def _rebuilt(self, blocks: int | None, depth: int, norm: str | None) -> "Pretrained":
        model = self.model
        config = copy.deepcopy(model.config)
        if blocks is not None:
            keep_blocks(config, range(blocks))
        config.update({DEPTH_FIELD: depth, SKIPPED_NORM_FIELD: norm})
        for _ in range(2):  # A cut must load again, and reading a configuration can change it.
            config = type(config).from_dict(config.to_dict())
        with torch.device("meta"):
            shallow = type(model)(config, **without_pooler(type(model)))
        surgery.share_weights(model, shallow)
        rebuilt = Pretrained(shallow, self.source, self.tokenizer, self._original, config)
        rebuilt.adapters.attach(rebuilt, self.adapters)
        return rebuilt


def _has_decoder(model: Any) -> bool:
    return "decoder_input_ids" in inspect.signature(model.forward).parameters


def without_pooler(family: Any) -> dict[str, bool]:
    optional = "add_pooling_layer" in inspect.signature(family.__init__).parameters
    return {"add_pooling_layer": False} if optional else {}


def keep_blocks(config: Any, kept: Sequence[int]) -> None:
    """Make a configuration that of these blocks alone, which are numbered from 0."""
    before = config.num_hidden_layers
    for field, value in list(vars(config).items()):
        per_block = isinstance(value, list) and len(value) == before
        if per_block and ("layer" in field or "attention" in field):
            setattr(config, field, [value[block] for block in kept])
    config.num_hidden_layers = len(kept)
