"""The coreference rule: do two mentions, of one word each, name the same thing?"""

from collections import defaultdict

from regraft.core.types import Input
from regraft.data.coreference import COLUMN, clusters_at
from regraft.data.table import Cell, Row
from regraft.tasks.cells import LeftOut, cell_at, items_of, spelling
from regraft.tasks.rules.draws import NEGATIVE, Draws
from regraft.tasks.rules.found import Found, filled
from regraft.tasks.tables.survey import Survey

COREFERENT = "coreferent"
MOST_ANTECEDENTS = 50
"""Without a limit, the pairs of a novel's hero would grow with the square of its length."""


def coreferent_or_not(survey: Survey) -> Found | None:
    column = filled(survey, COLUMN)
    if column is None or not any("(" in item for item in column.vocabulary):
        return None

    def answers(row: Row, words: Input) -> Cell:
        marks = items_of(cell_at(row[1], column.index))
        if len(marks) != len(words):
            raise LeftOut("the words and the labels differ in number")
        mentions = {at: c for at, mark in enumerate(marks) if (c := clusters_at(spelling(mark)))}
        pairs, capped = _pairs(mentions, words)
        if capped:
            survey.notes.say(
                f"a mention with more than {MOST_ANTECEDENTS} antecedents is paired with "
                f"{MOST_ANTECEDENTS} of them, drawn at random."
            )
        return pairs

    return Found(answers, [column])


def _pairs(mentions: dict[int, list[str]], words: Input) -> tuple[list[tuple[int, int, str]], bool]:
    strings = defaultdict(set)
    for at, clusters in mentions.items():
        for cluster in clusters:
            strings[cluster].add(words[at])
    if sum(len(each) > 1 for each in strings.values()) < 2:
        return [], False
    draws, pairs, capped = Draws(words), [], False
    earlier: list[int] = []
    members: dict[str, set[int]] = defaultdict(set)
    for later, clusters in mentions.items():
        same = set[int]().union(*(members[cluster] for cluster in clusters))
        antecedents = sorted(at for at in same if words[at] != words[later])
        if len(antecedents) > MOST_ANTECEDENTS:
            pool, capped = antecedents, True
            antecedents = [pool.pop(draws.below(len(pool))) for _ in range(MOST_ANTECEDENTS)]
        others = [at for at in earlier if at not in same] if antecedents else []
        for at in antecedents:
            pairs.append((later + 1, at + 1, COREFERENT))
            if others:
                pairs.append((later + 1, others[draws.below(len(others))] + 1, NEGATIVE))
        earlier.append(later)
        for cluster in clusters:
            members[cluster].add(later)
    return sorted(pairs), capped
