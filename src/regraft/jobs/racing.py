"""Whether a call of `probe` races its candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from regraft.core.errors import InputError, require_choice
from regraft.core.race import ESTIMATORS
from regraft.core.types import MATCHING_KINDS
from regraft.encoders.sources import encoders_in
from regraft.jobs.arguments import parse_duration
from regraft.jobs.workload import Prepared, Workload
from regraft.probing.plan import MIX, Plan

LARGE_EXAMPLES, LARGE_TARGETS = 3000, 30_000
"""In the training split. With either, a file is large."""


def with_race(
    plan: Plan, workload: Workload, prepared: Sequence[Prepared], given: Mapping[str, Any]
) -> Plan:
    race, estimator = given["race"], given["estimator"]
    require_choice("--estimator", estimator, ESTIMATORS)
    budget = None if given["budget"] is None else parse_duration(given["budget"])
    plan, estimating = replace(plan, estimator=estimator, budget=budget), estimator != "probe"
    if estimating and race:
        raise InputError(f"--estimator {estimator} replaces the race. Leave out --race.")
    if budget and race is False and not estimating:
        raise InputError("--budget needs the race, to choose what to finish. Leave out --no-race.")
    obstacle = _obstacle(plan, workload)
    if asking := "--estimator" * estimating or "--budget" * bool(budget) or "--race" * bool(race):
        if obstacle:
            raise InputError(f"{asking} does not go with {obstacle}. Leave it out.")
        return replace(plan, race=True)
    several = len({each for name in plan.encoders for each in encoders_in(name)}) != 1
    return replace(plan, race=race is None and not obstacle and several and _large(prepared[0]))


def _obstacle(plan: Plan, workload: Workload) -> str | None:
    kind, every_layer = workload.suite.tasks[0].kind, "which is measured on every layer"
    obstacles = {
        "a suite, whose curves need every layer": workload.is_suite,
        f"{kind}, for which nothing is fitted": kind in MATCHING_KINDS,
        "--probe, as only linear probes are screened": list(plan.probes) != ["linear"],
        "--layers mix, which reads every layer": MIX in plan.layers,
        "--sample, which compares the layers in its own way": plan.sample
        and plan.estimator == "probe",
        f"--control, {every_layer}": plan.control,
        f"--code-length, {every_layer}": plan.code_length,
        f"--perplexity, {every_layer}": plan.perplexity,
    }
    return next((obstacle for obstacle, present in obstacles.items() if present), None)


def _large(prepared: Prepared) -> bool:
    train, has_test = prepared.splits.train, bool(prepared.splits.tests)
    targets = prepared.corpus.gold.lengths[train].sum()
    return has_test and bool(len(train) >= LARGE_EXAMPLES or targets >= LARGE_TARGETS)
