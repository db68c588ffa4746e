"""MQAN and T5 on decaNLP, trained small: alone, jointly, ablated, zero-shot and transferred.

Finished runs are kept in the folder, and a stopped one resumes. A budget is wall time, so give the
script a core of its own.
"""

from dataclasses import dataclass
from pathlib import Path

from common import parser

import regraft
from regraft.core.runs import open_run
from regraft.multitasking.exams import reported, splits_of
from regraft.reporting.multitask import Transcript
from regraft.tasks.questions.loading import load_questions
from regraft.tasks.questions.scoring import tally
from regraft.tasks.questions.trivial import trivial

SUITES = Path(__file__).parent / "deca"
JOINT = ("mqan", "t5")
SUBSET = {"task": ["squad", "qasrl", "sst", "woz"], "steps": 800, "scored": 400}
ARMS = {
    "woz": {"model": "mqan", "task": "woz", "budget": "15m"},
    "mqan": {"model": "mqan", "budget": "15m"},
    "t5": {"model": "google-t5/t5-small", "budget": "10m", "batch_tokens": 512},
    **{
        f"subset-{model}": {"model": model, **SUBSET}
        for model in ("s2s", "self-attention", "coattention", "mqan")
    },
    "subset-anti-curriculum": {"model": "mqan", "first": "squad", **SUBSET},
}
TRANSFER = {"steps": 120, "scored": 200}
TEST_EXAMPLES = 200


@dataclass(frozen=True)
class Study:
    corpora: Path
    folder: Path

    def trained(self, arm: str, suite: object = "deca", **how: object) -> Path:
        if not (out := self.folder / arm).exists():
            how = how or ARMS[arm]
            regraft.multitask(suite, corpora=self.corpora, out=out, device="cpu", **how)
        return out

    def show(self, run: Path) -> None:
        transcript = Transcript(open_run(run).results)
        headers, rows = transcript.table()
        print(transcript.headline(), f"It took {transcript.joint.curve[-1].step:,} steps.")
        for cells in (headers, *rows):
            print("|", " | ".join(cells), "|")
        print(*transcript.findings(), *transcript.cautions(), sep="\n")

    def test(self, arm: str, suite: object) -> None:
        """A budget chooses its own sample, and this one is the same for every model."""
        how = {"corpora": self.corpora, "limit": TEST_EXAMPLES, "device": "cpu"}
        found = regraft.evaluate(self.trained(arm), suite, **how)
        for task in load_questions(suite, corpora=self.corpora, scored=TEST_EXAMPLES).tasks:
            questions, own = splits_of(task)[reported(task)], found.tasks[task.name]
            rule, answers = trivial(task, questions)
            floor = tally(task, questions, answers).score
            print(f"| {task.name} | {floor:.1f} ({rule}) | {own.scores} | {own.interval} |")
        print(f"| sum | | {found.score} | {found.interval} |")

    def measure(self, arm: str) -> None:
        print(f"\n{arm}")
        if arm in ARMS:
            self.show(self.trained(arm))
        elif "-" in arm:
            test, _, model = arm.rpartition("-")
            self.test(model, "deca" if test == "test" else SUITES / "zero_shot.toml")
        else:
            start = self.trained("mqan")
            self.show(self.trained(arm, SUITES / f"{arm}.toml", from_=start, **TRANSFER))


def main() -> None:
    known = [*ARMS, *(f"{test}-{arm}" for test in ("test", "zero-shot") for arm in JOINT)]
    known += ["czech", "ner"]
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="for the runs")
    command.add_argument("--arm", action="append", choices=known, help="all by default")
    arguments = command.parse_args()
    for arm in arguments.arm or known:
        Study(arguments.corpora, arguments.folder).measure(arm)


if __name__ == "__main__":
    main()
