"""Which encoders should `regraft tune RUN` take forward? Rules, judged on `ground_truth.py`'s runs.

A rule hands over the one of its encoders that is best on dev data once tuned. Its regret is the
test points that this is behind the best of all four. Its time is that of a cold probe of all four
and of its own tunings, as a share of tuning all four with no probe.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import E5, MINILM, parser, print_row, with_interval
from ground_truth import ENCODERS, TASKS, Truth, cold_probe, timed, truth_of

import regraft

MOST_TIME = 0.5


class Field(NamedTuple):
    """One task's encoders, the best frozen one first."""

    truths: list[Truth]
    worse: list[bool]
    """Whether the probe showed each to be behind the first."""
    probing: float

    @property
    def tuning(self) -> float:
        return sum(each.tuning for each in self.truths)

    def regret(self, test: float) -> float:
        return max(each.tuned.test for each in self.truths) - test


class Verdict(NamedTuple):
    regret: float
    time: float


def tuned(field: Field, taken: Sequence[Truth], spent: float = 0.0) -> Verdict:
    seconds = field.probing + spent + sum(each.tuning for each in taken)
    chosen = max(taken, key=lambda each: each.tuned.dev)
    return Verdict(field.regret(chosen.tuned.test), seconds / field.tuning)


def short_race(field: Field, runners: int) -> Verdict:
    """Each is tuned up to its first evaluation, a quarter of the way, and the leader goes on."""
    leader, *others = sorted(
        field.truths[:runners], key=lambda each: -each.tuned.training.curve[0].dev
    )
    return tuned(field, [leader], sum(each.tuning for each in others) / 4)


def one_of_each_sort(field: Field) -> Verdict:
    sorts = {each.tuned.encoder in (MINILM, E5): each for each in reversed(field.truths)}
    return tuned(field, list(sorts.values()))


RULES: dict[str, Callable[[Field], Verdict]] = {
    "The first": lambda field: tuned(field, field.truths[:1]),
    "The second too, unless it is shown to be worse": lambda field: tuned(
        field, field.truths[: 2 - field.worse[1]]
    ),
    "The first two": lambda field: tuned(field, field.truths[:2]),
    "The first sentence encoder and the first other": one_of_each_sort,
    "A short race of the first two": lambda field: short_race(field, 2),
    "A short race of all": lambda field: short_race(field, 4),
}


def field_of(task: str, corpora: Path, folder: Path) -> Field:
    truths = {name: truth_of(task, name, corpora, folder) for name in ENCODERS}
    run, seconds = cold_probe(task, corpora, folder)
    probes = sorted((row for row in run.rows if not row.baseline), key=lambda row: -row.dev)
    best = {name: next(row for row in probes if row.encoder == name) for name in ENCODERS}
    order = sorted(ENCODERS, key=lambda name: -best[name].dev)
    worse = [best[name].standing == "worse" for name in order]
    return Field([truths[name] for name in order], worse, seconds)


def chosen_elsewhere(task: str, verdicts: Mapping[str, Mapping[str, Verdict]]) -> str:
    """The rule with the least regret on the other tasks, of those that keep to the time."""

    def merit(rule: str) -> tuple[float, float, float]:
        others = [verdict for name, verdict in verdicts[rule].items() if name != task]
        regret, share = np.mean(others, axis=0)
        return max(share, MOST_TIME), regret, share

    return min(verdicts, key=merit)


def print_verdicts(title: str, verdicts: Sequence[Verdict]) -> None:
    regrets, shares = zip(*verdicts, strict=True)
    each = (f"{regret:.1f}, {share:.0%}" for regret, share in verdicts)
    print_row(title, with_interval(regrets), f"{np.mean(shares):.0%}", *each)


def print_rules(fields: Mapping[str, Field]) -> None:
    verdicts = {
        title: {task: rule(field) for task, field in fields.items()}
        for title, rule in RULES.items()
    }
    print_row("Rule", "Regret", "Time", *TASKS)
    for title, own in verdicts.items():
        print_verdicts(title, list(own.values()))
    chosen = {task: chosen_elsewhere(task, verdicts) for task in TASKS}
    held_out = [verdicts[rule][task] for task, rule in chosen.items()]
    print_verdicts("Chosen on the other four tasks", held_out)
    print(*(f"  for {task}: {rule}" for task, rule in chosen.items()), sep="\n", flush=True)


def really(task: str, field: Field, folder: Path) -> Verdict:
    """The regret is that of the model that is handed over, which may be a frozen one."""
    run, seconds = timed(regraft.tune, folder / task / "tune", data=folder / task / "probe")
    return Verdict(field.regret(run.saved.test), (field.probing + seconds) / field.tuning)


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="that of ground_truth.py")
    command.add_argument("really", nargs="*", help="instead, run `tune RUN` itself on these tasks")
    arguments = command.parse_args()
    fields = {
        task: field_of(task, arguments.corpora, arguments.folder)
        for task in arguments.really or TASKS
    }
    for task in arguments.really:
        regret, share = really(task, fields[task], arguments.folder)
        print(f"`probe`, then `tune RUN`, on {task}: regret {regret:.1f}, in {share:.0%}")
    if not arguments.really:
        print_rules(fields)


if __name__ == "__main__":
    main()
