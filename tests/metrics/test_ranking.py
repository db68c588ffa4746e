"""Retrieval metrics against trec_eval, and average precision against scikit-learn."""

import numpy as np
import pytest
import pytrec_eval
from sklearn.metrics import average_precision_score

from regraft.core.documents import ITSELF, Documents
from regraft.metrics.names import METRICS
from regraft.metrics.ranking import grade_ranking
from regraft.metrics.scores import AveragePrecision
from regraft.runtime.head import Decision
from regraft.runtime.search import Leaders
from regraft.tasks.retrieval import in_order
from regraft.tasks.scoring import tally
from regraft.tasks.targets import Gold

THEIRS = {"ndcg@10": "ndcg_cut_10", "recall@1": "recall_1", "recall@10": "recall_10"}
THEIRS |= {"recall@100": "recall_100", "mrr@10": "recip_rank"}


@pytest.mark.parametrize("metric", METRICS["retrieval"])
@pytest.mark.parametrize("levels", [5, 10**6], ids=["many ties", "no ties"])
def test_a_metric_equals_that_of_trec_eval(metric, levels):
    random, names = np.random.default_rng(0), [f"d{number}" for number in range(300)]
    ids = in_order(Documents("", names, names)).ids
    scores = random.integers(levels, size=(50, len(ids))).astype(np.float32)
    judged = [
        {str(name): int(random.integers(1, 4)) for name in random.choice([*ids, "lost"], count)}
        for count in random.integers(1, 40, 50)
    ]
    leaders = Leaders(len(scores))
    for block in np.array_split(scores, 4, axis=1):
        leaders.add(block)
    rankings = Decision(kind="retrieval").values(leaders.rankings())
    ours = tally(Gold.of_queries(judged, ids), rankings, metric)

    run = {str(at): dict(zip(ids, row.tolist(), strict=True)) for at, row in enumerate(scores)}
    qrels = {str(at): grades for at, grades in enumerate(judged)}
    measures = {"ndcg_cut.10", "recall.1,10,100", "recip_rank"}
    found = pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)
    theirs = np.array([found[str(at)][THEIRS[metric]] for at in range(len(scores))])
    if metric == "mrr@10":
        theirs[theirs < 0.1] = 0
    assert theirs.any()
    assert ours.scores(np.eye(len(scores))) == pytest.approx(100 * theirs, abs=1e-9)


def test_a_query_that_finds_itself_loses_no_place():
    assert grade_ranking("recall@1", [7, 3, 5], {7: ITSELF, 3: 1}) == 1


def test_average_precision_equals_that_of_scikit_learn_under_any_weights():
    random = np.random.default_rng(0)
    alike, weights = random.random(200) < 0.3, random.integers(4, size=(200, 5)).astype(float)
    scores = (alike + random.normal(size=200)).round(1)
    theirs = [100 * average_precision_score(alike, scores, sample_weight=w) for w in weights.T]
    assert AveragePrecision(alike, scores).scores(weights) == pytest.approx(theirs)
