"""How good is the advice? Each way of ranking four encoders, against their fine-tuned scores.

It first finishes what `ground_truth.py` has left. An adviser's regret is the test points that its
first choice, tuned, is behind the best tuned encoder. `ranker.py` says how to install the peer.
"""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from common import cache_in, kept, parser, print_row, ranked_by_peer, with_interval
from ground_truth import ENCODERS, TASKS, files_of, truth_of
from scipy import stats

import regraft

Scores = Sequence[float]
"""One for each of `ENCODERS`."""


def estimated(task: str, estimator: str, corpora: Path, folder: Path) -> Scores:
    def measure() -> Scores:
        with tempfile.TemporaryDirectory() as out, cache_in(folder / task / "cache"):
            files = files_of(task, corpora, folder)
            run = regraft.probe(**files, encoder=ENCODERS, estimator=estimator, out=out, quiet=True)
        runners = run.results.tasks[0].race.runners
        return [max(e.scores[0] for e in runners if e.encoder == name) for name in ENCODERS]

    return kept(folder / task / f"{estimator}.json", measure)


def by_peer(task: str, python: str, folder: Path) -> Scores:
    """It is given the training and the dev examples, which is all that a probe chooses on."""
    own, data = folder / task, folder / task / "known.jsonl"
    data.write_bytes(b"".join((own / f"{part}.jsonl").read_bytes() for part in ("train", "dev")))
    found = kept(own / "peer.json", lambda: ranked_by_peer(python, data, ENCODERS))
    return [found["scores"][name] for name in ENCODERS]


def fixed_order(task: str, tuned: Mapping[str, Scores]) -> Scores:
    """Each encoder's mean rank on the other tasks."""
    return np.mean([stats.rankdata(own) for name, own in tuned.items() if name != task], axis=0)


def judge(advice: Mapping[str, Mapping[str, Scores]], tuned: Mapping[str, Scores]) -> None:
    print_row("Adviser", "Rank correlation", "Regret", *tuned)
    for adviser, by_task in advice.items():
        taus = [stats.spearmanr(by_task[task], own).statistic for task, own in tuned.items()]
        lost = [max(own) - own[np.argmax(by_task[task])] for task, own in tuned.items()]
        print_row(adviser, with_interval(taus, 2), with_interval(lost), *np.round(lost, 1))


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="that of ground_truth.py")
    command.add_argument("--peer-python", help="without it, the peer is left out")
    arguments = command.parse_args()
    corpora, folder = arguments.corpora, arguments.folder
    truths = {task: [truth_of(task, each, corpora, folder) for each in ENCODERS] for task in TASKS}
    print_row("Task", *ENCODERS)
    for task, own in truths.items():
        print_row(task, *(f"{each.frozen.test:.1f}, {each.tuned.test:.1f}" for each in own))
    tuned = {task: [each.tuned.test for each in own] for task, own in truths.items()}
    advice: dict[str, dict[str, Scores]] = defaultdict(dict)
    for task, own in truths.items():
        advice["The probe's dev score"][task] = [each.frozen.dev for each in own]
        advice["LogME"][task] = estimated(task, "logme", corpora, folder)
        advice["H-score"][task] = estimated(task, "hscore", corpora, folder)
        if arguments.peer_python:
            advice["transformer-ranker"][task] = by_peer(task, arguments.peer_python, folder)
        advice["A fixed order"][task] = fixed_order(task, tuned)
        advice["Tuning all, then dev data"][task] = [each.tuned.dev for each in own]
    judge(advice, tuned)


if __name__ == "__main__":
    main()
