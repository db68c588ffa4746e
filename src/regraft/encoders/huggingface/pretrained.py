"""Any text model of transformers as an `Encoder`."""

import copy
import hashlib
import inspect
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from regraft.core.errors import InputError
from regraft.core.files import write_text
from regraft.encoders import surgery
from regraft.encoders.adapters import ADAPTERS
from regraft.encoders.base import Encoder, Traits
from regraft.encoders.native import weights_digest
from regraft.encoders.sources import Source, read_json
from regraft.encoders.table import Table
from regraft.text.tokenizer import Tokenizer, TokenizerSettings

DEFAULT_WINDOW = 512
LONGEST_DEFAULT_WINDOW = 2048  # Past this, attention costs more than overlapping windows do.

# Fields that a cut adds to config.json.
DEPTH_FIELD = "regraft_depth"
SKIPPED_NORM_FIELD = "regraft_skipped_norm"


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


class Pretrained(Encoder):
    def __init__(self, model: Any, source: Source, tokenizer: Tokenizer, original: Any) -> None:
        """`original` is transformers' tokenizer, kept so that a saved folder loads there too."""
        super().__init__()
        self.name, self.revision, self.tokenizer = source.name, source.revision, tokenizer
        self._source, self._original = source, original
        self._whole = (model,)  # In a tuple, so that an unused decoder is no submodule.
        self.stack = model.get_encoder() if _has_decoder(model) else model
        self.eval().requires_grad_(False)
        config = model.config
        accepted = inspect.signature(self.stack.forward).parameters
        self._options = {"use_cache": False} if "use_cache" in accepted else {}
        self._has_segments = getattr(config, "type_vocab_size", 0) > 1
        self._depth: int | None = getattr(config, DEPTH_FIELD, None)
        if norm := getattr(config, SKIPPED_NORM_FIELD, None):
            surgery.bypass(self.stack.get_submodule(norm))

    @cached_property
    def traits(self) -> Traits:  # type: ignore[override]
        """Found by trial, as a configuration's flags are not always obeyed."""
        layers = self._sample_layers
        earlier = layers[-1][:, :2].float()
        moved = (earlier[0] - earlier[1]).abs().max() > 1e-5 * earlier.abs().max()
        return Traits(
            context="none" if len(layers) == 1 else "full" if moved else "causal",
            depth=len(layers) - 1,
            width=max(layer.shape[-1] for layer in layers),
        )

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> list[Tensor]:
        extra = {"token_type_ids": segments} if self._has_segments else {}
        output = self.stack(
            input_ids=ids, attention_mask=mask, output_hidden_states=True, **self._options, **extra
        )
        layers = output.hidden_states or [output.last_hidden_state]
        kept = layers if self._depth is None else layers[: self._depth + 1]
        return [layer[:, : ids.shape[1]] for layer in kept]

    def cut(self, depth: int) -> "Pretrained":
        if depth == self.traits.depth:
            return self
        # Most models match with `depth` blocks and no final norm. Each candidate is checked, and
        # one that keeps more blocks than it needs is slower but never wrong.
        plans = [(depth, self._final_norm), (depth + 1, None)]
        expected = self._sample_layers[depth].float().cpu()
        for blocks, norm in plans:
            with quiet(), suppress(Exception):
                shallow = self._rebuilt(blocks, depth, norm)
                found = shallow._sample_layers[depth].float().cpu()
                rounding = 1e-4 if self.precision == "float32" else 2e-2
                if (found - expected).abs().max() <= rounding * expected.abs().max():
                    return shallow
        with quiet():
            return self._rebuilt(None, depth, None)

    def input_embeddings(self) -> Table:
        vectors = self._whole[0].get_input_embeddings().weight.detach()
        return Table(vectors, self._source, self.tokenizer)

    def save(self, folder: Path) -> None:
        with quiet():
            self._whole[0].save_pretrained(folder)
            self._original.save_pretrained(folder)
        self.adapters.save(folder)
        write_text(folder / "tokenizer.json", self.tokenizer.definition)
        for weights in folder.glob("*.safetensors"):  # They are written for their owner alone.
            shutil.copymode(folder / "tokenizer.json", weights)
        replace(self._source, prefix=self.tokenizer.settings.prefix).write_origin(folder)

    @cached_property
    def fingerprint(self) -> str:
        parts = [self.tokenizer.fingerprint, self.precision, str(self._depth)]
        folder = self._source.folder
        if self._source.untrained:  # A seed gives other weights in other releases.
            parts.append(weights_digest(self))
        trained = (
            [] if self._source.untrained else [*self._source.weights(), *folder.glob(ADAPTERS)]
        )
        for path in [folder / "config.json", *trained]:
            with path.open("rb") as file:
                parts.append(hashlib.file_digest(file, "sha256").hexdigest())
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    def operations(self, positions: float) -> float:
        attention = 2 * positions * self.traits.width * self.traits.depth
        return positions * (surgery.products_per_position(self.stack, self._run_sample) + attention)

    def _run_sample(self) -> list[Tensor]:
        """Two inputs that differ in their later pieces only."""
        texts = [("the cat sat on the old mat",), ("the cat sat on a new rug today",)]
        first, second = (item.windows[0].ids for item in self.tokenizer(texts, "text"))
        length = min(len(first), len(second))
        ids = torch.tensor([first[:length], second[:length]], device=self.device)
        with torch.no_grad(), quiet():
            return self.forward(ids, torch.ones_like(ids), torch.zeros_like(ids))

    @cached_property
    def _sample_layers(self) -> list[Tensor]:
        return self._run_sample()

    @cached_property
    def _final_norm(self) -> str | None:
        skipped: str | None = getattr(self._whole[0].config, SKIPPED_NORM_FIELD, None)
        return skipped or surgery.final_norm(self.stack, self._run_sample)

    def _rebuilt(self, blocks: int | None, depth: int, norm: str | None) -> "Pretrained":
        model = self._whole[0]
        config = copy.deepcopy(model.config)
        if blocks is not None:
            _keep_blocks(config, blocks)
        config.update({DEPTH_FIELD: depth, SKIPPED_NORM_FIELD: norm})
        for _ in range(2):  # A cut must load again, and reading a configuration can change it.
            config = type(config).from_dict(config.to_dict())
        with torch.device("meta"):
            shallow = type(model)(config, **_without_pooler(type(model)))
        surgery.share_weights(model, shallow)
        rebuilt = Pretrained(shallow, self._source, self.tokenizer, self._original)
        rebuilt.adapters.attach(rebuilt, self.adapters)
        return rebuilt


