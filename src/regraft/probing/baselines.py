"""What can be had with no encoder."""

from regraft.core.types import MATCHING_KINDS
from regraft.probing.candidates import Built, Candidate, Cost, latencies, refitted_head
from regraft.probing.fitting import Problem, fit_candidate
from regraft.probing.learners import Counter, MakeLearner, linear
from regraft.probing.matched import answered, held_out
from regraft.runtime.baseline import BaselineModel
from regraft.runtime.lexical import BM25, WordCosine
from regraft.runtime.terms import Baseline, Terms

MOST_WEIGHTS = 4_000_000
_NAMES: dict[Baseline, str] = {
    "majority": "majority label",
    "tfidf": "TF-IDF",
    "lexicon": "most frequent tag",
    "overlap": "word overlap",
}
_RENAMED: dict[str, dict[Baseline, str]] = {
    "number": {"majority": "mean value", "lexicon": "mean by word"},
    "choice": {"majority": "first option"},
}


def fit_baselines(problem: Problem) -> list[Candidate]:
    if problem.task.kind in MATCHING_KINDS:
        return [_lexical(problem)]
    methods: list[Baseline] = ["majority", "lexicon" if problem.task.word_level else "tfidf"]
    if problem.task.kind == "answer":
        methods = ["overlap"]
    return [_fit(problem, method) for method in methods]


def _lexical(problem: Problem) -> Candidate:
    inputs, documents = problem.corpus.inputs, problem.task.documents
    model: BM25 | WordCosine
    if documents:
        model, name, method = BM25.learn(documents.texts), "BM25", "bm25"
    else:
        texts = [text for index in problem.splits.train for text in inputs[index]]
        model, name, method = WordCosine.learn(texts), "TF-IDF cosine", "tfidf"
    asked = [inputs[index] for index in held_out(problem)]
    fit, decision = answered(problem, model.logits(asked))
    built, words = Built(model, decision), sum(len(" ".join(item).split()) for item in asked)
    return Candidate(
        name=name,
        method=method,
        baseline=True,
        balanced=False,
        fit=fit,
        cost=Cost.of(model, words / len(asked), *latencies(problem, [built])),
        build=lambda _: built,
    )


def _fit(problem: Problem, method: Baseline) -> Candidate:
    task, inputs = problem.task, problem.corpus.inputs
    make: MakeLearner = linear if method in ("tfidf", "overlap") else Counter
    most = None
    if method == "tfidf":
        most = MOST_WEIGHTS // max(1, problem.gold.known) // (4 if task.paired else 1)
    training = [inputs[index] for index in problem.splits.train]
    terms = Terms.learn(method, training, word_level=task.word_level, most=most)
    matrix = terms(inputs)
    fit = fit_candidate(problem, matrix, make)
    built = Built(BaselineModel(terms, fit.head), fit.decision(problem))

    def build(refit: bool) -> Built:
        if not refit:
            return built
        every = Terms.learn(method, inputs, word_level=task.word_level, most=most)
        head = refitted_head(problem, every(inputs), make, fit.settings)
        return Built(BaselineModel(every, head), fit.decision(problem, refit=True))

    operations = matrix.nnz / len(inputs) * len(fit.head.bias)
    return Candidate(
        name=(_NAMES | _RENAMED.get(problem.gold.kind, {}))[method],
        method=method,
        baseline=True,
        penalty=fit.settings.penalty,
        balanced=fit.settings.balanced,
        fit=fit,
        cost=Cost.of(built.model, operations, *latencies(problem, [built])),
        build=build,
    )
