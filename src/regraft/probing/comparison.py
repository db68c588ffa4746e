"""A whole probe run: every candidate fitted and ranked, and the pick written out."""

import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Self

import torch

from regraft.core import progress
from regraft.core.cache import Cache
from regraft.core.errors import InputError, reason
from regraft.core.results import EncoderRecord, Failure, Handover, Results, Row, TaskRecord
from regraft.core.runs import MODEL
from regraft.core.timing import Stopwatch
from regraft.core.version import __version__
from regraft.encoders.devices import choose_device, choose_dtype
from regraft.encoders.loading import Loading
from regraft.encoders.sources import encoders_in, locate
from regraft.models.model import Model
from regraft.probing.baselines import fit_baselines
from regraft.probing.candidates import Candidate, manifest_of, settle_close_calls
from regraft.probing.fitting import Problem
from regraft.probing.plan import Plan
from regraft.probing.predictions import write_predictions
from regraft.probing.ranking import rank
from regraft.probing.scan import Scanner
from regraft.probing.shortlist import default_encoders, tokenizer_warnings
from regraft.runtime.manifest import Score
from regraft.tasks.breakdown import Judged
from regraft.tasks.splits import FEWEST_GROUPS

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy")


class Comparison:
    """Holds its features in the cache while it is open."""

    def __init__(self, problem: Problem, plan: Plan, clock: Stopwatch) -> None:
        self._problem, self._plan, self._clock = problem, plan, clock
        self._loading = Loading(
            device=choose_device(plan.device),
            dtype=choose_dtype(plan.dtype),
            prefix=plan.prefix,
            window=plan.window,
        )
        given = dict.fromkeys(each for name in plan.encoders for each in encoders_in(name))
        self.names = list(given) or default_encoders(
            problem.corpus.inputs, word_level=problem.task.word_level
        )
        self._cache = Cache()
        self._scanner = Scanner(problem, plan, self._loading, self._cache, clock)
        self._candidates: list[Candidate] = []
        self._encoders: list[EncoderRecord] = []
        self._failures: list[Failure] = []
        self._warnings: list[str] = []

    def __enter__(self) -> Self:
        self._cache.__enter__()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is None:
            self._scanner.forget_fits()
        self._cache.__exit__()
        with suppress(OSError):  # A single layer may have been let past the limit.
            self._cache.make_room(0)

    def run(self) -> None:
        sources = []  # All are found first, so that a mistyped name shows at once.
        for name in self.names:
            with self._surviving(name), self._clock("load"), progress.step(f"{name}: finding"):
                sources.append(locate(name, allow_pickle=self._plan.allow_pickle))
        for source in sources:
            with self._surviving(source.name):
                record, candidates = self._scanner.scan(source)
                self._encoders.append(record)
                self._candidates += candidates
        if not self._encoders:
            reasons = "".join(f"\n  {each.encoder}: {each.reason}" for each in self._failures)
            raise InputError(f"no encoder could be used.{reasons}")
        self._warnings = tokenizer_warnings(self._encoders, self._problem.corpus.inputs)
        splits = self._problem.splits
        if any(map(self._problem.corpus.too_few_groups, (splits.dev, splits.judged))):
            self._warnings.append(
                f"a held-out split has under {FEWEST_GROUPS} groups, too few to resample, so its "
                "intervals and ties leave out how much groups differ."
            )
        for warning in self._warnings:
            progress.warn(warning)
        with self._clock("fit"):
            self._candidates += fit_baselines(self._problem)

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        """Whatever one encoder does, the others go on."""
        try:
            yield
        except Exception as error:
            logging.getLogger("regraft").debug("%s failed", name, exc_info=True)
            self._failures.append(Failure(encoder=name, reason=reason(error)))
            if len(self.names) > 1:
                progress.warn(f"{name} is left out: {reason(error)}")

    def write(self, folder: Path, description: list[str], invocation: str) -> Results:
        """Rank the candidates, and put the model and the predictions in `folder`."""
        problem, plan = self._problem, self._plan
        task, splits = problem.task, problem.splits
        ranked = partial(rank, problem, self._candidates, tolerance=plan.tolerance, seed=plan.seed)
        rows, picks = ranked()
        index = picks.lean if plan.pick == "lean" else picks.best
        fit = self._candidates[index].fit
        anew = plan.refit and len(splits.train) < len(problem.corpus.inputs)
        model = self._candidates[index].build(anew)
        if isinstance(model, Model) and not anew and settle_close_calls(problem, fit, model):
            rows, picks = ranked()
        handover = self._handover(index, rows[index], anew)
        score = Score(value=rows[index].test, interval=rows[index].interval, note=handover.note)
        manifest = manifest_of(problem, model, fit.settings, refit=anew)
        model.save(folder / MODEL, manifest.model_copy(update={"score": score}))
        write_predictions(folder, problem, self._candidates, rows, with_text=plan.with_text)
        answers = fit.tests[0] if fit.tests else fit.dev
        judged = Judged(problem.corpus, splits.judged, answers.values, answers.confidence)
        record = TaskRecord(
            name=task.name,
            kind=task.kind,
            metric=task.metric,
            warnings=[*task.warnings, *self._warnings],
            text=list(task.text),
            label=list(task.label),
            positive=task.positive,
            description=description,
            scheme=splits.scheme,
            folds=len(splits.folds),
            sizes=splits.sizes(),
            tolerance=plan.tolerance,
            model=handover,
            chance=judged.chance(plan.seed),
            breakdown=judged.breakdown(
                splits.judged_name, seed=plan.seed, with_text=plan.with_text
            ),
            overlap=judged.overlap(splits.seen),
        )
        libraries = {name: version(name) for name in _LIBRARIES}
        return Results(
            command="probe",
            invocation=invocation,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=plan.seed,
            versions={"regraft": __version__, "python": platform.python_version(), **libraries},
            device=str(self._loading.device),
            threads=torch.get_num_threads(),
            tasks=[record],
            encoders=self._encoders,
            failures=self._failures,
            rows=rows,
            picks={task.name: picks},
            seconds=self._clock.seconds(),
        )

    def _handover(self, index: int, row: Row, anew: bool) -> Handover:
        splits, everything = self._problem.splits, len(self._problem.corpus.inputs)
        fitted_on = everything if anew else len(splits.train)
        if splits.scheme == "cross-validation":
            whose = f"Its score belongs to the {len(splits.folds)} cross-validation fits"
        elif anew:
            whose = f"Its score belongs to the earlier fit on {len(splits.train):,}"
        else:
            whose = "Its score is its own"
        scored = f"on {len(splits.judged):,} {splits.judged_name} examples"
        correction = ", corrected for its being the best of many" if row.corrected else ""
        share = "all " if fitted_on == everything else ""
        note = f"Fitted on {share}{fitted_on:,} examples. {whose}, {scored}{correction}."
        return Handover(
            pick=self._plan.pick,
            row=index,
            fitted_on=fitted_on,
            refit=fitted_on == everything,
            note=note,
        )
