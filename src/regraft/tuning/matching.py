"""Tuning for similarity and retrieval: the encoder learns, and the cosine stays the head."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regraft.core.cache import Cache
from regraft.core.types import Array
from regraft.encoders.base import Encoder
from regraft.models.matcher import Matcher, Matching
from regraft.models.model import MAIN, Model
from regraft.objectives.matching import AnsweredQueries, MatchedInputs, ScoredPairs
from regraft.probing.comparison import Comparison
from regraft.probing.lineup import Lineup
from regraft.probing.matched import held_out
from regraft.probing.supply import Supply
from regraft.runtime.search import NO_DOCUMENT
from regraft.training.stages import Stage
from regraft.tuning.cutting import Cutter
from regraft.tuning.deciding import Rule
from regraft.tuning.language import Tutor
from regraft.tuning.learner import Learner, Length, Searched, Session
from regraft.tuning.plan import STRATEGIES, TuningPlan
from regraft.tuning.strategies import Rates, check_freeze, stages

WATCHED_DOCUMENTS = 1000


@dataclass(frozen=True, kw_only=True)
class MatchingLearner(Learner):
    matcher: Callable[[Encoder], Matcher]

    def new_model(self, encoder: Encoder) -> Model:
        return self.matcher(encoder)

    def new_session(self, model: Model, layers: dict[int, Rates], tutor: Tutor | None) -> Session:
        return MatchingSession(self, model, layers, tutor)

    @property
    def searched(self) -> Searched:
        count = len(self.problem.task.documents or ())
        return Searched(min(count, WATCHED_DOCUMENTS + len(self.problem.splits.dev)), count)

    def calibrate(self, model: Model, rule: Rule) -> None:
        if isinstance(model, Matcher) and (documents := self.problem.task.documents):
            model.remember(documents.texts)


class MatchingSession(Session):
    model: Matcher

    def stages(self, examples: Array, length: Length) -> list[Stage]:
        learner, settings = self._learner, self._learner.settings
        corpus = learner.problem.corpus
        loss = AnsweredQueries if corpus.task.documents else ScoredPairs
        own = [name for name, _ in self.model.head.named_parameters(f"heads.{MAIN}")]
        moving = own if STRATEGIES[settings.strategy].moves == "layers" else []
        objective, rates = (
            loss(learner.inputs, examples, corpus),
            dict.fromkeys(moving, settings.rate),
        )
        return stages(settings, length.task, objective, rates, self._layers)

    def logits(self, examples: Array) -> list[Array]:
        if self._learner.problem.task.documents:
            return [self._rankings[index] for index in examples.tolist()]
        return self._ask(examples)

    def glance(self, examples: Array) -> list[Array]:
        """Queries search their own documents and some others, as all would take too long."""
        problem = self._learner.problem
        if (documents := problem.task.documents) is None:
            return self._ask(examples)
        judged = [number for grades in problem.dev.grades or () for number in grades]
        spread = np.linspace(0, len(documents) - 1, WATCHED_DOCUMENTS).astype(int)
        watched = np.union1d([number for number in judged if number < len(documents)], spread)
        self.model.index = lambda: self.model.blocks([documents.texts[int(at)] for at in watched])
        rankings, numbers = self._ask(examples), np.append(watched, NO_DOCUMENT)
        return [np.stack([numbers[each[:, 0].astype(int)], each[:, 1]], 1) for each in rankings]

    @cached_property
    def _rankings(self) -> dict[int, Array]:
        """Once training is over, one pass through the documents serves every split."""
        problem = self._learner.problem
        documents, examples = problem.task.documents, held_out(problem)
        assert documents
        self.model.index = lambda: self.model.blocks(documents.texts)
        return dict(zip(examples.tolist(), self._ask(examples), strict=True))

    def _ask(self, examples: Array) -> list[Array]:
        return self.model.logits([self._learner.problem.corpus.inputs[index] for index in examples])


def matching_learners(
    lineup: Lineup, comparison: Comparison, plan: TuningPlan, name: str, cutter: Cutter
) -> Iterator[tuple[Learner, tuple[object, ...]]]:
    """One for each strategy, with all that decides its training."""
    problem, source = comparison.problem, lineup.sources[name]
    pooling = next(iter(lineup.plan.poolings), None)
    matching = Matching(source, lineup.loading, pooling, pairs=problem.task.paired)
    supply = Supply(source, matching.loading, Cache(), lineup.clock)
    top, width = supply.traits.depth, supply.traits.width
    depth = cutter.depth(supply)

    def load() -> Encoder:
        encoder = supply.encoder(depth)
        supply.release()
        return encoder

    def matcher(encoder: Encoder) -> Matcher:
        return matching.matcher(encoder, width, top=depth == top)

    first, documents = matcher(load()), problem.task.documents
    inputs = MatchedInputs(first, problem.corpus.inputs, documents.texts if documents else ())
    if documents and len(documents) > WATCHED_DOCUMENTS:
        comparison.warn(
            "during training, dev queries search only their own documents and "
            f"{WATCHED_DOCUMENTS:,} others, so the curves are too high. Final scores are on all."
        )
    for strategy in plan.strategies:
        rows = len(problem.splits.train)
        settings = plan.settings(
            strategy, kind=problem.task.kind, rows=rows, width=width, depth=depth
        )
        check_freeze(first.encoder, settings)
        learner = MatchingLearner(
            problem=problem,
            load=load,
            design=first.design,
            settings=settings,
            inputs=inputs,
            matcher=matcher,
        )
        yield learner, (problem.fingerprint, supply.fingerprint, first.design, settings)
