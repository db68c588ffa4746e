"""How training is fitted to the hardware. None of it changes what is learned."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from regraft.core.errors import InputError, require_whole_number


@dataclass(frozen=True, kw_only=True)
class Parallelism:
    shard: bool = False
    tensor_parallel: int = 1
    accumulate: int = 1
    """The fewest passes that each process takes its share of a step in."""
    checkpoint_activations: bool = False
    compile: bool = False

    def __post_init__(self) -> None:
        require_whole_number("--tensor-parallel", self.tensor_parallel, 1)
        require_whole_number("--accumulate", self.accumulate, 1)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        return cls(**{each.name: given[each.name] for each in fields(cls)})

    def replicas(self, processes: int) -> int:
        """How many groups take examples of their own."""
        if processes % self.tensor_parallel:
            raise InputError(
                f"--tensor-parallel {self.tensor_parallel} needs a multiple of "
                f"{self.tensor_parallel} processes, and there {'are' if processes > 1 else 'is'} "
                f"{processes}. Give --processes {self.tensor_parallel}, or start so many with "
                "torchrun."
            )
        return processes // self.tensor_parallel
