"""Which tag may follow which, in the scheme that the training data marks its spans with."""

from collections.abc import Sequence

import numpy as np

from regraft.core.types import Array
from regraft.metrics.spans import OUTSIDE, split_tag
from regraft.tasks.targets import Gold

_AS_BIOES = {"M": "I", "L": "E", "U": "S"}


class _Tags:
    """The role and the type of each label, followed by those of a sentence's edge."""

    def __init__(self, labels: Sequence[str]) -> None:
        roles, types = zip(*map(split_tag, [*labels, OUTSIDE]), strict=True)
        self.roles = np.array([_AS_BIOES.get(role, role) for role in roles])
        self.types = np.array(types)
        inside = self.roles != OUTSIDE
        self.alike = (self.types[:, None] == self.types) & inside[:, None] & inside
        self.joined = self.alike & self.are("BI")[:, None] & self.are("IE")
        """Whether two tags in a row are read as parts of one span."""

    def are(self, roles: str) -> Array:
        return np.isin(self.roles, list(roles))

    def recast(self, role: str, known: int) -> Array:
        """For each tag, the known one of its type with this role, or itself if there is none."""
        fitting = self.alike[:, :known] & self.are(role)[:known]
        changed = fitting.any(1) & ~self.are(role)
        return np.where(changed, fitting.argmax(1), np.arange(len(self.roles)))


def constrained(gold: Gold) -> tuple[Array, Array]:
    """The moves that are allowed between known tags, and the training tags mended to obey them.

    The table's last index is a sentence's edge. Mending changes no span: in IOB2, `O I-X I-X`
    becomes `O B-X I-X`. If no `B-X` is known it stays, and `I-X` may then open a span.
    """
    if gold.kind != "spans":
        return np.ones((gold.known + 1, gold.known + 1), bool), gold.values
    tags, edge = _Tags(gold.labels), len(gold.labels)
    words = np.arange(len(gold.values)) + np.repeat(np.arange(len(gold.lengths)), gold.lengths) + 1
    path = np.full(len(gold.values) + len(gold.lengths) + 1, edge)
    path[words] = gold.values
    scheme = _scheme(tags, path)
    path = _mended(tags, path, _proper_roles(tags, path, scheme), gold.known)
    kept = [*range(gold.known), edge]
    allowed = _allowed(tags, path, scheme)[np.ix_(kept, kept)]
    if not (allowed[-1, :-1] & allowed.diagonal()[:-1] & allowed[:-1, -1]).any():
        # No tag can fill a sentence alone, so some lengths might have no path at all.
        allowed[-1, 0] = allowed[0, 0] = allowed[0, -1] = True
    return allowed, path[words].astype(gold.values.dtype)


def _span_edges(tags: _Tags, path: Array) -> tuple[Array, Array, Array]:
    """Whether each word is first in a span, last in one, and next after a word of its type."""
    inside, before = tags.roles[path] != OUTSIDE, np.roll(path, 1)
    joined = tags.joined[before, path]
    return inside & ~joined, inside & ~np.roll(joined, -1), tags.alike[before, path]


def _scheme(tags: _Tags, path: Array) -> str:
    """By what most spans do. BMES and BILOU are BIOES by other letters; IO is IOB1 with no B."""
    first, last, touching = _span_edges(tags, path)
    if 2 * tags.are("ES")[path[last]].sum() > last.sum():
        return "BIOES"
    openers = path[first & ~touching]
    return "IOB1" if 2 * tags.are("I")[openers].sum() > len(openers) else "IOB2"


def _proper_roles(tags: _Tags, path: Array, scheme: str) -> Array:
    first, last, touching = _span_edges(tags, path)
    if scheme == "BIOES":
        return np.select([first & last, first, last], ["S", "B", "E"], "I")
    if scheme == "IOB2":
        return np.where(first, "B", "I")
    return np.where(first & touching, "B", "I")


def _mended(tags: _Tags, path: Array, roles: Array, known: int) -> Array:
    mended = path
    for role in "BIES":
        mended = np.where(roles == role, tags.recast(role, known)[path], mended)
    # Where no tag can open the next span, only the closing tag keeps the two apart.
    merged = tags.joined[mended, np.roll(mended, -1)] & ~tags.joined[path, np.roll(path, -1)]
    return np.where(merged, path, mended)


def _allowed(tags: _Tags, path: Array, scheme: str) -> Array:
    """The scheme's moves, and those of any tag that had to stand in for a missing one."""
    first, last, touching = _span_edges(tags, path)
    opens = tags.are("OIS" if scheme == "IOB1" else "OBS")
    closes = tags.are("OES" if scheme == "BIOES" else "OBIES")
    opens[path[first & ~touching if scheme == "IOB1" else first]] = True
    closes[path[last]] = True
    follows = opens | tags.alike if scheme == "IOB1" else opens
    return np.asarray(tags.joined | (closes[:, None] & follows))
