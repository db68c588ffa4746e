"""What a study held equal between its arms, what it did not, and what it will cost."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from regraft.core.studies import ArmRecord, StudyCost, StudyResults
from regraft.core.timing import duration
from regraft.core.types import COSINE
from regraft.core.wording import conjoined, counted

ALIKE = 0.02  # Amounts this close count as equal.
EARLY = 0.75  # Of the steps. Weights that are kept from before then are remarked on.
_UNITS = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
_Table = tuple[list[str], list[list[str]]]


def amount(number: float) -> str:
    """To three figures from 10,000 on: `9,500`, `12.3k`, `4.5G`, `1.20e+15`."""
    if number >= 1e15:
        return f"{number:.2e}"
    for size, unit in _UNITS:
        if number >= max(size, 1e4):
            return f"{float(f'{number / size:.3g}'):g}{unit}"
    return f"{number:,.0f}"


def _without_blank_columns(headers: list[str], lines: list[list[str]]) -> _Table:
    kept = [place for place in range(len(headers)) if any(line[place] for line in lines)]
    return [headers[place] for place in kept], [[line[place] for place in kept] for line in lines]


@dataclass(frozen=True)
class Arms:
    results: StudyResults

    @property
    def run(self) -> list[ArmRecord]:
        return [arm for arm in self.results.arms if arm.parameters is not None]

    def equality(self) -> list[str]:
        """As measured, and not as it was asked for."""
        trained = [arm.pretrained for arm in self.run if arm.pretrained]
        amounts: dict[str, tuple[Sequence[float], Callable[[float], str]]] = {
            "tokens": ([each.tokens for each in trained], amount),
            "steps": ([each.steps for each in trained], amount),
            "operations": ([each.operations for each in trained], amount),
            "words of text": ([each.words for each in trained if each.words], amount),
            "parameters": ([arm.parameters or 0 for arm in self.run], amount),
            "width": ([arm.width for arm in self.run if arm.width], amount),
        }
        if self.results.equal == "epochs":
            amounts["epochs"] = [each.epochs for each in trained], "{:.3g}".format
        if self.results.equal == "time":
            amounts["time"] = [each.seconds for each in trained], duration
        equal, unequal = [], []
        for name, (values, spell) in amounts.items():
            if not values[1:]:
                continue
            low, high = min(values), max(values)
            if high <= low * (1 + ALIKE):
                equal.append(f"{name} ({spell(values[0])})")
            else:
                unequal.append(f"{name} ({spell(low)} to {spell(high)})")
        unlike = [self._unlike(field) for field in ("examples", "steps")]
        names = zip(("labelled examples", "tuning steps"), unlike, strict=True)
        unequal += [f"{name} ({_range(values)})" for name, values in names if values]
        equal.append(f"each task's {'' if unlike[0] else 'training, '}dev and test examples")
        early = [x for each in trained for x in each.chosen_steps if x < EARLY * each.steps]
        said = [f"Held equal: {conjoined(equal)}."]
        if unequal:
            said.append(f"Not equal: {conjoined(unequal)}.")
        if early:
            said.append(
                f"Some pretrainings did best at step {_range(early)}, and are judged as of then."
            )
        return said

    def _unlike(self, field: str) -> list[int]:
        """The values of the rows of any task on which arms differ."""
        by_task: dict[str, set[Any]] = defaultdict(set)
        for row in self.results.rows:
            by_task[row.task] |= {getattr(row, field)} - {None}
        return [value for values in by_task.values() if len(values) > 1 for value in values]

    def table(self) -> _Table:
        headers = ["arm", "parameters", "width", "steps", "tokens", "operations", "words"]
        headers += ["passes", "time", "step kept", "labelled examples", "tuning steps"]
        lines = []
        for arm in self.run:
            cells = [""] * 7
            if own := arm.pretrained:
                sizes = (own.steps, own.tokens, own.operations)
                words = amount(own.words) if own.words else ""
                cells = [*map(amount, sizes), words, f"{own.epochs:.3g}", duration(own.seconds)]
                cells.append(_range(own.chosen_steps))
            rows = [row for row in self.results.rows if row.encoder == arm.name]
            tuned = _range([row.steps for row in rows if row.steps])
            examples = _range([row.examples for row in rows if row.method != COSINE])
            shape = [amount(arm.parameters or 0), amount(arm.width) if arm.width else ""]
            lines.append([arm.name, *shape, *cells, examples, tuned])
        return _without_blank_columns(headers, lines)

    def losses(self) -> list[list[str]]:
        return [
            [arm.name, term, f"{loss:.3f}", f"{arm.pretrained.trivial[term]:.3f}"]
            for arm in self.run
            if arm.pretrained
            for term, loss in arm.pretrained.losses.items()
        ]

    def differences(self) -> _Table:
        """Each setting that is not the same in every arm, so that no second change hides."""
        keys = [key for key, values in self._settings().items() if len(set(values)) > 1]
        lines = [[arm.name, *(_spelled(arm.settings.get(key)) for key in keys)] for arm in self.run]
        return ["arm", *keys], lines

    def same(self) -> list[str]:
        settings = self._settings().items()
        return [f"{key} = {values[0]}" for key, values in settings if len(set(values)) == 1]

    def warnings(self) -> list[tuple[str, str]]:
        """Each with the arms that it is about."""
        arms = defaultdict(list)
        for arm in self.run:
            for warning in arm.warnings:
                arms[warning].append(arm.name)
        return [
            ("Every arm" if len(names) == len(self.run) > 1 else "; ".join(names), warning)
            for warning, names in arms.items()
        ]

    def _settings(self) -> dict[str, list[str]]:
        """An arm that does not pretrain has no say in what pretraining held equal."""
        keys = dict.fromkeys(key for arm in self.run for key in arm.settings)
        found = {}
        for key in keys:
            section = key.partition(".")[0]
            has = [
                arm for arm in self.run if any(x.startswith(f"{section}.") for x in arm.settings)
            ]
            arms = has if section == "pretrain" and key != "pretrain.objectives" else self.run
            found[key] = [_spelled(arm.settings.get(key)) for arm in arms]
        return found


def _range(values: Sequence[int]) -> str:
    ends = dict.fromkeys([min(values), max(values)] if values else [])
    return " to ".join(f"{end:,}" for end in ends)


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            key if own == 1 else f"{key} {_spelled(own)}" for key, own in value.items()
        )
    if isinstance(value, list):
        return ", ".join(map(_spelled, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def cost_table(cost: StudyCost) -> _Table:
    headers = ["arm", "parameters", "steps", "tokens", "operations", "runs", "finished"]
    lines = [
        [
            arm.name,
            amount(arm.parameters),
            *("" if x is None else amount(x) for x in (arm.steps, arm.tokens, arm.operations)),
            f"{arm.runs:,}",
            f"{arm.finished:,}" if arm.finished else "",
            *(duration(x) if x else "" for x in (arm.pretraining_seconds, arm.judging_seconds)),
        ]
        for arm in cost.arms
    ]
    return _without_blank_columns([*headers, "pretraining", "judging"], lines)


def cost_summary(cost: StudyCost) -> str:
    runs = sum(arm.runs for arm in cost.arms)
    if not runs:
        return f"Every run {'of the other arms ' * bool(cost.failures)}is finished."
    equal = f", with equal {cost.equal}" if cost.equal not in (None, "nothing") else ""
    return (
        f"To do: {counted(runs, 'run')} under {counted(len(cost.seeds), 'seed')}{equal}. That is "
        f"about {duration(cost.seconds)} of training and encoding on this machine. Solving the "
        "probes and writing each run come on top."
    )