def load_pretrained(
    source: Source,
    *,
    dtype: torch.dtype = torch.float32,
    prefix: str | None = None,
    window: int | None = None,
    tokenizer: Tokenizer | None = None,
) -> Pretrained:
    """Load on the CPU. A saved model brings its own `tokenizer`."""
    with quiet():
        model = _load_model(source, dtype)
        original = transformers.AutoTokenizer.from_pretrained(
            source.folder, trust_remote_code=False
        )
    if tokenizer is None:
        if not hasattr(original, "backend_tokenizer"):
            raise InputError(
                f"its tokenizer ({type(original).__name__}) has no form that the tokenizers "
                "library can run."
            )
        if len(original.get_vocab()) <= len(original.all_special_ids):
            raise InputError("its tokenizer's files are missing: the vocabulary is empty.")
        settings = TokenizerSettings(
            window=_window(model, original, window),
            prefix=source.prefix if prefix is None else prefix,
            pad_id=original.pad_token_id or 0,
            unknown_id=original.unk_token_id,
            end_id=original.eos_token_id,
        )
        tokenizer = Tokenizer(original.backend_tokenizer.to_str(), settings)
    encoder = Pretrained(model, source, tokenizer, original)
    if not source.untrained:
        encoder.adapters.load(encoder, source.folder)
    return encoder


def _load_model(source: Source, dtype: torch.dtype) -> Any:
    stated = read_json(source.folder / "config.json")
    if stated.get("model_type") not in transformers.CONFIG_MAPPING:
        if "auto_map" in stated:
            raise InputError("it needs its author's own code, which regraft does not run.")
        raise InputError(
            f"transformers {transformers.__version__} does not know the model type "
            f"{stated.get('model_type')!r}."
        )
    config = transformers.AutoConfig.from_pretrained(source.folder, trust_remote_code=False)
    encoders = transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
    family = (encoders if type(config) in encoders else transformers.MODEL_MAPPING)[type(config)]
    if isinstance(family, tuple):
        family = family[0]
    if family.main_input_name != "input_ids":
        raise InputError(f"it is not a text model: it reads {family.main_input_name}.")
    if config.is_encoder_decoder and type(config) not in encoders:
        for field in ("decoder_layers", "num_decoder_layers"):
            if hasattr(config, field):
                setattr(config, field, 0)
    if source.untrained:
        return _new_model(family, config, dtype)
    model, report = family.from_pretrained(
        source.folder,
        config=config,
        dtype=dtype,
        use_safetensors=source.weights()[0].suffix == ".safetensors",
        output_loading_info=True,
        **_without_pooler(family),
    )
    unused = ("pooler.", "decoder.")
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith(unused)):
        raise InputError(
            f"its checkpoint lacks {len(missing)} of the model's weights, such as {missing[0]}, "
            "which would be left random."
        )
    return model


def _new_model(family: Any, config: Any, dtype: torch.dtype) -> Any:
    model = family(config, **_without_pooler(family))
    for weight in model.parameters():  # As on loading, buffers keep their precision.
        weight.data = weight.data.to(dtype)
    return model


def _has_decoder(model: Any) -> bool:
    return "decoder_input_ids" in inspect.signature(model.forward).parameters


def _without_pooler(family: Any) -> dict[str, bool]:
    optional = "add_pooling_layer" in inspect.signature(family.__init__).parameters
    return {"add_pooling_layer": False} if optional else {}


def _keep_blocks(config: Any, blocks: int) -> None:
    before = config.num_hidden_layers
    for field, value in list(vars(config).items()):
        per_block = isinstance(value, list) and len(value) == before
        if per_block and ("layer" in field or "attention" in field):
            setattr(config, field, value[:blocks])
    config.num_hidden_layers = blocks


def _window(model: Any, tokenizer: Any, wanted: int | None) -> int:
    limits = [tokenizer.model_max_length] if tokenizer.model_max_length < 10**9 else []
    if (positions := getattr(model.config, "max_position_embeddings", None) or 0) > 0:
        # RoBERTa and its kin number their positions from after the padding index.
        reserved = [
            module.padding_idx + 1
            for name, module in model.named_modules()
            if "position" in name and isinstance(module, nn.Embedding) and module.padding_idx
        ]
        limits.append(positions - max(reserved, default=0))
    if wanted is None:
        return int(min(*limits, LONGEST_DEFAULT_WINDOW)) if limits else DEFAULT_WINDOW
    return int(min([wanted, *limits]))
