"""transformer-ranker in `bestlayer` mode, on a JSON Lines file. Prints each encoder's score.

It needs an environment of its own: pip install 'transformer-ranker==0.2.*' 'datasets<4'
"""

import json
import sys
from pathlib import Path

from datasets import ClassLabel, Dataset, Sequence
from transformer_ranker import TransformerRanker


def main() -> None:
    path, *encoders = sys.argv[1:]
    rows = [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]
    text, dataset = next(iter(rows[0])), Dataset.from_list(rows)
    if text == "tokens":  # It takes tags only as numbers.
        tags = ClassLabel(names=sorted({tag for row in rows for tag in row["label"]}))
        rows = [row | {"label": tags.str2int(row["label"])} for row in rows]
        dataset = Dataset.from_list(rows).cast_column("label", Sequence(tags))
    pair = {"text_pair_column": "text2"} if "text2" in rows[0] else {}
    ranker = TransformerRanker(dataset, text_column=text, label_column="label", **pair)
    result = ranker.run(encoders, layer_aggregator="bestlayer", device="cpu")
    print(json.dumps({name: float(score) for name, score in result.scores.items()}))


if __name__ == "__main__":
    main()
