"""The places at which an encoder's vectors are taken for a task."""

from collections.abc import Sequence
from itertools import product, starmap
from typing import Literal, NamedTuple

from regraft.encoders.sentence_files import stated_poolings
from regraft.probing.plan import Plan
from regraft.probing.supply import Supply
from regraft.tasks.task import Task
from regraft.text.batches import Pooling
from regraft.text.layouts import Layout

Number = int | Literal["mix"]


class Tap(NamedTuple):
    layout: Layout
    pooling: Pooling
    number: Number


def taps_of(supply: Supply, plan: Plan, task: Task, numbers: Sequence[Number]) -> list[Tap]:
    poolings = poolings_of(supply, plan, task, numbers)
    return list(starmap(Tap, product(plan.layouts_for(task), poolings, numbers)))


def poolings_of(
    supply: Supply, plan: Plan, task: Task, numbers: Sequence[Number]
) -> Sequence[Pooling]:
    if plan.poolings:
        return plan.poolings
    if task.word_level or task.kind == "answer" or task.marks:
        # A causal model has seen the whole word only at its last piece.
        return ["last" if supply.traits.context == "causal" else "mean"]
    own = stated_poolings(supply.source)
    # Only at the top has a single position been trained to hold the whole text.
    if set(own) <= {"first", "last"} and list(numbers) != [supply.traits.depth]:
        return [*own, "mean"]
    return own
