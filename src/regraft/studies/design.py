"""A study's arms, and the pairs of them that differ in one factor alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, NamedTuple

from regraft.core.errors import InputError, require_choice
from regraft.core.studies import Equal
from regraft.studies.study_file import LENGTHS, SECTIONS, Setup, StudyFile, Table

Job = Literal["probe", "tune"]


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    levels: Mapping[str, str]
    setup: Setup
    job: Job

    @property
    def judging(self) -> Table:
        return getattr(self.setup, self.job) or {}

    def settings(self) -> Table:
        stated = self.setup.stated()
        stated.pop("tune" if self.job == "probe" else "probe", None)
        return {"job": self.job} | flattened(stated)


class Contrast(NamedTuple):
    factor: str
    level: str
    reference: str
    pairs: list[tuple[Arm, Arm]]
    """An arm at that level, and the one that differs from it only in having the reference."""


@dataclass(frozen=True)
class Design:
    factors: dict[str, list[str]]
    arms: list[Arm]
    equal: Equal | None

    @classmethod
    def of(cls, file: StudyFile, only: Sequence[str] = ()) -> "Design":
        """`only` has levels as FACTOR=LEVEL. A factor that it does not name keeps all."""
        factors = _narrowed(file.factors, only)
        if not factors:
            raise InputError("there is nothing to vary. Give [factors.NAME] and its levels.")
        if file.crossed:
            _refuse_clashes(factors)
        arms = [_arm(file, factors, levels) for levels in _combinations(factors, file.crossed)]
        for arm in arms:
            if arm.setup.encoder is None and arm.setup.pretrain is None:
                raise InputError(
                    f"the arm {arm.name!r} has no encoder. Name one with -e or the key encoder, "
                    "or give [pretrain]."
                )
            if arm.setup.text and arm.setup.pretrain is None:
                raise InputError(f"the arm {arm.name!r} has [text], and nothing to [pretrain].")
        names = {factor: list(levels) for factor, levels in factors.items()}
        return cls(names, arms, _equal(file, arms))

    def contrasts(self) -> Iterator[Contrast]:
        by_levels = {tuple(arm.levels.values()): arm for arm in self.arms}
        for factor, (reference, *others) in self.factors.items():
            for level in others:
                pairs = [
                    (arm, by_levels[tuple({**arm.levels, factor: reference}.values())])
                    for arm in self.arms
                    if arm.levels[factor] == level
                ]
                yield Contrast(factor, level, reference, pairs)


def flattened(stated: Table) -> Table:
    flat: Table = {}
    for name, value in stated.items():
        inner = value if name in SECTIONS else None
        flat |= {name: value} if inner is None else {f"{name}.{k}": v for k, v in inner.items()}
    return flat


_Factors = Mapping[str, Mapping[str, Setup]]


def _narrowed(factors: _Factors, only: Sequence[str]) -> _Factors:
    kept: dict[str, dict[str, Setup]] = {}
    for each in only:
        factor, equals, level = each.partition("=")
        if not equals:
            raise InputError(f"--only takes FACTOR=LEVEL, not {each!r}.")
        require_choice("--only: the factor", factor, factors)
        require_choice(f"--only: the {factor}", level, factors[factor])
        kept.setdefault(factor, {})[level] = factors[factor][level]
    return {**factors, **kept}


def _refuse_clashes(factors: _Factors) -> None:
    keys = {
        factor: {key for level in levels.values() for key in flattened(level.stated())}
        for factor, levels in factors.items()
    }
    for first, second in combinations(keys, 2):
        if both := keys[first] & keys[second]:
            raise InputError(
                f"the factors {first} and {second} both set {min(both)}, so they cannot be "
                "crossed. Make them one factor, or give crossed = false."
            )


def _combinations(factors: _Factors, crossed: bool) -> list[dict[str, str]]:
    if crossed:
        return [dict(zip(factors, each, strict=True)) for each in product(*factors.values())]
    base = {factor: next(iter(levels)) for factor, levels in factors.items()}
    others = ((factor, level) for factor, levels in factors.items() for level in list(levels)[1:])
    return [base, *(base | {factor: level} for factor, level in others)]


def _arm(file: StudyFile, factors: _Factors, levels: dict[str, str]) -> Arm:
    merged = file.stated()
    changed = [factor for factor, level in levels.items() if level != next(iter(factors[factor]))]
    setups = {factor: factors[factor][level] for factor, level in levels.items()}
    job = _job(file, setups, changed)
    for factor in sorted(levels, key=changed.__contains__):  # What is varied has the last word.
        for name, value in setups[factor].stated().items():
            merged[name] = _laid_over(merged.get(name) or {}, value) if name in SECTIONS else value
    varied = [factor for factor in levels if len(factors[factor]) > 1] or list(levels)
    shown = varied if file.crossed or not varied[1:] else changed
    titles = (
        f"{factor} {levels[factor]}" if _says_little(factors[factor]) else levels[factor]
        for factor in shown
    )
    name = ", ".join(titles) or "base"
    if any(levels[one] in factors[other] for one in shown for other in varied if other != one):
        name = ", ".join(f"{factor} {levels[factor]}" for factor in shown)
    return Arm(name, levels, Setup.model_validate(merged), job)


def _job(file: StudyFile, setups: Mapping[str, Setup], changed: Sequence[str]) -> Job:
    named: dict[str, Job] = {
        factor: "probe" if setup.tune is None else "tune"
        for factor, setup in setups.items()
        if (setup.probe, setup.tune) != (None, None)
    }
    deciding = {named[x]: x for x in [x for x in changed if x in named] or named}
    if len(deciding) > 1:
        raise InputError(
            f"the factor {deciding['probe']} has an arm probed, and {deciding['tune']} has it "
            "tuned. Make them one factor, with a level for each arm."
        )
    return next(iter(deciding), "tune" if file.probe is None and file.tune is not None else "probe")


def _laid_over(below: Table, above: Table) -> Table:
    replaced = LENGTHS if above.keys() & set(LENGTHS) else ()
    return {key: value for key, value in below.items() if key not in replaced} | above


def _says_little(levels: Mapping[str, Setup]) -> bool:
    """Whether a level needs its factor's name beside it, as a number does."""
    return any(name in ("true", "false", "base") or _is_number(name) for name in levels)


def _is_number(name: str) -> bool:
    try:
        float(name)
    except ValueError:
        return False
    return True


def _equal(file: StudyFile, arms: Sequence[Arm]) -> Equal | None:
    recipes = [arm.setup.pretrain for arm in arms if arm.setup.pretrain is not None]
    lengths = {repr([recipe.get(name) for name in LENGTHS]) for recipe in recipes}
    if not recipes:
        if file.equal:
            raise InputError("equal is about pretraining, and this study has none. Remove it.")
        return None
    if not file.budget and not all(recipe.keys() & set(LENGTHS) for recipe in recipes):
        raise InputError("pretraining has no length. Give pretrain.steps, --steps or --budget.")
    if len(lengths) > 1:
        if file.equal not in (None, "nothing") or file.budget:
            raise InputError(
                "its levels set the length of pretraining, so neither equal nor a budget can. "
                "Remove one or the other."
            )
        return "nothing"
    if "epochs" in recipes[0] or file.equal == "epochs":
        if file.equal not in (None, "epochs") or file.budget or "epochs" not in recipes[0]:
            raise InputError(
                'pretrain.epochs goes with equal = "epochs" and no budget, and every other equal '
                "with pretrain.steps."
            )
        return "epochs"
    return "steps" if file.equal == "nothing" else file.equal or "tokens"
