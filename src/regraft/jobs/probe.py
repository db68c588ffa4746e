"""`regraft probe`: rank encoders and their layers, and hand over the winner."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Unpack

from regraft.core import progress
from regraft.core.errors import InputError, require_choice
from regraft.core.files import atomic_folder
from regraft.core.records import write_record
from regraft.core.runs import REPORT, RESULTS, Run, run_folder
from regraft.core.timing import Stopwatch
from regraft.core.types import StrPath
from regraft.data.sources import Data
from regraft.jobs.arguments import command_line, parse_layers, several
from regraft.probing.plan import Plan
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading, ReadingOptions
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.summary import summarise
from regraft.tasks.task import Task
from regraft.text.batches import POOLINGS
from regraft.text.tokenizer import Layout


def probe(
    data: Data,
    *,
    encoder: StrPath | Sequence[StrPath] | None = None,
    dev: Data | None = None,
    test: Data | Sequence[Data] | None = (),
    out: StrPath | None = None,
    layers: str | int | Iterable[str | int] | None = None,
    pooling: str | Sequence[str] | None = None,
    pairing: str | None = None,
    prefix: str | None = None,
    window: int | None = None,
    tolerance: float = 1.0,
    pick: str = "best",
    refit: bool = False,
    examples: bool = True,
    seed: int = 0,
    device: str | None = None,
    dtype: str = "float32",
    allow_pickle: bool = False,
    quiet: bool = False,
    **reading: Unpack[ReadingOptions],
) -> Run:
    """Fit a linear probe on every layer of each encoder; write a report and the best model.

    `data` is a path or a table in memory. Every other argument is the flag of that name in
    `regraft probe --help`.
    """
    arguments = dict(locals())
    clock = Stopwatch("load", "extract", "fit")
    _check(tolerance=tolerance, pick=pick, seed=seed, window=window)
    with progress.showing(not quiet):
        task = load_task(data, dev=dev, test=test, reading=Reading.of(**reading))
        plan = Plan(
            encoders=several(map(str, several(encoder))),
            layers=parse_layers(layers),
            poolings=_poolings(task, several(pooling)),
            layouts=_layouts(task, pairing),
            prefix=prefix,
            window=window,
            device=device,
            dtype=dtype,
            allow_pickle=allow_pickle,
            tolerance=tolerance,
            seed=seed,
            pick="lean" if pick == "lean" else "best",
            refit=refit,
            with_text=examples,
        )
        folder = run_folder(out, task.name)
        corpus = Corpus(task)
        splits = make_splits(corpus, seed)
        description = [*summarise(task).describe(), splits.describe()]
        for line in description:
            progress.say(line)
        for warning in task.warnings:
            progress.warn(warning)

        # Imported only now, so that a mistake in the call or the file is answered at once.
        with clock("load"), progress.step("starting"):
            from regraft.probing.comparison import Comparison
            from regraft.probing.fitting import Problem
            from regraft.reporting.page import write_report

        with Comparison(Problem(corpus, splits), plan, clock) as comparison:
            comparison.run()
            invocation = _invocation(arguments | {"encoder": comparison.names})
            if out is None:  # Another run may have taken the name meanwhile.
                folder = run_folder(None, task.name)
            with atomic_folder(folder) as draft, progress.step("writing the model and the report"):
                results = comparison.write(draft, description, invocation)
                write_record(draft / RESULTS, results)
                write_report(draft / REPORT, [results])
    return Run(folder, results)


def _check(*, tolerance: float, pick: str, seed: int, window: int | None) -> None:
    require_choice("--pick", pick, ("best", "lean"))
    if not (math.isfinite(tolerance) and tolerance >= 0):
        raise InputError(f"--tolerance is in points, 0 or more, not {tolerance}.")
    if seed < 0:
        raise InputError(f"--seed is 0 or more, not {seed}.")
    if window is not None and window < 8:
        raise InputError(f"--window is at least 8 pieces, not {window}.")


def _poolings(task: Task, wanted: list[Any]) -> list[Any]:
    known = [pooling for pooling in POOLINGS if pooling != "max" or not task.word_level]
    for pooling in wanted:
        require_choice("--pooling", pooling, known)
    return wanted


def _layouts(task: Task, pairing: Any) -> list[Layout]:
    if pairing is None:
        return ["joined", "apart"] if task.paired else ["words" if task.word_level else "text"]
    require_choice("--pairing", pairing, ("joined", "apart"))
    if not task.paired:
        raise InputError("--pairing is for pairs of texts. Give --text twice to read a pair.")
    return [pairing]


def _invocation(arguments: dict[str, Any]) -> str:
    defaults = probe.__kwdefaults__ or {}
    changed = {
        name: arguments[name]
        for name, default in defaults.items()
        if name not in ("out", "quiet")
        and not (isinstance(arguments[name], str | int | float) and arguments[name] == default)
    }
    options = arguments["reading"] | changed | {"seed": arguments["seed"]}
    return command_line("probe", arguments["data"], options)
