"""What a call of `tune` asks for: checked, filled in from an earlier run, and made into plans."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self, cast

from regraft.core.errors import InputError, require_choice
from regraft.core.extras import require_extra
from regraft.core.limits import Limits, Reach
from regraft.core.parallelism import Parallelism
from regraft.core.runs import MODEL, PRETRAINING, Run
from regraft.core.types import COSINE, MATCHING_KINDS, PROBES, StrPath
from regraft.jobs import runs, sequels
from regraft.jobs.arguments import parse_duration, several
from regraft.jobs.checks import check_shared, check_whole_numbers, flag
from regraft.jobs.limits import limits_in
from regraft.jobs.workload import Workload
from regraft.probing.plan import PAST_ANY_LAYER, Plan
from regraft.runtime.manifest import model_folder, read_manifest
from regraft.tasks.reading import ReadingOptions
from regraft.tasks.splits import Splits
from regraft.tasks.suites import Suite
from regraft.training.schedules import SHAPES
from regraft.tuning.plan import OFFERED, PROBE, STRATEGIES, Asked, TuningPlan

_FOR_MATCHING = ("full", "lora", "adapters")
_LOWEST = {
    "layers": 1,
    "freeze": 0,
    "seeds": 1,
    "steps": 1,
    "batch_size": 1,
    "rank": 1,
    "patience": 0,
}


@dataclass(frozen=True, kw_only=True)
class Request(Asked):
    """The arguments of `tune`, but for the data. An earlier run may fill in those that are None."""

    encoder: str | Sequence[str] | None
    strategy: str | Sequence[str] | None
    layers: int | None
    pooling: str | Sequence[str | None] | None
    pairing: str | None
    prefix: str | None
    window: int | None
    steps: int | None
    budget: str | float | None
    precision: str
    tensorboard: bool
    parallelism: Parallelism
    seeds: int
    max_latency: str | float | None
    max_size: str | float | None
    tolerance: float
    pick: str | None
    examples: bool
    seed: int
    device: str | None
    allow_pickle: bool
    reading: ReadingOptions
    project: int | None = None
    probed: Sequence[int] | None = None
    """The layers to probe, if not all."""
    known: Sequence[Reach] = ()
    """What an earlier run found of these very limits, on these very texts."""
    shortlisted: bool = False
    """Whether `encoder` is a list to choose from."""

    @property
    def limits(self) -> Limits:
        return limits_in(vars(self))

    @property
    def named(self) -> bool:
        """Whether each encoder is to be tuned, whatever its probe scores."""
        return bool(several(self.encoder)) and not self.shortlisted

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        _check(given)
        encoder = _encoders(given["encoder"], given["from_"])
        return cls._from({**given, "encoder": encoder, "parallelism": runs.parallelism(given)})

    def like(self, earlier: StrPath) -> Self:
        row, filled = sequels.like_winner(earlier, vars(self))
        asked = self._from(filled)
        if row.method in PROBES and row.training and row.training.head in PROBES:
            raise InputError(
                "its model is a probe. Use `regraft probe --like` to repeat it.", file=earlier
            )
        if row.training is None or row.method == PROBE:
            return asked._filled({"strategy": [], "probed": [asked.layers]})
        if several(asked.strategy) not in ([], [row.method]):
            return asked  # One strategy's rate and length would not suit another.
        # Given both of these, the task has whatever steps are left.
        fixed = {"epochs"} if self.steps and self.lm_epochs else set()
        settings = row.training.settings.model_dump(exclude=fixed)
        return asked._filled(settings | {"pick": "as before"})

    def carrying_on(self, run: Run, splits: Splits) -> Self:
        options = run.results.options
        asked = replace(self._filled(options), reading=cast(ReadingOptions, options))
        limiting = run.results.limits
        same_limits = asked.limits == (limiting.limits if limiting else Limits())
        if limiting and same_limits and (asked.prefix, asked.window) == _reading_of(options):
            asked = replace(asked, known=[e for e in limiting.encoders if not e.strategy])
        if asked.encoder is not None:
            return asked
        leaders = sequels.leaders_of(run, tested=bool(splits.tests))
        if not (same_limits and leaders):  # Another encoder or layer may lead now.
            return replace(asked, encoder=sequels.encoders_tried(run), shortlisted=True)
        # Without a test split, the losing layers are needed to correct the winner's score.
        probes = (row for row in run.rows if row.method in (PROBE, COSINE))
        again = leaders if splits.tests else list(probes)
        layers = sorted({row.layer for row in again if isinstance(row.layer, int)})
        layers += [PAST_ANY_LAYER] * bool(layers)  # So one that lacks another's says nothing.
        return replace(
            asked,
            encoder=[sequels.encoder_of(run, each.encoder) for each in leaders],
            shortlisted=True,
            probed=None if asked.layers else layers,
            pooling=asked.pooling or list(filter(None, map(sequels.pooling_of, again))),
        )

    def probing_plan(self, workload: Workload) -> Plan:
        up_to_the_cut = range(self.layers + 1) if self.layers else ()
        return Plan(
            encoders=several(self.encoder),
            layers=self.probed or up_to_the_cut,
            poolings=runs.poolings_for(workload.suite.tasks, several(self.pooling)),
            pairing=runs.pairing_for(workload.suite, self.pairing),
            prefix=self.prefix,
            width=self.project,
            window=self.window,
            device=self.device,
            precision="float32",
            allow_pickle=self.allow_pickle,
            tolerance=self.tolerance,
            seed=self.seed,
            refit=False,
            with_text=self.examples,
        )

    def tuning_plan(self, workload: Workload) -> TuningPlan:
        tasks = workload.suite.tasks
        names = ["full"] if self.strategy is None else several(self.strategy)
        strategies = [STRATEGIES[name] for name in names]
        for task in tasks:
            if self.crf and task.kind not in ("tags", "spans"):
                raise InputError(f"--crf is for tags and spans, and {task.name} is {task.kind}.")
            if task.kind in MATCHING_KINDS and (
                self.lm_epochs or self.auxiliary or not set(names) <= set(_FOR_MATCHING)
            ):
                raise InputError(
                    f"{task.name} is {task.kind}, which is tuned with a loss of its own: by "
                    f"--strategy {', '.join(_FOR_MATCHING)}, with no --lm-epochs or --auxiliary."
                )
        if any(each.contrastive for each in strategies):
            self._check_contrastive(workload.suite)
        if self.rank and not any(each.rank for each in strategies):
            raise InputError("--rank is for --strategy lora and --strategy adapters.")
        for name, given in (
            ("--freeze", self.freeze is not None),
            ("--lm-epochs", self.lm_epochs),
            ("--auxiliary", self.auxiliary),
        ):
            if given and all(each.moves == "head" for each in strategies):
                raise InputError(
                    f"{name} is for the strategies that tune the encoder, such as full."
                )
        if self.pick == "tuned" and not strategies:
            raise InputError(
                "--pick tuned needs a --strategy: the model to repeat is a linear probe."
            )
        if self.parallelism.tensor_parallel > 1 and any(each.rank for each in strategies):
            raise InputError("--tensor-parallel cannot split LoRA or adapters. Use --shard.")
        if any(each.moves == "lora" for each in strategies):
            require_extra("peft", "lora", "--strategy lora")
        return TuningPlan(
            strategies=names,
            seeds=range(self.seed, self.seed + self.seeds),
            layers=self.layers,
            asked=self,
            steps=self.steps,
            budget=None if self.budget is None else parse_duration(self.budget) / len(tasks),
            precision=self.precision,
            tensorboard=self.tensorboard,
            parallelism=self.parallelism,
        )

    def _check_contrastive(self, suite: Suite) -> None:
        if self.auxiliary:
            raise InputError("--strategy contrastive has no --auxiliary loss. Try --lm-epochs.")
        for task in suite.tasks:
            if task.kind != "class" or task.marks:
                raise InputError(
                    f"--strategy contrastive is for whole texts with one class each, unlike those "
                    f"of {task.name}. Use another strategy."
                )
            if task.paired and runs.pairing_for(suite, self.pairing) == "apart":
                raise InputError(
                    f"--strategy contrastive needs one vector for each pair of {task.name}. Give "
                    "--pairing joined."
                )

    @classmethod
    def _from(cls, values: Mapping[str, Any]) -> Self:
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def _filled(self, others: Mapping[str, Any]) -> Self:
        return self._from(sequels.filled(vars(self), others))


def _reading_of(options: Mapping[str, Any]) -> tuple[object, object]:
    return options.get("prefix"), options.get("window")


def _check(given: Mapping[str, Any]) -> None:
    check_shared(given)
    limits_in(given)
    for name in several(given["strategy"]):
        require_choice("--strategy", name, OFFERED)
    for name, known in (
        ("pick", ("auto", "frozen", "tuned")),
        ("schedule", SHAPES),
    ):
        if given[name] is not None:
            require_choice(f"--{name}", given[name], known)
    check_whole_numbers(given, _LOWEST)
    for name in ("epochs", "rate", "layer_decay"):
        if given[name] is not None and not 0 < given[name] < math.inf:
            raise InputError(f"{flag(name)} is a number above 0, not {given[name]}.")
    for name in ("lm_epochs", "auxiliary"):
        if given[name] is not None and not 0 <= given[name] < math.inf:
            raise InputError(f"{flag(name)} is a number, 0 or more, not {given[name]}.")
    if (decay := given["layer_decay"]) is not None and decay < 1:
        raise InputError(
            f"--layer-decay divides the rate from each layer to the one below, so {decay} would "
            f"raise it. For {decay} times the rate, give {1 / decay:.3g}."
        )
    if given["epochs"] and given["steps"]:
        raise InputError("--epochs and --steps both set the length of training. Give one.")


def _encoders(encoder: object, earlier: StrPath | None) -> list[str] | None:
    if earlier is not None and not _has_encoder(Path(earlier).expanduser()):
        raise InputError("its model is a baseline, with no encoder to start from.", file=earlier)
    return several(map(str, [*several(encoder), *several(earlier)])) or None


def _has_encoder(folder: Path) -> bool:
    pretrained = any((each / PRETRAINING).is_file() for each in (folder, folder / MODEL))
    return pretrained or read_manifest(model_folder(folder)).encoder is not None
