"""How deep a student can be under `--max-latency` and `--max-size`."""

from functools import cache

import torch

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.distilling.entrants import design_for
from regraft.distilling.plan import TINYBERT, Plan
from regraft.distilling.students import Student
from regraft.distilling.teachers import Teacher, Vectors
from regraft.encoders.loading import Loading
from regraft.models.matcher import Matching
from regraft.models.model import Model
from regraft.probing.fitting import Problem
from regraft.probing.limits import Gate
from regraft.tuning.workshop import Workshop


def servable_depth(
    student: Student, teacher: Teacher, problem: Problem, plan: Plan, gate: Gate, workshop: Workshop
) -> int:
    """Its own, or less. A depth that `--layers` gave is refused, and never changed."""
    name, top, limits = student.source.name, student.sample.traits.depth, gate.limits
    if not limits:
        return top
    whole = cache(lambda: student.start().cpu())

    def model_at(depth: int) -> Model:
        encoder = whole().cut(depth)
        if not isinstance(teacher, Vectors):
            return Model(encoder, design_for(problem, encoder))
        loading = Loading(device=torch.device("cpu"))
        matching = Matching(student.source, loading, None, pairs=problem.task.paired)
        return matching.matcher(encoder, encoder.traits.width, top=False)

    reach, least = gate.reach(name, top, problem, model_at), min(1, top)
    if (deepest := reach.deepest) is None or deepest < least:
        narrower = "" if plan.method == TINYBERT and not plan.student else "--method tinybert and "
        raise InputError(
            f"no student made of {name} meets {limits}. The cheapest, cut at layer {least}, takes "
            f"{limits.cost(reach.layers[least])}. Allow that much, name a smaller --student, or "
            f"build a narrow one with {narrower}--width."
        )
    if plan.layers and deepest < top:
        raise InputError(
            f"a student of {top} layers misses {limits}: it would take "
            f"{limits.cost(reach.layers[top])}. Give --layers {deepest}, or leave --layers out."
        )
    # A run that resumes keeps its student, however the timings fall.
    identity = (problem.fingerprint, *student.identity, limits)
    depth = workshop.once("cut", *identity, count=lambda: deepest)
    if depth < top:
        progress.say(f"The student is cut to layer {depth}, for {limits}.")
    return depth
