"""A whole cold run, start-up included, against transformer-ranker in `bestlayer` mode.

Both get the same examples and two encoders that are already downloaded. The peer needs its own
environment: pip install 'transformer-ranker==0.2.*' 'datasets<4'
"""

import json
import random
import tempfile
from pathlib import Path

from common import DISTILBERT, MINILM, banking77, ewt, parser, probe_command, seconds

from regraft.encoders.sources import locate
from regraft.tasks.loading import load_task

PEER = """
import json, sys
from datasets import ClassLabel, Dataset, Sequence
from transformer_ranker import TransformerRanker

rows = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
text, dataset = next(iter(rows[0])), Dataset.from_list(rows)
if text == "tokens":  # It takes tags only as numbers.
    tags = ClassLabel(names=sorted({tag for row in rows for tag in row["label"]}))
    rows = [row | {"label": tags.str2int(row["label"])} for row in rows]
    dataset = Dataset.from_list(rows).cast_column("label", Sequence(tags))
ranker = TransformerRanker(dataset, text_column=text, label_column="label")
print(ranker.run(sys.argv[2:], layer_aggregator="bestlayer", device="cpu"))
"""


def write_sample(source: Path, count: int, path: Path) -> None:
    task = load_task(source)
    examples = list(zip(task.train.inputs, task.train.targets, strict=True))
    rows = [
        {"tokens": item, "label": target} if task.word_level else {"text": item[0], "label": target}
        for item, target in random.Random(0).sample(examples, count)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--peer-python", required=True)
    arguments = options.parse_args()
    for name in (MINILM, DISTILBERT):
        locate(name)
    for title, source, count in [
        ("Banking77", banking77(arguments.corpora), 4000),
        ("EWT", ewt(arguments.corpora), 2500),
    ]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            data = folder / "sample.jsonl"
            write_sample(source, count, data)
            command = probe_command(data, "-e", MINILM, "-e", DISTILBERT, "--out", folder / "run")
            ours = seconds(command, REGRAFT_CACHE=folder / "cache")
            theirs = seconds([arguments.peer_python, "-c", PEER, str(data), MINILM, DISTILBERT])
            results = json.loads((folder / "run" / "results.json").read_text(encoding="utf-8"))
        print(f"{title}: regraft {ours:.1f} s, peer {theirs:.1f} s, {theirs / ours:.2f}x")
        print(f"  {results['seconds']}", flush=True)


if __name__ == "__main__":
    main()
