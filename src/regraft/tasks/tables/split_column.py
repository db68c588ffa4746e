"""A column that says which split each row is in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from regraft.data.splits import Role, role_of
from regraft.data.table import Notes, name_key
from regraft.tasks.tables.survey import Column, Survey
from regraft.tasks.task import Examples

_NAMES = ("split", "splits", "data split", "set", "subset", "dataset", "partition", "fold")
_SHORT: dict[str, Role] = {"tr": "train", "va": "dev", "eval": "dev", "te": "test"}
_SHORT |= {"evaluation": "dev", "holdout": "test"}


def role_in_column(value: str) -> Role | None:
    """A column may shorten a split's name in ways that a file's name may not."""
    key = name_key(value)
    return role_of(key) or _SHORT.get(key)


def split_column(survey: Survey) -> Column | None:
    """A column that is named for splits and holds the name of one."""
    named = (column for column in survey.columns if column.key in _NAMES)
    return next((column for column in named if any(map(role_in_column, column.vocabulary))), None)


def by_role(
    examples: Examples, values: Sequence[str], name: str, notes: Notes
) -> dict[Role, Examples]:
    """The examples of each split, or nothing if `values` do not name several."""
    roles = {value: role_in_column(value) if value else "train" for value in set(values)}
    rows: dict[Role, list[int]] = defaultdict(list)
    unknown = []
    for row, value in enumerate(values):
        if role := roles[value]:
            rows[role].append(row)
        else:
            unknown.append(examples.lines[row])
    if unknown:
        notes.say(
            f"column {name!r} does not decide the splits, since it holds more than train, dev "
            f"and test ({notes.places(unknown)})."
        )
    if unknown or len(rows) < 2:
        return {}
    for line, value in zip(examples.lines, values, strict=True):
        if not value:
            notes.remark(f"a blank {name!r} counts as train", line)
    return {
        role: replace(examples.subset(own), left_out=examples.left_out if role == "train" else {})
        for role, own in rows.items()
    }
