"""Does `regraft pretrain --from` on in-domain text help a probe? Tweets, and their named entities.

The text is that of WNUT 2017's training set, without its labels. No dev or test text is trained on.
"""

from pathlib import Path

from common import DISTILBERT, parser

import regraft
from regraft.core.runs import open_run
from regraft.tasks.suites import load_suite


def main() -> None:
    command = parser(__doc__)
    command.add_argument("folder", type=Path, help="for the runs")
    command.add_argument("--encoder", default=DISTILBERT)
    command.add_argument("--precision", default="float32")
    arguments = command.parse_args()
    adapted, probed = arguments.folder / "adapted", arguments.folder / "probed"
    if not adapted.exists():
        (task,) = load_suite("probing", corpora=arguments.corpora, only=["ner"]).tasks
        texts = [" ".join(words) for words in task.train.inputs]
        regraft.pretrain(from_=arguments.encoder, data=texts, out=adapted, device="cpu")
    if not probed.exists():
        regraft.probe(
            "probing",
            corpora=arguments.corpora,
            task="ner",
            encoder=[arguments.encoder, str(adapted)],
            precision=arguments.precision,
            out=probed,
            device="cpu",
        )
    for row in open_run(adapted).results.rows:
        print(f"{row.task} loss, {row.method}: {row.test:.2f}")
    rows = [row for row in open_run(probed).rows if not row.baseline]
    for name in dict.fromkeys(row.encoder for row in rows):
        best = max((row for row in rows if row.encoder == name), key=lambda row: row.dev)
        print(
            f"{name}: layer {best.layer}, dev {best.dev:.1f}, test {best.test:.1f}, "
            f"{best.interval}, {best.standing}"
        )


if __name__ == "__main__":
    main()
