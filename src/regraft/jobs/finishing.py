"""The fitted tasks of a `probe` or a `tune` run, written out with what their suite adds."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regraft.core.results import Results
from regraft.core.runs import MODELS, PREDICTIONS, folder_names
from regraft.core.scoreboard import Submission
from regraft.core.types import MATCHING_KINDS
from regraft.jobs import runs, submission
from regraft.jobs.limits import with_limits
from regraft.jobs.workload import Prepared, Workload
from regraft.models.model import Model
from regraft.probing.candidates import manifest_of
from regraft.probing.lineup import Lineup
from regraft.probing.scoreboard import scoreboard_of
from regraft.probing.write_up import Call, Choice, Part, write_up
from regraft.runtime.predictor import Predictor


@dataclass(frozen=True, kw_only=True)
class Finished:
    job: Callable[..., object]
    given: Mapping[str, Any]
    options: dict[str, Any]
    workload: Workload
    prepared: Sequence[Prepared]
    lineup: Lineup
    choices: Sequence[Choice]

    def write(self, folder: Path) -> Results:
        suite, lineup = self.workload.suite, self.lineup
        call = Call(
            command=self.job.__name__,
            invocation=runs.invocation(self.job, self.given),
            options=self.options,
            suite=suite.name if self.workload.is_suite else None,
            skipped=suite.skipped,
        )
        results = with_limits(write_up(folder, lineup, call, list(self._parts())), folder, lineup)
        if not self.workload.is_suite:
            return results
        tuned = any(choice.verdict for choice in self.choices)
        matched = any(task.kind in MATCHING_KINDS for task in suite.tasks)
        scored = tuned or matched or any(suite.listed.values())
        added = {
            "tasks": [
                task.model_copy(update={"partial": list(suite.terms[task.name].partial)})
                for task in results.tasks
            ],
            "partial": self.workload.shortfalls(),
            "scoreboard": scoreboard_of(suite, lineup.comparisons, results.seed)
            if scored
            else None,
            "submission": self._submit(folder, results) if self.workload.hidden else None,
        }
        return results.model_copy(update=added | {"seconds": lineup.clock.seconds()})

    def _parts(self) -> Iterator[Part]:
        """In a suite, each task's files go in folders of its name."""
        names = folder_names([task.name for task in self.workload.suite.tasks])
        tasks = zip(self.lineup.comparisons, self.choices, self.prepared, names, strict=True)
        for comparison, choice, prepared, name in tasks:
            places: dict[str, Any] = {
                "predictions": f"{PREDICTIONS}/{name}",
                "model": f"{MODELS}/{name}" if self.given["save_models"] else None,
            }
            yield Part(
                comparison=comparison,
                choice=choice,
                description=prepared.description,
                **(places if self.workload.is_suite else {}),
            )

    def _submit(self, folder: Path, results: Results) -> Submission:
        counts, first, refit = dict[str, int](), 0, self.lineup.plan.refit
        for comparison, record in zip(self.lineup.comparisons, results.tasks, strict=True):
            if sets := self.workload.hidden.get(record.name):
                problem, chosen = (
                    comparison.problem,
                    comparison.candidates[record.model.row - first],
                )
                with self.lineup.clock("submit"):
                    built = chosen.build(refit)
                    if isinstance(built.model, Model):
                        built.model.to(self.lineup.loading.device)
                    manifest = manifest_of(problem, built, chosen.method, refit=refit)
                    predictor = Predictor(manifest, built.model.logits)
                    counts.update(submission.label_hidden(folder, problem.task, predictor, sets))
            first += len(comparison.candidates)
        return submission.pack(folder, self.workload.suite, counts)
