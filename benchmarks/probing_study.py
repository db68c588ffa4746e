"""Liu et al.'s study: BERT-base, a small encoder beside its twin, GPT-2, and the four probes.

Each study is one call of `regraft.probe`. Finished ones are kept in the folder, and a stopped one
resumes. Peak memory counts mapped files too, and is that of the whole process, so measure one
study at a time.
"""

import random
import resource
from pathlib import Path

from common import BERT, MINILM, parser

import regraft
from regraft.core.runs import open_run
from regraft.core.types import PROBES
from regraft.reporting.capacity import diagnoses_of
from regraft.reporting.contests import outcomes_of
from regraft.tasks.suites import load_suite
from regraft.tasks.task import Examples

STUDIES = {
    "bert": {"encoder": BERT},
    "small": {"encoder": MINILM},
    "untrained": {"encoder": f"untrained:{MINILM}"},
    "gpt2": {"encoder": "openai-community/gpt2", "task": ["ccg", "semtag", "ps-role"]},
}
CAPACITY_TASKS = ["ner", "ged", "conjunct", "great-grandparent"]
CAPACITY_LAYER = 3  # The middle one, fixed beforehand.
CAPACITY_SENTENCES = 3400  # As many as WNUT 2017 has, so that the four tasks are of one size.


def suite(name: str, corpora: Path, out: Path, precision: str) -> None:
    if out.exists():
        return
    run = regraft.probe(
        "probing", corpora=corpora, out=out, precision=precision, device="cpu", **STUDIES[name]
    )
    seconds = run.results.seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{name}: {run.report}; extraction {seconds['extract']:.0f} s, fitting "
        f"{seconds['fit']:.0f} s, in all {seconds['total']:.0f} s; peak memory {peak:.1f} GB",
        flush=True,
    )


def rows(examples: Examples | None) -> list[dict[str, object]]:
    pairs = zip(examples.inputs, examples.targets, strict=True) if examples else ()
    return [{"words": words, "tags": tags} for words, tags in pairs]


def capacity(name: str, corpora: Path, out: Path, precision: str) -> None:
    if not out.exists():
        (task,) = load_suite("probing", corpora=corpora, only=[name]).tasks
        train = rows(task.train)
        if task.dev and len(train) > CAPACITY_SENTENCES:
            train = random.Random(0).sample(train, CAPACITY_SENTENCES)
        regraft.probe(
            train,
            dev=rows(task.dev) or None,
            test=[rows(each) for each in task.tests.values()],
            kind=task.kind,
            metric=task.metric,
            positive=task.positive,
            encoder=MINILM,
            layers=CAPACITY_LAYER,
            probe=PROBES,
            out=out,
            precision=precision,
            device="cpu",
        )
    (outcome,) = outcomes_of(open_run(out).results)
    scores = ", ".join(f"{row.method} {row.test:.1f}" for row in outcome.rows)
    print(f"{name}: {scores}. {diagnoses_of(outcome)[0].sentence}", flush=True)


def main() -> None:
    every = [*STUDIES, *CAPACITY_TASKS]
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="where the runs are kept")
    command.add_argument("studies", nargs="*", help=f"of {', '.join(every)}; all by default")
    command.add_argument("--precision", default="float32", help="bfloat16 is quicker on some CPUs")
    arguments = command.parse_args()
    for name in arguments.studies or every:
        study = suite if name in STUDIES else capacity
        study(name, arguments.corpora, arguments.folder / name, arguments.precision)


if __name__ == "__main__":
    main()
