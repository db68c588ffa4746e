"""Liu et al.'s diagnosis: where a linear probe falls short, is it the probe or the vectors?"""

from collections import defaultdict
from dataclasses import dataclass

from regraft.core.results import Row
from regraft.core.types import PROBES
from regraft.core.wording import conjoined
from regraft.reporting.names import PROBE_TITLES
from regraft.reporting.scores import Score, chosen, is_probe, on_dev, only_sampled
from regraft.reporting.verdict import Outcome

# The paper blames the probe where the MLP closes 83% and 93% of the gap, and not at 41% and 65%.
MOST_OF_THE_GAP = 0.75
SMALL_GAIN = 2.0
_UNSURE = "The dev intervals are too wide to tell"
_LACKS_INFORMATION = "the vectors lack information that a probe must gather from other words"


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    scores: dict[str, Score]
    """On dev data, by probe."""
    on_sample: bool

    @property
    def reading(self) -> str:
        linear, mlp = self.scores.get("linear"), self.scores.get("mlp")
        name = "lstm" if "lstm" in self.scores else "bilstm"
        recurrent, title = self.scores.get(name), PROBE_TITLES[name]
        if linear and any(_falls_short(linear, each) for each in self.scores.values()):
            return "A larger probe is behind the linear one: it trained badly, and shows nothing."
        if linear and mlp and recurrent:
            return _of_three(linear, mlp, recurrent, title)
        if linear and mlp:
            return _of_two(
                linear,
                mlp,
                ahead="The MLP is ahead: the linear probe lacked capacity. Add --probe lstm to "
                "see whether the vectors lack information too.",
                level="The MLP adds little: the linear probe did not lack capacity.",
            )
        assert recurrent
        if mlp:
            return _of_two(
                mlp,
                recurrent,
                ahead=f"The {title} is ahead of the MLP: {_LACKS_INFORMATION}.",
                level=f"The {title} adds little to the MLP: other words' vectors do not help.",
            )
        assert linear
        return _of_two(
            linear,
            recurrent,
            ahead=f"The {title} is ahead. Add --probe mlp to see whether the linear probe lacked "
            "capacity or the vectors lack information.",
            level=f"The {title} adds little: what the vectors hold is linearly available.",
        )

    @property
    def sentence(self) -> str:
        scores = [f"{PROBE_TITLES[name]} {each.value:.1f}" for name, each in self.scores.items()]
        fits = ", fitted on a sample," * self.on_sample
        return (
            f"On {self.subject}, the probes{fits} score {conjoined(scores)} on dev. {self.reading}"
        )


def diagnoses_of(outcome: Outcome) -> list[Diagnosis]:
    """One for each encoder, at the layer where its smallest probe did best."""
    places: dict[str, dict[object, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in filter(is_probe, outcome.rows):
        places[row.encoder][row.layer, row.pooling, row.pairing][row.method] = row
    found = []
    for encoder, layers in places.items():
        groups = [
            [group[name] for name in PROBES if name in group]
            for group in layers.values()
            if len(group) > 1 and group.keys() & {"linear", "mlp"}
        ]
        # A mix is learned anew for each probe, so they would not be reading the same vectors.
        groups = [rows for rows in groups if rows[0].layer != "mix"] or groups
        if not groups:
            continue
        smallest = chosen(rows[0] for rows in groups)
        rows = next(rows for rows in groups if rows[0] is smallest)
        on_sample = any(map(only_sampled, rows))
        scores = {row.method: on_dev(row, as_sampled=on_sample) for row in rows}
        subject = f"{outcome.names[encoder]} {outcome.place(smallest)}"
        found.append(Diagnosis(subject, scores, on_sample))
    return found


def _falls_short(linear: Score, larger: Score) -> bool:
    return linear.beats(larger) and linear.value - larger.value > SMALL_GAIN


def _adds_little(smaller: Score, larger: Score) -> bool:
    return larger.value - smaller.value + larger.margin(smaller) <= SMALL_GAIN


def _of_two(smaller: Score, larger: Score, *, ahead: str, level: str) -> str:
    if _adds_little(smaller, larger):
        return level
    return ahead if larger.beats(smaller) else f"{_UNSURE} them apart."


def _of_three(linear: Score, mlp: Score, recurrent: Score, title: str) -> str:
    if _adds_little(linear, mlp) and _adds_little(linear, recurrent):
        return "No larger probe adds much: what the vectors hold is linearly available."
    gained, gap = mlp.value - linear.value, recurrent.value - linear.value
    if mlp.beats(linear) and gained >= MOST_OF_THE_GAP * gap:
        closing = "matches the" if gained >= gap else f"closes {gained / gap:.0%} of the gap to the"
        return f"The MLP {closing} {title}: the linear probe lacked capacity."
    if recurrent.beats(mlp) and recurrent.beats(linear):
        lead = recurrent.value - mlp.value
        return f"The {title} is {lead:.1f} points above the MLP: {_LACKS_INFORMATION}."
    if recurrent.beats(linear):
        return (
            f"The {title} beats the linear probe. {_UNSURE} whether that probe lacked capacity "
            "or the vectors lack information."
        )
    return f"{_UNSURE} whether a larger probe does better than the linear one."
