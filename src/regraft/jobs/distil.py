"""`regraft distil`: train a small student on what a large teacher does."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError
from regraft.core.results import Results
from regraft.core.runs import Run, run_folder, unfinished_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import Input, StrPath
from regraft.data.sources import Data
from regraft.distilling.plan import Plan
from regraft.jobs import runs
from regraft.jobs.arguments import parse_duration
from regraft.jobs.checks import check_shared, check_whole_numbers
from regraft.jobs.distil_data import Material, find_teacher, gather
from regraft.jobs.label_matching import LabelMap
from regraft.jobs.limits import gate_for, limits_in, with_limits
from regraft.jobs.load import load_scorer
from regraft.jobs.processes import across_processes
from regraft.probing import plan as probing
from regraft.tasks.limiting import LOWEST_LIMIT
from regraft.tasks.reading import ReadingOptions
from regraft.tasks.seen import seen_by
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.targets import labels_in

if TYPE_CHECKING:
    from regraft.core.cache import Cache
    from regraft.distilling.teachers import Teacher
    from regraft.encoders.loading import Loading
    from regraft.probing.fitting import Problem

_LEAST = dict.fromkeys(("layers", "width", "heads", "steps", "batch_size"), 1)
_LEAST |= {"augment": 0, "general_steps": 0, "patience": 0, "limit": LOWEST_LIMIT}


@across_processes
def distil(
    teacher: StrPath,
    *,
    data: Data | Sequence[Data] | None = None,
    unlabelled: Data | Sequence[Data] | None = None,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    limit: int | None = None,
    label_map: LabelMap | None = None,
    method: str = "outputs",
    student: StrPath | None = None,
    layers: int | None = None,
    width: int | None = None,
    heads: int | None = None,
    temperature: float | None = None,
    label_weight: float | None = None,
    augment: int | None = None,
    swaps: StrPath | None = None,
    general_steps: int | None = None,
    epochs: float | None = None,
    steps: int | None = None,
    budget: str | float | None = None,
    batch_size: int | None = None,
    rate: float | None = None,
    schedule: str | None = None,
    patience: int | None = None,
    precision: str = "auto",
    tensorboard: bool = False,
    processes: int | None = None,
    shard: bool = False,
    tensor_parallel: int = 1,
    accumulate: int = 1,
    checkpoint_activations: bool = False,
    compile: bool = False,
    compare: bool = True,
    out: StrPath | None = None,
    max_latency: str | float | None = None,
    max_size: str | float | None = None,
    tolerance: float = 1.0,
    examples: bool = True,
    seed: int = 0,
    device: str | None = None,
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Run:
    """Train a student, and set it beside its teacher and two cheaper ways to a small model.

    `teacher` is a run or a model of `probe` or `tune`, a Hugging Face classifier or tagger, or any
    encoder. Every other argument is the flag of that name in `regraft distil --help`.
    """
    given, clock = dict(locals()), Stopwatch("load", "teacher", "train", "timing")
    plan, parallelism, limits = _plan(given), runs.parallelism(given), limits_in(given)
    with progress.showing(not quiet):
        material = gather(find_teacher(teacher, allow_pickle=allow_pickle), given)
        name = f"{material.name}-student"
        run_folder(out, name)
        # Imported only now, so that a mistake in the call or the file is answered at once.
        with clock("load"), progress.step("starting"):
            from regraft.core.cache import Cache
            from regraft.distilling.school import School
            from regraft.distilling.serving import servable_depth
            from regraft.distilling.students import find_student
            from regraft.distilling.write_up import write_up
            from regraft.encoders.devices import choose_device, choose_precision
            from regraft.encoders.loading import Loading
            from regraft.parallel.splits import check_split
            from regraft.probing.lineup import Lineup
            from regraft.probing.write_up import Call
            from regraft.training.loop import Options
            from regraft.tuning.workshop import Workshop

        loading = Loading(device=choose_device(device), seed=seed)
        dtype = choose_precision(precision, loading.device)
        with Cache() as cache, Workshop(unfinished_folder(out, name)) as workshop:
            with clock("load"), progress.step("loading the teacher and the student"):
                teaching = _teacher(material, loading, cache)
                texts = material.task.train.inputs if material.task else material.texts["train"]
                learning = find_student(teaching, plan, loading, texts)
            check_split(learning.sample, tensor_parallel)
            with clock("teacher"):
                problem, left = _problem(material, teaching, seed)
            description = _announce(material, problem, len(left))
            gate = gate_for(limits)
            with clock("limits") if limits else nullcontext():
                depth = servable_depth(learning, teaching, problem, plan, gate, workshop)
            if depth < learning.sample.traits.depth:
                learning = find_student(teaching, replace(plan, layers=depth), loading, texts)
            with Lineup([problem], _ranking(given), clock, gate) as lineup:
                school = School(
                    teacher=teaching,
                    student=learning,
                    lineup=lineup,
                    unlabelled=left,
                    labelled=material.task is not None,
                    predictions=_predictions(material),
                    plan=plan,
                    options=Options(
                        seed=seed, precision=dtype, tensorboard=tensorboard, parallelism=parallelism
                    ),
                    workshop=workshop,
                )
                if warning := _flattery(material, problem):
                    school.comparison.warn(warning)
                school.run()
                call = Call(command="distil", invocation=_invocation(given), options={})

                def write(draft: Path) -> Results:
                    results = with_limits(write_up(draft, school, call, description), draft, lineup)
                    school.keep_logs(draft)
                    return results

                return Run(*runs.write_run(out, name, write))


def _plan(given: Mapping[str, Any]) -> Plan:
    check_shared(given)
    check_whole_numbers(given, _LEAST)
    if given["method"] == "tinybert" and given["tensor_parallel"] != 1:
        raise InputError(
            "--method tinybert matches every head's attention, and --tensor-parallel leaves a "
            "process only some. Use --shard."
        )
    asked = {each.name: given[each.name] for each in fields(Plan) if each.name in given}
    asked |= {name: os.fspath(asked[name]) for name in ("student", "swaps") if asked[name]}
    asked["budget"] = None if given["budget"] is None else parse_duration(given["budget"])
    return Plan(**asked)


def _ranking(given: Mapping[str, Any]) -> probing.Plan:
    return probing.Plan(
        encoders=[os.fspath(given["teacher"])],
        layers=(),
        poolings=(),
        pairing=None,
        prefix=None,
        window=None,
        precision="float32",
        refit=False,
        with_text=given["examples"],
        **{name: given[name] for name in ("device", "allow_pickle", "tolerance", "seed")},
    )


def _teacher(material: Material, loading: "Loading", cache: "Cache") -> "Teacher":
    from regraft.distilling.teachers import Labeller, Vectors

    found, task = material.teacher, material.task
    if manifest := found.head:
        scorer = partial(load_scorer, found.folder, manifest)
        return Labeller(found.source, loading, manifest, found.folder, scorer, cache)
    return Vectors(found.source, loading, cache, pairs=not (task and task.documents))


def _problem(material: Material, teacher: "Teacher", seed: int) -> tuple["Problem", list[Input]]:
    """With the unlabelled text that is left to learn from."""
    from regraft.distilling.lessons import agreement_task
    from regraft.probing.fitting import Problem

    task, left = material.task, material.texts["train"]
    if task is None:
        task, left = agreement_task(teacher, material.name, material.texts, seed)
    known = None
    if (head := material.teacher.head) and head.labels:
        theirs = dict.fromkeys(head.labels)
        known = [*theirs, *sorted(labels_in(task.kind, task.train.targets) - set(theirs))]
        if lacking := known[len(theirs) :]:
            note = f"the teacher cannot give {', '.join(lacking[:5])}, so only labels teach those."
            task = replace(task, warnings=(*task.warnings, note))
    corpus = Corpus(task, known)
    return Problem(corpus, material.splits or make_splits(corpus, seed)), left


def _announce(material: Material, problem: "Problem", left: int) -> list[str]:
    if material.task:
        return runs.announce(problem.task, problem.splits)
    sizes = {split: size * len(problem.task.text) for split, size in problem.splits.sizes().items()}
    if material.teacher.head:
        sizes = problem.splits.sizes()
    line = (
        f"{material.name}: no labels; {sizes['train'] + left:,} texts to learn from, "
        f"{sizes['dev']:,} to choose (dev), {sizes['test']:,} to test"
    )
    progress.say(line)
    return [line]


def _predictions(material: Material) -> Path | None:
    run = material.teacher.run
    return run.folder / run.saved.predictions if run and material.splits else None


def _flattery(material: Material, problem: "Problem") -> str | None:
    run, task = material.teacher.run, problem.task
    if material.splits and not (task.documents and run and run.saved.training):
        return None
    judged = [problem.corpus.inputs[index] for index in problem.splits.judged]
    if not (seen := int(seen_by(run, judged, word_level=task.word_level).sum())):
        return None
    return (
        f"the teacher was fitted or chosen on {seen:,} of the {len(judged):,} examples that score "
        "it, which flatters it. Give new examples with --test."
    )


def _invocation(given: Mapping[str, Any]) -> str:
    label_map = given["label_map"]
    if isinstance(label_map, Mapping):
        label_map = [f"{ours}={theirs}" for ours, theirs in label_map.items()]
    return runs.invocation(distil, {**given, "label_map": label_map}, first="teacher")
