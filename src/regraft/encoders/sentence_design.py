"""How a model makes one vector of a text's positions, and which prompts it reads."""

from typing import Literal, Self

from regraft.core.errors import InputError, suggestion
from regraft.core.records import Record
from regraft.text.batches import Pooling

SentencePooling = Literal[Pooling, "root", "weighted"]
"""`root` is the sum over the square root of the length. `weighted` counts position i, i times."""

_ROLES = {"query": ("query",), "document": ("document", "passage", "corpus")}


class Dense(Record):
    inputs: int
    outputs: int
    bias: bool = True
    activation: str = "Tanh"
    """A class of `torch.nn`."""
    residual: bool = False


class LayerNorm(Record):
    width: int


class Normalize(Record):
    """To unit length."""


Step = Dense | LayerNorm | Normalize


class SentenceDesign(Record):
    width: int
    """Of the encoder's vectors."""
    poolings: tuple[SentencePooling, ...] = ("mean",)
    """Their results are joined, and then go through `steps`."""
    steps: tuple[Step, ...] = ()
    dimensions: int | None = None
    """Only the first so many are kept."""
    similarity: str = "cosine"
    prompts: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it.)
    default_prompt: str | None = None
    """The name of one of `prompts`."""
    pools_prompt: bool = True
    lower_case: bool = False
    cuts: bool = False
    """Whether a long text loses its end, as in sentence-transformers, or is read in windows."""
    longest: int | None = None
    """The most positions in one input, if fewer than the encoder takes."""

    def prompt(self, name: str | None = None) -> str:
        """Every model answers to `query` and `document`, if only with nothing."""
        if name is None:
            return self.prompts.get(self.default_prompt or "", "")
        if name not in self.prompts and name not in _ROLES:
            known = list(_ROLES | self.prompts)
            raise InputError(
                f"--prompt {name!r} is not one of its prompts: {', '.join(known)}."
                + (suggestion(name, known) or " For words of your own, use --prefix.")
            )
        return next(filter(None, map(self.prompts.get, _ROLES.get(name, (name,)))), "")

    def with_default(self, prompt: str) -> Self:
        if prompt == self.prompt():
            return self
        name = next((name for name, text in self.prompts.items() if text == prompt), "default")
        changed = {"prompts": self.prompts | {name: prompt}, "default_prompt": name}
        return self.model_copy(update=changed if prompt else {"default_prompt": None})

    def unweighted(self) -> Self:
        """For other vectors than those that its weights were trained on."""
        steps = (Normalize(),) if Normalize() in self.steps else ()
        return self.model_copy(update={"steps": steps, "dimensions": None})
