"""From a folder in transformers' format to a `Pretrained`."""

import copy
from typing import Any

import torch
import transformers
from torch import nn

from regraft.core.errors import InputError
from regraft.encoders.huggingface.pretrained import Pretrained, quiet, without_pooler
from regraft.encoders.sources import Source, read_json
from regraft.text.tokenizer import Tokenizer, TokenizerSettings

DEFAULT_WINDOW = 512
LONGEST_DEFAULT_WINDOW = 2048  # Past this, attention costs more than overlapping windows do.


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
        config = _stated_config(source)
        model = _load_model(source, config, dtype)
        original = transformers.AutoTokenizer.from_pretrained(
            source.folder, trust_remote_code=False
        )
    if tokenizer is None:
        if not hasattr(original, "backend_tokenizer"):
            raise InputError(
                f"its tokenizer ({type(original).__name__}) has no form that the tokenizers "
                "library can run."
            )
        if len(original) <= len(original.all_special_ids):
            raise InputError("its tokenizer's files are missing: the vocabulary is empty.")
        settings = TokenizerSettings(
            window=_window(model, original, window),
            prefix=source.prefix if prefix is None else prefix,
            pad_id=original.pad_token_id or 0,
            unknown_id=original.unk_token_id,
            end_id=original.eos_token_id,
        )
        tokenizer = Tokenizer(original.backend_tokenizer.to_str(), settings)
    encoder = Pretrained(model, source, tokenizer, original, config)
    if not source.untrained:
        encoder.adapters.load(encoder, source.folder)
    return encoder


def _stated_config(source: Source) -> Any:
    stated = read_json(source.folder / "config.json")
    if stated.get("model_type") not in transformers.CONFIG_MAPPING:
        if "auto_map" in stated:
            raise InputError("it needs its author's own code, which regraft does not run.")
        raise InputError(
            f"transformers {transformers.__version__} does not know the model type "
            f"{stated.get('model_type')!r}."
        )
    return transformers.AutoConfig.from_pretrained(source.folder, trust_remote_code=False)


def encoder_family(stated: Any) -> tuple[Any, Any]:
    """The class that runs a configuration's encoder, and the configuration without a decoder."""
    config = copy.deepcopy(stated)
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
    return family, config


def _load_model(source: Source, stated: Any, dtype: torch.dtype) -> Any:
    family, config = encoder_family(stated)
    if source.untrained:
        return untrained_model(family, config, dtype)
    model, lacking = read_model(family, source, dtype, config=config, **without_pooler(family))
    # Marian's sinusoids are computed and never saved, which it declares under a head's prefix.
    computed = family._keys_to_ignore_on_load_missing or ()
    prefix = f"{family.base_model_prefix}."
    spared = ("pooler.", "decoder.", *(key.removeprefix(prefix) for key in computed))
    if missing := [key for key in lacking if not key.startswith(spared)]:
        raise InputError(
            f"its checkpoint lacks {len(missing)} of the model's weights, such as {missing[0]}, "
            "which would be left random."
        )
    return model


def read_model(
    family: Any, source: Source, dtype: torch.dtype, **options: Any
) -> tuple[Any, list[str]]:
    """A model of that class, and the sorted names of the weights that its checkpoint lacks."""
    model, report = family.from_pretrained(
        source.folder,
        dtype=dtype,
        use_safetensors=source.weights()[0].suffix == ".safetensors",
        output_loading_info=True,
        **options,
    )
    return model, sorted(report["missing_keys"])


def untrained_model(family: Any, config: Any, dtype: torch.dtype) -> Any:
    model = family(config, **without_pooler(family))
    for weight in model.parameters():  # As on loading, buffers keep their precision.
        weight.data = weight.data.to(dtype)
    return model


def _window(model: Any, tokenizer: Any, wanted: int | None) -> int:
    limits = [tokenizer.model_max_length] if tokenizer.model_max_length < 10**9 else []
    if (positions := getattr(model.config, "max_position_embeddings", None) or 0) > 0:
        # RoBERTa and its kin number their positions from after the padding index.
        reserved = [
            module.padding_idx + 1
            for name, module in model.named_modules()
            if "position" in name and isinstance(module, nn.Embedding)
            if module.padding_idx is not None
        ]
        limits.append(positions - max(reserved, default=0))
    if wanted is None:
        return int(min(*limits, LONGEST_DEFAULT_WINDOW)) if limits else DEFAULT_WINDOW
    return int(min([wanted, *limits]))
