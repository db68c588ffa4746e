"""Each built-in study, small: up to half an hour of one core. Prints its tables as Markdown.

Every finished run is kept in the folder, so a stopped script carries on. Budgets are wall time:
give it a core of its own. `findings.py` draws the manual's plots.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from common import MINILM, parser

import regraft
from regraft.core.studies import StudyResults
from regraft.reporting.study_arms import Arms, cost_summary, cost_table
from regraft.reporting.study_effects import Effects, failure_line
from regraft.reporting.study_layers import Layers

SOURCES = ("biLM", "untrained", "pos", "syntax-label", "parent", "conjunct")
SMALL = {
    "architecture": {"steps": 600, "limit": 1500},
    "objective": {"budget": "21m", "limit": 500},
    "sentence-task": {"budget": "18m", "limit": 1000},
    "data": {"budget": "18m", "limit": 500},
    "transfer": {"budget": "16m", "limit": 500, "only": [f"source={each}" for each in SOURCES]},
    "adaptation": {
        "encoder": MINILM,
        "task": ["ner", "sst2", "stsb"],
        "limit": 500,
        "settings": {"factors.examples": [64, 500]},
    },
    "languages": {
        "seeds": 1,
        "limit": 250,
        "settings": {"tune.tasks": ["topic"], "tune.steps": 48},
    },
}
TOY = {"steps": 4, "budget": None, "seeds": 2, "limit": 30}
TOY_INPUTS = {
    "architecture": {"pairs": "sentences/mrpc/dev.tsv"},
    "objective": {"text": "text/multi30k/val.en", "translation": "text/multi30k/val.de"},
    "sentence-task": {"text": "text/wikitext2_raw/wiki.train.head.raw"},
    "data": {"general": "text/gutenberg/chesterton-brown.txt", "domain": "text/multi30k/val.en"},
    "transfer": {
        "treebank": "words/ud_pud/en_pud-ud-test.conllu",
        "constituents": "words/gum_const/gum-dev.ptb",
    },
}
BY_LAYER = {"transfer": ("mean",), "languages": ("language", "pos", "ner")}


def table(title: str, headers: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    rows = [headers, ["---"] * len(headers), *lines]
    if rows[2:]:
        print(f"{title}\n", *(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")


def show(results: StudyResults) -> None:
    effects, arms = Effects(results), Arms(results)
    layers, name = Layers(effects), results.name
    print(f"## {name}\n\n{results.question} {effects.headline()}\n")
    print(*arms.equality(), *effects.cautions(), *effects.troubles(), "\n")
    print(f"`{results.invocation}`\n\nPublished: {results.published}\n")
    grids = [("Scores", effects.score_grid()), ("Effects", effects.effect_grid())]
    grids += [(f"{scores.title}, by test set", scores) for scores, _ in effects.by_test_set()]
    for title, grid in grids:
        table(title, grid.headers, grid.plain(details=True))
    table("Findings", *effects.main_table())
    table("Arms", *arms.table())
    table("Held-out losses", ["arm", "objective", "loss", "trivial"], arms.losses())
    for each in layers.tables():
        if each.title in BY_LAYER.get(name, ()):
            table(f"{each.title}, by layer", each.grid().headers, each.grid().plain())
    for sharing, lines in layers.sharing():
        title = f"Shared pieces in {sharing.task}, {sharing.arm}. {layers.correlation(sharing)}"
        table(title, ["test set", "types, %", "tokens, %", "score"], lines)
    print(
        *(f"- {names}: {warning}" for names, warning in arms.warnings()), "", sep="\n", flush=True
    )


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="for the studies")
    command.add_argument("studies", nargs="*", help=f"of {', '.join(SMALL)}; all by default")
    command.add_argument("--dry-run", action="store_true", help="print only the costs")
    command.add_argument("--toy", action="store_true", help="a few steps, to see that all runs")
    command.add_argument("--encoder", help="for adaptation and languages")
    command.add_argument("--seeds", type=int, help="in place of each study's own number")
    arguments = command.parse_args()
    if unknown := set(arguments.studies) - set(SMALL):
        command.error(f"there is no study {min(unknown)}")
    for name in arguments.studies or SMALL:
        given = dict(SMALL[name])
        if arguments.toy:
            inputs = TOY_INPUTS.get(name, {}).items()
            given |= TOY | {"input": {key: arguments.corpora / path for key, path in inputs}}
        if arguments.seeds:
            given["seeds"] = arguments.seeds
        if arguments.encoder and name in ("adaptation", "languages"):
            given["encoder"] = arguments.encoder
        out = arguments.folder / (name + "-toy" * arguments.toy)
        found = regraft.study(
            name,
            corpora=arguments.corpora,
            **given,
            out=out,
            dry_run=arguments.dry_run,
            device="cpu",
        )
        if isinstance(found, regraft.StudyCost):
            table(f"## {name}\n\n{cost_summary(found)}", *cost_table(found))
            print(*map(failure_line, found.failures), sep="\n", flush=True)
        else:
            show(found.results)


if __name__ == "__main__":
    main()
