"""A source opened and its columns settled: by a rule if one is called for, or else by inference."""

from collections.abc import Callable
from typing import NamedTuple

from regraft.core.errors import InputError
from regraft.core.types import MATCHING_KINDS
from regraft.core.wording import listed
from regraft.data.held import Held
from regraft.data.sources import Data
from regraft.data.table import Hints, Table
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.rules.catalogue import RULES, Rule, rule_named
from regraft.tasks.rules.deriving import cannot_give, derive, rules_for
from regraft.tasks.tables.asked import as_stated, infer_asked, match_asked
from regraft.tasks.tables.layout import Layout, NoLabels, match_layout
from regraft.tasks.tables.matching import infer_matching, match_matching, queries_by_name
from regraft.tasks.tables.survey import Survey

Opener = Callable[[Data, Hints], Table]


class Opened(NamedTuple):
    survey: Survey
    layout: Layout
    rule: Rule | None = None


def open_training(data: Data, reading: Reading, opener: Opener) -> Opened:
    rule = rule_named(reading.task) if reading.task else None
    if rule and reading.kind not in (None, rule.kind):
        raise InputError(f"--task {rule.name} is of kind {rule.kind}. Leave out --kind.")
    table = opener(data, reading.hints())
    if rule is None and (reading.label or not table.for_rules):
        survey = _survey(table)
        reading = as_stated(survey, reading)
        if reading.kind in MATCHING_KINDS:
            return Opened(survey, infer_matching(survey, reading))
        return Opened(survey, queries_by_name(survey, reading) or infer_asked(survey, reading))
    corpus = _held(table)
    rule = rule or _only_rule(corpus, reading)
    if derived := derive(corpus, rule, reading.text):
        return Opened(*derived, rule)
    raise cannot_give(corpus, rule)


def open_like(data: Data, like: Schema, reading: Reading, opener: Opener) -> Opened:
    """What a rule made can also be scored on a table that has the answers written out."""
    rule = None if reading.label else rule_for(like, reading)
    table = opener(data, reading.hints(None if reading.task else like))
    if rule is None:
        survey = _survey(table)
        match = match_matching if like.kind in MATCHING_KINDS else match_asked
        return Opened(survey, match(survey, like, reading))
    corpus = _held(table)
    if derived := derive(corpus, rule, reading.text):
        return Opened(*derived, rule)
    survey = _survey(corpus.table())
    if table.sentences and (table.named or reading.task):
        raise cannot_give(corpus, rule)
    return Opened(survey, match_layout(survey, like, reading))


def rule_for(trained: Schema, reading: Reading) -> Rule | None:
    """The one that was asked for, or else the one that made the model's training data."""
    rule = rule_named(reading.task) if reading.task else RULES.get(trained.derived or "")
    if rule and rule.kind != trained.kind:
        raise InputError(f"--task {rule.name} does not fit a model of kind {trained.kind}.")
    return rule


def _survey(table: Table) -> Survey:
    survey = Survey(table)
    if not survey.held:
        raise survey.notes.error("has no rows.")
    return survey


def _held(table: Table) -> Held:
    corpus = Held(table)
    if next(corpus.table().rows, None) is None:
        raise table.notes.error("has no rows.")
    return corpus


def _only_rule(corpus: Held, reading: Reading) -> Rule:
    rules = [rule for rule in rules_for(corpus) if reading.kind in (None, rule.kind)]
    if len(rules) == 1:
        return rules[0]
    table = corpus.table()
    names = listed((rule.name for rule in rules or rules_for(corpus)), len(RULES))
    problem = f"Choose what to learn with --task: {names}." if names else "They have no labels."
    raise NoLabels(f"holds {table.format}. {problem}", file=table.notes.source)
