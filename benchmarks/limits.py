"""The forecast behind --max-latency and --max-size, against what `export --int8` measures.

A tight limit on latency makes the forecast from exports of the lowest layers alone, which is its
hardest case. A second limit, at the true time of each cut, makes it try that cut.
"""

import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import torch
from common import DISTILBERT, MINILM, banking77, parser

import regraft
from regraft.core.limits import Limits, Reach
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import locate
from regraft.models.model import Model
from regraft.probing.candidates import Built, manifest_of
from regraft.probing.fitting import Problem
from regraft.probing.reach import reach_of
from regraft.runtime.head import Decision
from regraft.runtime.manifest import Design
from regraft.shipping.trials import Int8Exporter
from regraft.tasks.loading import load_task
from regraft.tasks.splits import Corpus, make_splits

DEPTHS = (1, 3, 6)
SCORED, TIMED = 20, 200


def processor_ms(folder: Path, texts: list[str]) -> float:
    model, times = regraft.load(folder), []
    for text in texts[:1] + texts:
        start = time.process_time()
        model.predict([text])
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times[1:])


def compare(name: str, problem: Problem, scratch: Path, *, cpu_time: bool) -> None:
    encoder = load_encoder(locate(name), Loading(device=torch.device("cpu")))
    width, outputs = encoder.traits.width, problem.gold.outputs
    design, examples = Design(pooling="mean", layout="text", width=width, outputs=outputs), []
    for at in random.Random(0).sample(range(len(problem.task.train)), TIMED):
        examples.append((problem.task.train.inputs[at][0], problem.task.train.targets[at]))

    def model_at(depth: int) -> Model:
        return Model(encoder.cut(depth), design)

    def forecast(**limits: float) -> Reach:
        start = time.process_time()
        reach = reach_of(model_at, encoder.traits.depth, problem, Limits(**limits), Int8Exporter())
        seconds = time.process_time() - start
        print(
            f"  {Limits(**limits)}: to layer {reach.deepest}; tried {reach.tried}, {seconds:.1f} s"
        )
        return reach

    print(name)
    sized, tight = forecast(max_size_mb=1000), None
    for depth in DEPTHS:
        model, folder = model_at(depth), scratch / f"{width}-{depth}"
        model.save(folder, manifest_of(problem, Built(model, Decision(kind="class")), "linear"))
        scored = examples[: SCORED if cpu_time else TIMED]
        data = [{"text": text, "category": label} for text, label in scored]
        export = regraft.export(folder, out=f"{folder}-int8", int8=True, data=data, quiet=True)
        size, real = export.exported.size_mb, export.exported.median_ms
        if cpu_time:
            real = processor_ms(export.folder, [text for text, _ in examples])
        tight = tight or forecast(max_latency_ms=1.2 * real)
        near = tight if depth == DEPTHS[0] else forecast(max_latency_ms=real)
        foreseen = sized.layers[depth].size_mb
        far, close = (each.layers[depth].latency_ms or 0 for each in (tight, near))
        print(
            f"  layer {depth}: {foreseen:.2f} MB against {size:.2f} ({foreseen / size - 1:+.1%}); "
            f"{real:.2f} ms, foreseen as {far:.2f} ({far / real - 1:+.0%}) under the tight limit "
            f"and {close:.2f} ({close / real - 1:+.0%}) under a near one",
            flush=True,
        )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--encoder", action="append", help="of 6 layers or more")
    options.add_argument("--cpu-time", action="store_true", help="for a busy machine, on 1 thread")
    arguments = options.parse_args()
    corpus = Corpus(load_task(banking77(arguments.corpora)))
    problem = Problem(corpus, make_splits(corpus, 0))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["REGRAFT_CACHE"] = str(Path(scratch, "cache"))
        for name in arguments.encoder or (MINILM, DISTILBERT):
            compare(name, problem, Path(scratch), cpu_time=arguments.cpu_time)


if __name__ == "__main__":
    main()
