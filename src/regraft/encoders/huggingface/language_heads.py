"""transformers' own language-model heads and decoders, around the weights of a `Pretrained`.

No family has code of its own. A head is its whole model, with a stand-in for the encoder that
passes on the vectors it is given. So it can score the few positions that matter.
"""

import copy
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import safetensors
import transformers
from torch import Tensor, nn

from regraft.encoders.base import Encoder
from regraft.encoders.companions import Companion, Companions
from regraft.encoders.decoder import Decoder
from regraft.encoders.huggingface.checkpoints import read_model
from regraft.encoders.huggingface.families import share_parts
from regraft.encoders.huggingface.pretrained import Pretrained, cache_name, choose_attention, quiet
from regraft.encoders.memory import Memory
from regraft.encoders.sources import DEPTH_FIELD

_THEIR_NAMES = {
    ("bert", "next-sentence"): {"dense": "pooler.dense", "out": "cls.seq_relationship"},
    ("albert", "sentence-order"): {"dense": "pooler", "out": "sop_classifier.classifier"},
    ("electra", "replaced-token"): {
        "dense": "discriminator_predictions.dense",
        "out": "discriminator_predictions.dense_prediction",
    },
}


class _Given(tuple[Tensor]):
    """As much of an encoder's output as a head reads."""

    def __getattr__(self, name: str) -> Tensor | None:
        return self[0] if name == "last_hidden_state" else None


class _PassOn(nn.Module):
    def forward(self, *unused: object, inputs_embeds: Tensor, **more: object) -> _Given:
        return _Given([inputs_embeds])

    @property
    def decoder(self) -> "_PassOn":
        return self


class PieceHead(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        hollow = copy.copy(model)
        hollow._modules = model._modules | {model.base_model_prefix: _PassOn()}
        self._hollow = (hollow,)

    def forward(self, states: Tensor) -> Tensor:
        return cast(Tensor, self._hollow[0](inputs_embeds=states[None]).logits[0])

    @property
    def bias(self) -> Tensor | None:
        return cast(Tensor | None, self.model.get_output_embeddings().bias)


class _Attended(NamedTuple):
    source: Tensor
    mask: Tensor
    cache: Any = None

    def select(self, rows: Tensor) -> "_Attended":
        if self.cache is not None:
            self.cache.reorder_cache(rows)
        return _Attended(self.source[rows], self.mask[rows], self.cache)


class OwnDecoder(Decoder):
    def __init__(self, model: Any) -> None:
        super().__init__()
        kinds = ("decoder_start", "bos", "pad")
        ids = (getattr(model.config, f"{kind}_token_id", None) for kind in kinds)
        self.model, self.start_id = model, next(each for each in ids if each is not None)
        self._cache_name = cache_name(inspect.signature(model.forward).parameters)

    @property
    def bias(self) -> Tensor | None:
        return getattr(self.model, "final_logits_bias", None)

    def train(self, mode: bool = True) -> Self:
        choose_attention(self.model, training=mode)
        return super().train(mode)

    def begin(self, source: Tensor, mask: Tensor) -> Memory:
        return _Attended(source, mask)

    def forward(
        self, ids: Tensor, memory: Memory, wanted: Tensor | None = None
    ) -> tuple[Tensor, Memory]:
        source, mask, cache = cast(_Attended, memory)
        output = self.model(
            encoder_outputs=(source,),
            attention_mask=mask,
            decoder_input_ids=ids,
            use_cache=not self.training,
            **{self._cache_name: cache},
        )
        logits = output.logits if wanted is None else output.logits[wanted]
        return logits, _Attended(source, mask, output.get(self._cache_name))


class Published(Companions):
    def __init__(self, encoder: Encoder) -> None:
        self._inside = cast(Pretrained, encoder)
        self._config = config = self._inside.stated
        self.saved_cut = hasattr(config, DEPTH_FIELD)
        self.has_decoder = (
            config.is_encoder_decoder
            and getattr(config, "decoder_layers", 1) > 0
            and type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        )

    def piece_head(self) -> Companion | None:
        traits = self._inside.traits
        causal = traits.context == "causal" or "streams" in traits.abilities
        known = (
            transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            if causal
            else transformers.MODEL_FOR_MASKED_LM_MAPPING
        )
        if self._config.is_encoder_decoder or type(self._config) not in known:
            return None
        model, trained = self._around(known[type(self._config)])
        return Companion(PieceHead(model), trained)

    def decoder(self) -> Companion | None:
        if not self.has_decoder:
            return None
        family = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING[type(self._config)]
        model, trained = self._around(family)
        return Companion(OwnDecoder(model), trained)

    def weights(self, head: str) -> Mapping[str, Tensor]:
        source, found = self._inside.source, {}
        ours = {theirs: own for own, theirs in self._names(head).items()}
        for path in source.weights() if ours and not source.untrained else ():
            if path.suffix == ".safetensors":
                with safetensors.safe_open(path, "pt") as file:
                    for key in file.keys():  # noqa: SIM118 (It is not a dict.)
                        part, _, kind = key.removeprefix(f"{self._prefix}.").rpartition(".")
                        if part in ours:
                            found[f"{ours[part]}.{kind}"] = file.get_tensor(key).clone()
        return found

    def share_layers(self, shared: str) -> None:
        share_parts(self._inside, shared)

    def save(self, folder: Path, heads: nn.ModuleDict) -> set[str]:
        whole = {name for name in heads if isinstance(heads[name], PieceHead | OwnDecoder)}
        more: dict[str, Tensor] = {}
        for head, module in heads.items():
            for own, theirs in self._names(head).items():
                within = f"{self._prefix}." if whole and theirs.startswith("pooler") else ""
                more |= module.get_submodule(own).state_dict(prefix=f"{within}{theirs}.")
        model = heads[min(whole)].model if whole else self._inside.model
        self._inside.save_within(model, folder, more)
        return whole

    @property
    def _prefix(self) -> str:
        return str(self._inside.model.base_model_prefix)

    def _names(self, head: str) -> Mapping[str, str]:
        return _THEIR_NAMES.get((self._config.model_type, head), {})

    def _around(self, family: Any) -> tuple[Any, bool]:
        """A model of that class that has the encoder's very tensors, and whether it came whole."""
        encoder, config = self._inside, copy.deepcopy(self._config)
        with quiet():
            if encoder.source.untrained:
                model, whole = family(config), False
            else:
                dtype = next(encoder.parameters()).dtype
                model, missing = read_model(family, encoder.source, dtype, config=config)
                whole = all("pooler" in key for key in missing)
        theirs = dict(model.base_model.named_parameters(remove_duplicate=False))
        ours = encoder.model.named_parameters(remove_duplicate=False)
        swaps = {theirs[name]: weight for name, weight in ours if name in theirs}
        for module in model.modules():
            for name, weight in module._parameters.items():
                module._parameters[name] = swaps.get(weight, weight)
        return model.to(encoder.device).eval().requires_grad_(False), whole
