"""Every rule, by the name that `--task` takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from regraft.core.errors import require_choice
from regraft.core.types import Kind
from regraft.data.coreference import as_documents
from regraft.data.m2 import INCORRECT
from regraft.data.table import Table
from regraft.tasks.rules import constituents, dependencies, mentions, words
from regraft.tasks.rules.dependencies import ARC, arc_or_not, graphs, labels, trees
from regraft.tasks.rules.found import Finder
from regraft.tasks.rules.words import column_of, mostly, supersense


@dataclass(frozen=True)
class Rule:
    """It is scored by the first metric of its kind, unless it names another."""

    name: str
    kind: Kind
    finders: Sequence[Finder]
    needs: str
    """The formats that can give it, for a message."""
    metric: str | None = None
    positive: str | None = None
    attaches: bool = False
    regroup: Callable[[Table], Table] | None = None


_BRACKETS = "bracketed trees"
_LEX = "CoNLL-U-Lex"
_TREES = "dependency trees, as in CoNLL-U"
_GRAPHS = "SDP, or CoNLL-U with enhanced dependencies in DEPS"

_RULES = (
    Rule(
        "pos",
        "tags",
        [column_of("upos", telltale=mostly("NOUN", "VERB", "PUNCT"))],
        "CoNLL-U with UPOS, or CoNLL columns with those tags",
    ),
    Rule(
        "xpos",
        "tags",
        [column_of("xpos", "pos", "pos tags", telltale=mostly("NN", "NNP", "DT", "IN"))],
        "bracketed trees, CoNLL-U with XPOS, SDP, or CoNLL columns with Penn tags",
    ),
    Rule(
        "ccg",
        "tags",
        [column_of("ccg", "supertag", telltale=words.are_supertags)],
        "CCGbank's AUTO files, or CoNLL columns with supertags",
    ),
    Rule("parent", "tags", [constituents.ancestor(1)], _BRACKETS),
    Rule("grandparent", "tags", [constituents.ancestor(2)], _BRACKETS),
    Rule("great-grandparent", "tags", [constituents.ancestor(3)], _BRACKETS),
    Rule(
        "semtag",
        "tags",
        [column_of("semtag", telltale=mostly("CON", "NIL", "DEF", "PRO"))],
        "CoNLL columns with semantic tags, as in the Parallel Meaning Bank",
    ),
    Rule("ps-role", "sparse", [supersense("ss")], _LEX),
    Rule("ps-function", "sparse", [supersense("ss2")], _LEX),
    Rule(
        "factuality",
        "wordnumber",
        [column_of("factuality", telltale=words.are_scores, dense=False)],
        "the It-Happened table itself, or CoNLL columns with a number or _ for each word",
    ),
    Rule(
        "chunk",
        "spans",
        [column_of("chunk", "chunks", "chunk tags", telltale=words.are_chunks)],
        "CoNLL columns with tags such as B-NP",
    ),
    Rule(
        "ner",
        "spans",
        [column_of("ner", "ner tags", telltale=words.are_entities)],
        "CoNLL columns with tags such as B-PER",
    ),
    Rule(
        "ged",
        "tags",
        [column_of("ged", telltale=words.are_errors)],
        "M2, or a word and then c or i on each line",
        metric="f1",
        positive=INCORRECT,
    ),
    Rule(
        "conjunct",
        "spans",
        [constituents.conjuncts, dependencies.conjuncts(trees)],
        f"{_BRACKETS} or {_TREES}",
    ),
    Rule("syntax-arc", "wordpair", [arc_or_not(trees)], _TREES, positive=ARC, attaches=True),
    Rule("syntax-label", "wordpair", [labels(trees)], _TREES),
    Rule("semantic-arc", "wordpair", [arc_or_not(graphs)], _GRAPHS, positive=ARC, attaches=True),
    Rule("semantic-label", "wordpair", [labels(graphs)], _GRAPHS),
    Rule(
        "coreference",
        "wordpair",
        [mentions.coreferent_or_not],
        "CoNLL-2012, or CoNLL-U with Entity= in MISC",
        positive=mentions.COREFERENT,
        regroup=as_documents,
    ),
)
RULES = {rule.name: rule for rule in _RULES}


def rule_named(name: str) -> Rule:
    require_choice("--task", name, RULES)
    return RULES[name]
