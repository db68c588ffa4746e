"""A search of 15 minutes on Multi30k, beside others that have the same budget.

    evolution    the search as it is
    random       every genome drawn afresh, against the same hurdles
    no-hurdles   the search, with every child trained in full
    longer       the first arm's winner and its two rivals, trained for five times the steps

Finished runs are kept in the folder, and a stopped one resumes. The budget is wall time, so give
the script a core of its own. With no arm named, it prints the tables of those that have ended.
"""

import json
from pathlib import Path

import numpy as np
from common import parser

import regraft
from regraft.core.runs import open_run
from regraft.evolving.check import mean_interval

SEARCHES = {"evolution": {}, "random": {"random": True}, "no-hurdles": {"hurdles": 0}}
LONGER, LONGER_SEEDS = 5, (11, 12, 13)
RIVALS = ("transformer", "evolved", "winner")


def train_longer(folder: Path, common: dict[str, object]) -> None:
    searched = open_run(folder / "evolution")
    steps = LONGER * searched.results.rules.rungs[-1]
    for seed in LONGER_SEEDS:
        for name in RIVALS:
            rival = {"genome": name, "layers": searched.results.start.encoder_cells}
            if not (out := folder / f"longer-{name}-{seed}").exists():
                own = {} if name == "winner" else rival
                regraft.pretrain(
                    searched.recipe, settings=own, steps=steps, seed=seed, out=out, **common
                )


def losses(run: regraft.Search) -> tuple[np.ndarray, np.ndarray]:
    """Of what it hands over: the sums by seed and example, and each example's targets."""
    row = run.results.row("winner") or run.results.row("transformer")
    lines = (run.folder / row.predictions).read_text(encoding="utf-8").splitlines()
    examples = list(map(json.loads, lines))
    return np.array([e["losses"] for e in examples]).T, np.array([e["targets"] for e in examples])


def gain(ours: np.ndarray, theirs: np.ndarray, targets: np.ndarray) -> str:
    if ours.shape != theirs.shape:
        return "not paired, as one diverged"
    low, high = mean_interval(theirs - ours, targets, seed=0)
    return f"{(theirs - ours).mean(0).sum() / targets.sum():+.3f} ({low:+.3f} to {high:+.3f})"


def print_searches(folder: Path) -> None:
    runs = {name: open_run(folder / name) for name in SEARCHES if (folder / name).exists()}
    print("| Arm | Seconds | Children (failed) | Steps, of those in full | Lead in the search |")
    for name, run in runs.items():
        results = run.results
        (taken, in_full), bred = results.steps, results.children[1:]
        fitness = results.children[results.winner].fitness
        lead = fitness[-1] - results.children[0].fitness[len(fitness) - 1]
        print(
            f"| {name} | {results.seconds['total']:.0f} | {len(bred)} "
            f"({sum(bool(child.failure) for child in bred)}) | {taken:,} of {in_full:,}, "
            f"{1 - taken / max(1, in_full):.0%} saved | {lead:.3f} |"
        )
    print("\n| Arm | Genome | Weights in cells | Seconds | Test loss | Gain | Finding |")
    for name, run in runs.items():
        for row in run.results.rows:
            found = f"{row.gain:+.3f} {row.gain_interval}" if row.gain_interval else ""
            print(
                f"| {name} | {row.method} | {row.size:,} | {row.seconds:.1f} | {row.test:.3f} | "
                f"{found} | {row.finding or ''} |"
            )
    for name in runs.keys() - {"evolution"} if "evolution" in runs else ():
        (ours, targets), (theirs, _) = losses(runs["evolution"]), losses(runs[name])
        print(f"\nevolution's gain over {name}: {gain(ours, theirs, targets)}")


def print_longer(folder: Path) -> None:
    folders = {name: [folder / f"longer-{name}-{seed}" for seed in LONGER_SEEDS] for name in RIVALS}
    if all(each.exists() for own in folders.values() for each in own):
        print("\n| Genome, trained longer | Test loss by seed | Mean | Seconds |")
        for name, own in folders.items():
            runs = list(map(open_run, own))
            found = [run.losses["translation"] for run in runs]
            seconds = np.median([run.results.training.seconds for run in runs])
            by_seed = ", ".join(f"{each:.3f}" for each in found)
            print(f"| {name} | {by_seed} | {np.mean(found):.3f} | {seconds:.0f} |")


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="for the runs")
    command.add_argument("arms", nargs="*", help=", ".join([*SEARCHES, "longer"]))
    command.add_argument("--budget", default="15m")
    command.add_argument("--steps", type=int, default=160)
    arguments = command.parse_args()
    if unknown := set(arguments.arms) - {*SEARCHES, "longer"}:
        command.error(f"there is no arm called {min(unknown)}")
    data, folder = arguments.corpora / "text" / "multi30k", arguments.folder
    common = {"data": data, "language": ["en", "de"], "device": "cpu"}
    for arm in arguments.arms:
        if arm == "longer":
            train_longer(folder, common)
        elif not (folder / arm).exists():
            length = {"budget": arguments.budget, "steps": arguments.steps}
            regraft.search(**common, **length, **SEARCHES[arm], out=folder / arm)
    print_searches(folder)
    print_longer(folder)


if __name__ == "__main__":
    main()
