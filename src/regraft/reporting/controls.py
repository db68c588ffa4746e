"""Control tasks, the online code and perplexity: in a sentence each, and layer by layer."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from regraft.core.results import Results, Row
from regraft.metrics.names import TITLES
from regraft.reporting.names import short_names
from regraft.reporting.scores import chosen
from regraft.reporting.verdict import Outcome

Layer = int | str


@dataclass(frozen=True)
class LayerGrid:
    """Layers across, and for each series a few measures down, the last of which matters most."""

    layers: list[Layer]
    series: dict[str, dict[str, dict[Layer, str]]]


def _in_order(layers: set[Layer]) -> list[Layer]:
    return sorted(layers, key=lambda layer: (isinstance(layer, str), layer))


def control_grid(outcome: Outcome) -> LayerGrid | None:
    cells = [
        (outcome.series(row), measure, row.layer, f"{value:.1f}")
        for row in outcome.rows
        if row.control and row.layer is not None
        for measure, value in (
            ("real", row.control.real),
            ("control", row.control.control),
            ("selectivity", row.control.selectivity),
        )
    ]
    return _grid(cells)


def code_grid(outcome: Outcome) -> LayerGrid | None:
    cells = [
        (outcome.series(row), measure, row.layer, text)
        for row in outcome.rows
        if row.code and row.layer is not None
        for measure, text in (
            ("kbits", _kbits(row.code.kbits)),
            ("compression", f"{row.code.compression:.2f}"),
        )
    ]
    return _grid(cells)


def perplexity_grid(results: Results) -> LayerGrid | None:
    names = short_names(each.name for each in results.encoders)
    cells = [
        (names[encoder.name], "perplexity", layer, f"{value:,.1f}")
        for encoder in results.encoders
        if encoder.perplexity
        for layer, value in encoder.perplexity.layers.items()
    ]
    return _grid(cells)


def _grid(cells: Sequence[tuple[str, str, Layer, str]]) -> LayerGrid | None:
    series: dict[str, dict[str, dict[Layer, str]]] = defaultdict(lambda: defaultdict(dict))
    for name, measure, layer, text in cells:
        series[name][measure][layer] = text
    return LayerGrid(_in_order({cell[2] for cell in cells}), series) if cells else None


def selectivities(outcome: Outcome) -> list[str]:
    """At the best layer of each encoder and probe."""
    return [
        f"Selectivity of {outcome.title(row)}: {row.control.selectivity:.1f}, from "
        f"{TITLES[row.control.metric]} {row.control.real:.1f} on the task and "
        f"{row.control.control:.1f} on its control{_sample(row)}."
        for row in _best_layers(outcome)
        if row.control
    ]


def compressions(outcome: Outcome) -> list[str]:
    return [
        f"Compression by {outcome.title(row)}: {row.code.compression:.2f}, with "
        f"{_kbits(row.code.kbits)} kbits for {row.code.targets:,} labels."
        for row in _best_layers(outcome)
        if row.code
    ]


def perplexities(results: Results) -> list[str]:
    names, sentences = short_names(each.name for each in results.encoders), []
    for encoder in results.encoders:
        if (found := encoder.perplexity) and found.layers:
            layer, lowest = min(found.layers.items(), key=lambda item: item[1])
            sentences.append(
                f"Perplexity of {names[encoder.name]}: {lowest:,.1f} at layer {layer}"
                f"{', its lowest' * (len(found.layers) > 1)}, against {found.unigram:,.1f} from "
                "word frequencies alone."
            )
    return sentences


def _best_layers(outcome: Outcome) -> list[Row]:
    return [
        chosen([row for row in rows if row.layer != "mix"] or rows)
        for rows in outcome.by_series.values()
    ]


def _sample(row: Row) -> str:
    return ", both fitted on the sample" if row.sampled else ""


def _kbits(kbits: float) -> str:
    return f"{kbits:,.1f}" if kbits >= 10 else f"{kbits:.2f}"
