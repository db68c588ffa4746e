"""One probe on EWT's 204,577 training words by 768 features, against scikit-learn.

scikit-learn runs to its default tolerance on features that are already standardised. Ours starts
from the cached half-precision features, and must reach an objective value as low.
"""

import time

import numpy as np
import torch
from common import BERT, ewt, parser
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from regraft.core.cache import Cache
from regraft.core.types import Array
from regraft.encoders.loading import Loading, load_encoder
from regraft.encoders.sources import locate
from regraft.probing.designs import design_of
from regraft.probing.features import Features
from regraft.probing.solver import Solver
from regraft.tasks.loading import load_task
from regraft.tasks.splits import Corpus

LAYER = 6
PENALTY = 76.8  # What the search chooses for this layer.


def main() -> None:
    corpus = Corpus(load_task(ewt(parser(__doc__).parse_args().corpora)))
    encoder = load_encoder(locate(BERT), Loading(device=torch.device("cpu")))
    with Cache() as cache:
        features = Features(encoder, corpus.inputs, "words", cache)
        with features.matrix(("mean", LAYER)) as stored:
            matrix = np.array(stored)
    tags, rows = corpus.gold.values, np.arange(len(matrix))
    mean, spread = matrix.mean(0, np.float64), matrix.astype(np.float32).std(0, np.float64)
    standard = ((matrix - mean) / spread).astype(np.float32)

    def objective(weight: Array, bias: Array) -> float:
        logits = (standard @ weight.astype(np.float32)).astype(np.float64) + bias
        loss = -log_softmax(logits, axis=1)[rows, tags].sum()
        return float(loss + PENALTY / 2 * np.square(weight).sum())

    start = time.perf_counter()
    peer = LogisticRegression(C=1 / PENALTY, max_iter=1000).fit(standard, tags)
    theirs, target = time.perf_counter() - start, objective(peer.coef_.T, peer.intercept_)
    print(f"scikit-learn on {matrix.shape}: {theirs:.1f} s, objective {target:.1f}")
    for tolerance in 3e-3 / 3.0 ** np.arange(8):
        start = time.perf_counter()
        head = Solver(design_of(matrix, rows), "tags", tags, corpus.gold.known, tolerance).fit(
            PENALTY
        )
        ours = time.perf_counter() - start
        reached = objective(head.weight * spread[:, None], head.bias + mean @ head.weight)
        print(f"regraft at tolerance {tolerance:.0e}: {ours:.1f} s, objective {reached:.1f}")
        if reached <= target:
            print(f"{theirs / ours:.2f}x at the same objective value")
            return
    print("regraft did not reach that objective value")


if __name__ == "__main__":
    main()
