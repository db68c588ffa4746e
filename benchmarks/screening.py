"""How much quicker rough encoders are, and whether they keep the order of layers and encoders.

Every layer of five encoders gets the race's closed-form fit on half of a sample, and its accuracy
on the other half. The precisions take turns on the same batches, and are timed in CPU seconds with
their making included. To measure as an older CPU, set

    ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2 ATEN_CPU_CAPABILITY=avx2
    ONEDNN_MAX_CPU_ISA=AVX512_CORE_VNNI, with --int8-only
"""

import time
from collections import defaultdict

import numpy as np
import torch
from common import BERT, DISTILBERT, DISTILROBERTA, E5, MINILM, banking77, ewt, parser
from scipy.stats import spearmanr

from regraft.core.types import Array
from regraft.encoders.base import Encoder
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.products import weight_levels
from regraft.encoders.rough import on_offer, trial
from regraft.encoders.sources import locate
from regraft.models.pooling import pooled_layers
from regraft.probing.screening import Discriminant
from regraft.tasks.loading import load_task
from regraft.tasks.splits import Corpus

CPU = torch.device("cpu")
EXACT = "float32"
TURNS = 3


class Sample:
    def __init__(self, corpus: Corpus, size: int) -> None:
        chosen = np.random.default_rng(0).choice(len(corpus.inputs), size, replace=False)
        chosen = np.array(sorted(chosen, key=lambda at: sum(map(len, corpus.inputs[at]))))
        self.inputs, self.gold = [corpus.inputs[at] for at in chosen], corpus.gold.take(chosen)
        self.shape = "words" if corpus.task.word_level else "text"
        self.fit, self.held = (self.gold.vectors(np.arange(half, size, 2)) for half in (0, 1))
        self.scores: dict[str, list[float]] = defaultdict(list)

    def run(self, forms: dict[str, Encoder], seconds: dict[str, float]) -> None:
        tokenized = forms[EXACT].tokenizer(self.inputs, self.shape)
        views = [("mean", layer) for layer in range(forms[EXACT].traits.depth + 1)]
        parts = defaultdict(list)
        for turn in np.array_split(np.arange(len(tokenized)), TURNS):
            for precision, encoder in forms.items():
                start = time.process_time()
                parts[precision].append(pooled_layers(encoder, [tokenized[i] for i in turn], views))
                seconds[precision] += time.process_time() - start
        for precision, found in parts.items():
            layers = (torch.cat([part[view] for part in found]).numpy() for view in views)
            self.scores[precision] += map(self.accuracy, layers)

    def accuracy(self, vectors: Array) -> float:
        learner = Discriminant(vectors, self.fit, self.gold)
        head = learner.fit(learner.energy)
        answers = (vectors[self.held] @ head.weight + head.bias).argmax(1)
        return 100 * float(np.mean(answers == self.gold.values[self.held]))

    def agreement(self, precision: str) -> str:
        exact, found = np.array(self.scores[EXACT]), np.array(self.scores[precision])
        gaps, moves = exact[:, None] - exact, np.abs(found - exact)
        swapped = gaps[(gaps > 0) & (found[:, None] < found)]
        share = exact.max() / 100
        return (
            f"Spearman {spearmanr(exact, found).statistic:.3f} over {len(exact)} layers; "
            f"scores move {moves.mean():.2f} (at most {moves.max():.2f}); "
            f"widest gap reversed {swapped.max(initial=0):.2f}; "
            f"regret {exact.max() - exact[found.argmax()]:.2f}; the best score, {exact.max():.1f}, "
            f"has a standard error of {100 * np.sqrt(share * (1 - share) / len(self.held)):.2f}"
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--texts", type=int, default=900, help="from Banking77")
    arguments.add_argument("--sentences", type=int, default=300, help="from EWT")
    arguments.add_argument("--int8-only", action="store_true")
    given = arguments.parse_args()
    samples = {
        "Banking77": Sample(Corpus(load_task(banking77(given.corpora))), given.texts),
        "EWT": Sample(Corpus(load_task(ewt(given.corpora, "dev"))), given.sentences),
    }
    usual = [] if given.int8_only else on_offer(CPU)[:1]
    precisions = sorted({*usual, *["int8"] * bool(weight_levels())})
    for name in (MINILM, E5, DISTILBERT, DISTILROBERTA, BERT):
        encoder = load_encoder(locate(name), Loading(device=CPU))
        forms, seconds, notes = {EXACT: encoder}, {EXACT: 0.0}, {}
        for precision in precisions:
            start = time.process_time()
            forms[precision], noise = trial(encoder, precision)
            seconds[precision] = time.process_time() - start
            notes[precision] = f"noise {noise:.3f}, made in {seconds[precision]:.2f} s"
        for sample in samples.values():
            sample.run(forms, seconds)
        for precision, note in notes.items():
            quicker = seconds[EXACT] / seconds[precision]
            print(f"{name}, {precision}: {quicker:.2f}x of {seconds[EXACT]:.1f} s, {note}")
    for title, sample in samples.items():
        for precision in precisions:
            print(f"{title}, {precision}: {sample.agreement(precision)}")


if __name__ == "__main__":
    main()
