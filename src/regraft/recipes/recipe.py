"""A recipe: an architecture, objectives, a tokenizer and a course of training, field by field."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
)

from regraft.core.errors import InputError, require_choice, suggestion
from regraft.encoders.shape import Shape
from regraft.objectives.text.settings import Settings
from regraft.text.lexicon import TokenizerKind
from regraft.training import schedules

Fields = Mapping[str, Any]


class Recipe(Shape, Settings):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    architecture: str = "bert"
    objectives: dict[str, float] = Field(default_factory=dict)
    """Each with its weight."""
    tokenizer: TokenizerKind = "wordpiece"
    vocabulary: int = Field(default=4096, ge=8)
    lowercase: bool = False
    steps: PositiveInt | None = None
    epochs: float | None = Field(default=None, gt=0)
    batch_size: PositiveInt | None = None
    batch_positions: PositiveInt = 4096
    """About how many there are in a step, unless `batch_size` gives its examples."""
    rate: float | None = Field(default=None, gt=0)
    schedule: schedules.Shape = "linear"
    weight_decay: NonNegativeFloat = 0.01
    patience: NonNegativeInt = 5


BUILDING = (
    *Shape.model_fields.keys() - {"window"},
    "architecture",
    "tokenizer",
    "vocabulary",
    "lowercase",
)
"""The fields that a model which is continued has settled already."""

_USED_BY = {
    "shared": "albert",
    "neighbours": "bert roberta albert electra xlm",
    "memory": "transformer-xl",
    "genome": "evolved",
    "filters": "spelled",
    "highways": "spelled",
    "mask_rate": "masked masked-translation replaced-token span-corruption",
    "span": "span-corruption",
    "short_rate": "next-sentence sentence-order sentence-neighbour",
    "shuffle_rate": "shuffled-trigrams",
    "generator": "replaced-token",
    "negatives": "centre-word",
    "pooling": "autoencoder skip-thought paraphrase entailment cosine triplet contrastive",
    "products": "entailment",
    "hidden": "entailment",
    "scale": "contrastive",
    "margin": "paraphrase triplet",
    "pooled_batches": "paraphrase",
}
"""The fields that only some architectures, tokenizers or objectives read."""

SMALL_SIZES: Mapping[str, Fields] = {
    "tiny": {
        "layers": 2, "width": 128, "heads": 2, "window": 64, "dropout": 0.0, "vocabulary": 4096,
        "steps": 3000, "batch_positions": 1024, "rate": 2e-3,
    },
    "mini": {
        "layers": 4, "width": 256, "heads": 4, "window": 128, "vocabulary": 16384,
        "steps": 20_000, "batch_positions": 8192, "rate": 1e-3,
    },
}  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class System:
    summary: str
    fields: Fields
    sizes: Mapping[str, Fields]
    """The paper's own. The last is also called `paper`."""
    small: Fields = field(default_factory=dict)
    """What differs in the two sizes that every system has."""

    def but(
        self, summary: str, sizes: Mapping[str, Fields] | None = None, **fields: Any
    ) -> "System":
        return System(
            summary=summary,
            fields={**self.fields, **fields},
            sizes=sizes or self.sizes,
            small=self.small,
        )

    def at(self, size: str) -> Fields:
        sizes = {name: {**fields, **self.small} for name, fields in SMALL_SIZES.items()}
        sizes |= {name: dict(fields) for name, fields in self.sizes.items()}
        sizes.setdefault("paper", list(sizes.values())[-1])
        require_choice("--size", size, sizes)
        return {**self.fields, **sizes[size]}


def recipe_of(*layers: Fields) -> Recipe:
    """Later fields override earlier ones. `steps` and `epochs` override each other."""
    fields: dict[str, Any] = {}
    for layer in layers:
        if layer.get("steps") and layer.get("epochs"):
            raise InputError("--epochs and --steps both set the length of training. Give one.")
        if layer.get("steps") or layer.get("epochs"):
            fields |= {"steps": None, "epochs": None}
        fields |= layer
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            cause = f"a recipe has no field {name!r}.{suggestion(name, Recipe.model_fields)}"
        else:
            cause = f"{name} cannot be {first['input']!r}. {first['msg']}."
            if first["type"] == "literal_error":
                choices = re.findall(r"'(.*?)'", first["ctx"]["expected"])
                cause += suggestion(str(first["input"]), choices)
        raise InputError(cause) from None


def idle_fields(recipe: Recipe, names: Iterable[str], built_in: Collection[str]) -> list[str]:
    """Those of `names` that change nothing. A user's own class may read any."""
    if ":" in recipe.architecture or recipe.objectives.keys() - built_in:
        return []
    parts = {recipe.architecture, recipe.tokenizer, *recipe.objectives}
    return [name for name in names if name in _USED_BY and parts.isdisjoint(_USED_BY[name].split())]
