"""A dry run: the real recipe, model and objectives, with no numbers in the model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from regraft.core import progress
from regraft.core.errors import InputError, reason
from regraft.core.parallelism import Parallelism
from regraft.corpus.pairs import Pairs
from regraft.corpus.running import RunningText
from regraft.encoders.architectures import TABLE
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import Source
from regraft.models.language import LanguageModel, upbringing_of
from regraft.parallel.blocks import economise, merge_twins
from regraft.parallel.splits import check_split
from regraft.planning import samples
from regraft.planning.calibration import hardware_for
from regraft.planning.dividing import Imagined, Part, bytes_of
from regraft.planning.hardware import MOST_KERNELS, Hardware
from regraft.planning.hollow import CPU, Hollow
from regraft.planning.rehearsal import PassLayout, Rehearsal, Traced
from regraft.planning.result import Estimate, Memory
from regraft.planning.tracing import Trace
from regraft.pretraining.course import Course
from regraft.pretraining.plan import Plan
from regraft.pretraining.pupils import continuing, new_model
from regraft.training.loop import Options
from regraft.training.stepping import MOMENTS, positions_at_once

_ENDLESS = 2**40  # Examples, where the text is made up.


@dataclass(frozen=True, kw_only=True)
class Request:
    plan: Plan
    start: Source | None
    text: RunningText | None
    pairs: Pairs | None
    device: str | None
    precision: str
    processes: int
    parallelism: Parallelism
    budget: float | None


def estimate(request: Request) -> Estimate:
    mesh, hollow = Imagined(request.processes, request.parallelism), Hollow()
    with torch.random.fork_rng([]), _plainly(request.plan), progress.step("tracing the model"):
        library = _needs_transformers(request)
        hardware = hardware_for(request.device, request.precision, request.processes, library)
        course, building = _course(request, hollow)
        return _Estimator(request, course, building, hollow, mesh, hardware).estimate()


def _needs_transformers(request: Request) -> bool:
    if architecture := request.plan.architecture:
        return isinstance(architecture.maker, str) and architecture.maker != TABLE
    return request.start is not None and request.start.kind == "transformers"


@contextmanager
def _plainly(plan: Plan) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise InputError(
            f"{plan.title} cannot be estimated, as it does not run without real weights: "
            f"{reason(error)} Time a short run in its place, with --steps 20."
        ) from error


def _course(request: Request, hollow: Hollow) -> tuple[Course, Trace]:
    """With the trace of building its model."""
    plan, start, text, pairs = request.plan, request.start, request.text, request.pairs
    for warning in plan.warnings:
        progress.warn(warning)
    if text is None:
        with progress.showing(False):
            plan, text, pairs = _with_made_up_text(plan, start)
            text.characters()  # It is read now, and not aloud.
    plan = (plan.fitted_to_pairs(pairs.kind) if pairs else plan).fitted_to(
        parallel=text.is_parallel
    )
    model, plan = _model(plan, start, text, hollow, building := Trace())
    check_split(model, request.parallelism.tensor_parallel)
    most = samples.SAMPLED_CHARACTERS if request.text and not pairs else math.inf
    texts, share = samples.sample_of(text, model.lexicon, most)
    with hollow.watched(building):
        course = Course(plan, model, {"train": texts}, Options(), pairs)
    hollow.empty_out(model)
    if request.text is None or share < 1:
        lengths = np.sort(course.objective.shapes.prod(1))
        whole = lengths[1:] if lengths[1:].any() else lengths  # The sample's last is cut short.
        examples = round(len(lengths) / share) if request.text else _ENDLESS
        course.fit_to(examples, float(whole.mean()))
    return course, building


def _with_made_up_text(plan: Plan, start: Source | None) -> tuple[Plan, RunningText, Pairs | None]:
    if start:
        distinct = plan.recipe.vocabulary * 8 if start.kind == "elmo" else 0
        return plan, *samples.made_up(plan, distinct, upbringing_of(start).languages)
    if plan.recipe.tokenizer != "spelled":  # Any kind gives the same model, and this is quickest.
        plan = plan.changed(tokenizer="words")
    return plan, *samples.made_up(plan, plan.recipe.vocabulary, ())


def _model(
    plan: Plan, start: Source | None, text: RunningText, hollow: Hollow, building: Trace
) -> tuple[LanguageModel, Plan]:
    if start is None:
        with hollow.watched(building):
            return new_model(plan, text, CPU), plan
    twin = replace(start, variants=(*start.variants, "untrained"))
    with hollow.watched(building):
        encoder = load_encoder(twin, Loading(device=CPU))
    _ = encoder.traits  # They are found by trial, which needs numbers.
    with hollow.watched(building):
        return continuing(plan, encoder, twin, text)


class _Estimator:
    def __init__(
        self,
        request: Request,
        course: Course,
        building: Trace,
        hollow: Hollow,
        mesh: Imagined,
        hardware: Hardware,
    ) -> None:
        self._request, self._course, self._building = request, course, building
        self._mesh, self._hardware, self._whole = mesh, hardware, bytes_of(course.model)
        asked = replace(request.parallelism, compile=False)
        self._rehearsal = Rehearsal(
            hollow, course.model, course.stages()[-1], mesh, asked, hardware
        )
        self._evaluation = self._rehearsal.evaluation()
        merge_twins(course.model)
        economise(course.model, asked)

    def estimate(self) -> Estimate:
        request, course, mesh, rehearsal = self._request, self._course, self._mesh, self._rehearsal
        parameters = sum(each.numel() for each in course.model.parameters())
        positions = positions_at_once(self._hardware.kind)
        layout = rehearsal.layout(positions)
        unsplit = [rehearsal.training(each) for each in layout.typical]
        operations = mesh.replicas * _in_a_step(
            layout, unsplit, [t.trace.operations for t in unsplit]
        )
        if mesh.ways > 1:
            rehearsal.split()
        part = Part.of(course.model, mesh)
        while self._would_halve(memory := self._memory(part, layout), layout):
            positions //= 2
            layout = rehearsal.layout(positions)
        working, messages = self._seconds(part, layout)
        steps = self._steps(working + messages)
        return Estimate(
            name=Path(request.start.base).name if request.start else request.plan.title,
            parameters=parameters,
            device=self._hardware.title,
            precision=str(self._hardware.precision).removeprefix("torch."),
            processes=request.processes,
            replicas=mesh.replicas,
            batch_size=course.batch_size,
            positions_per_step=round(course.positions_in_step),
            passes=layout.passes,
            steps=steps,
            memory=memory,
            operations_per_step=operations,
            seconds_per_step=working + messages,
            communication=messages,
            seconds=steps and steps * (working + messages) + self._seconds_evaluating(steps),
            assumptions=tuple(self._assumptions()),
        )

    def _would_halve(self, memory: Memory, layout: PassLayout) -> bool:
        """Training takes smaller passes when it runs out of memory, if it is free to."""
        helps = 0 < memory.step - (memory.available or math.inf) < memory.activations
        return helps and self._rehearsal.may_split and len(layout.largest) > 1

    def _memory(self, part: Part, layout: PassLayout) -> Memory:
        trace, hardware = self._rehearsal.training(layout.largest).trace, self._hardware
        shards, on_cpu = self._mesh.shards, hardware.kind == "cpu"
        weights, gradients = part.size // shards, trace.gradients // shards
        optimizer, best = len(MOMENTS) * gradients, gradients
        # In a step's only pass, gradients arrive as the activations go.
        height = trace.peak() if layout.most_passes > 1 else trace.peak(1 / shards) - gradients
        activations = max(0, height) + part.gathered
        program = hardware.program
        if hardware.per_kernel:
            kernels = self._rehearsal.distinct_products(layout, self._course.steps)
            program += round(hardware.per_kernel * min(kernels, MOST_KERNELS))
        in_a_step = weights + gradients + optimizer + activations + best * on_cpu
        allocator = round(hardware.slack(trace) * in_a_step)
        # A divided model is gathered once its gradients have gone. A new best joins the old one.
        held = weights + optimizer + (self._whole if weights < self._whole else gradients)
        evaluation = held + self._evaluation.trace.peak() + best * on_cpu
        on_host = max(self._building.peak(), held * on_cpu + 2 * best)
        return Memory(
            weights=weights,
            gradients=gradients,
            optimizer=optimizer,
            activations=activations,
            best=best * on_cpu,
            allocator=allocator,
            program=program,
            evaluation=program + allocator + max(evaluation, on_host * on_cpu),
            host=0 if on_cpu else on_host,
            available=hardware.memory,
        )

    def _seconds(self, part: Part, layout: PassLayout) -> tuple[float, float]:
        """Of a step: for its work, and for its messages."""
        hardware = self._hardware
        passes = [self._rehearsal.training(each) for each in layout.typical]
        gradients = max(each.trace.gradients for each in passes)
        adding, moving = map(
            hardware.seconds, self._rehearsal.upkeep(gradients // part.mesh.shards)
        )
        working = _in_a_step(layout, passes, [self._seconds_of(each) for each in passes])
        messages = np.mean([part.seconds_within_pass(each.trace, hardware) for each in passes])
        working += hardware.per_new_byte * gradients
        if hardware.per_kernel:
            steps = self._course.steps
            kernels = self._rehearsal.distinct_products(layout, steps)
            working += hardware.to_make_a_kernel * kernels / steps
        return (
            working + (layout.passes - 1) * adding + moving,
            layout.passes * float(messages) + part.seconds_after_passes(gradients, hardware),
        )

    def _seconds_of(self, traced: Traced) -> float:
        return self._hardware.seconds(traced.trace) + traced.laying_out

    def _steps(self, each: float) -> int | None:
        request, course = self._request, self._course
        known = course.steps if request.text or course.recipe.steps else None
        if request.budget is None:
            return known
        fitting = course.steps_within(request.budget, each)
        return min(fitting, known) if known and request.plan.has_length else fitting

    def _seconds_evaluating(self, steps: int) -> float:
        passes = self._course.scored(steps) / self._evaluation.positions / self._request.processes
        return passes * self._seconds_of(self._evaluation)

    def _assumptions(self) -> Iterator[str]:
        request = self._request
        yield from self._hardware.assumptions
        if request.processes > 1:
            yield self._hardware.about_links
        if request.text is None:
            filling = "" if request.start else "fills the vocabulary, and "
            yield f"With no --data, the text {filling}has sentences of {samples.SENTENCE} pieces."
        if request.parallelism.compile:
            yield "--compile changes nothing."


def _in_a_step(layout: PassLayout, passes: list[Traced], amounts: list[float]) -> float:
    """Each typical pass stands for an equal share of a step's positions."""
    rates = [amount / each.positions for amount, each in zip(amounts, passes, strict=True)]
    return layout.positions * float(np.mean(rates))
