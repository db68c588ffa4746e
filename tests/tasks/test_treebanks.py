import json

import numpy as np
import pytest

import regraft
from regraft.core.errors import InputError
from regraft.runtime.head import Decision
from regraft.runtime.manifest import Manifest, write_model
from regraft.tasks.breakdown import Judged
from regraft.tasks.loading import load_task
from regraft.tasks.reading import Reading
from regraft.tasks.splits import Corpus, make_splits
from regraft.tasks.targets import Gold

TREEBANK = """\
# sent_id = a
# text = Ada didn't go
1 Ada Ada PROPN _ _ 4 nsubj 4:nsubj _
2-3 didn't _ _ _ _ _ _ _ _
2 did do AUX _ _ 4 aux 4:aux _
3 n't not PART _ _ 4 advmod 4:advmod _
3.1 go go VERB _ _ _ _ 4:conj _
4 go go VERB _ _ 0 root 0:root SpaceAfter=No

1 Go go VERB _ _ 0 root _ _
2 today today NOUN _ _ 1 obl:tmod _ _
3 ! ! PUNCT _ _ 1 punct _ _

"""
TREES = [("4:nsubj", "4:aux", "4:advmod", "0:root"), ("0:root", "1:obl:tmod", "1:punct")]
WORDS = [("Ada", "did", "n't", "go"), ("Go", "today", "!")]
HEADS = [[4, 4, 4, 0], [0, 1, 1]]
RELATIONS = [["nsubj", "aux", "advmod", "root"], ["root", "obl:tmod", "punct"]]


def tabbed(text):
    lines = text.splitlines(keepends=True)
    return "".join(line if line[0] == "#" else line.replace(" ", "\t") for line in lines)


def save(path, text=TREEBANK):
    path.write_text(tabbed(text), encoding="utf-8")
    return path


def with_arcs(arc):
    """The treebank, with the head and the relation that `arc` gives each word's number."""
    rows = [line.split(" ") for line in TREEBANK.split("\n")]
    return "\n".join(
        " ".join([*row[:6], *arc(int(row[0])), *row[8:]] if row[0].isdigit() else row)
        for row in rows
    )


def load(data, **options):
    return load_task(data, reading=Reading.of(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "tree"},
        {"label": "head"},
        {"label": ["deprel", "head"]},
        {"kind": "tree", "label": "deprel"},
    ],
)
def test_conllu_is_read_as_trees(tmp_path, options):
    task = load(save(tmp_path / "t.conllu"), **options)
    assert (task.kind, task.metric, task.label) == ("tree", "las", ("head", "deprel"))
    assert (task.train.inputs, task.train.targets, task.warnings) == (WORDS, TREES, ())


@pytest.mark.parametrize(
    ("names", "options"),
    [(("heads", "relations"), {"kind": "tree"}), (("up", "role"), {"label": ["up", "role"]})],
)
@pytest.mark.parametrize("spaced", [False, True])
def test_lists_are_read_as_trees(names, options, spaced):
    table = dict(zip(["words", *names], [WORDS, HEADS, RELATIONS], strict=True))
    if spaced:
        table = {name: [" ".join(map(str, cell)) for cell in table[name]] for name in table}
        options = options | {"kind": "tree"}
    task = load(table, **options)
    assert (task.train.inputs, task.train.targets) == (WORDS, TREES)


def test_unnamed_columns_are_found_by_their_content(tmp_path):
    rows = [line.split(" ") for line in TREEBANK.split("\n")]
    text = "\n".join(" ".join(row[:8]) for row in rows if row[0].isdigit() or not row[0])
    task = load(save(tmp_path / "t.conll", text), kind="tree")
    assert (task.train.inputs, task.train.targets) == (WORDS, TREES)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("4 advmod", "5 advmod", 6, "word 3 is '5', which is outside the sentence"),
        ("4 advmod", "-1 advmod", 6, "outside the sentence"),
        ("4 aux", "_ aux", 5, "not a whole number"),
        ("1 punct", "3 punct", 12, "the word itself"),
        ("0 root 0", "2 root 0", 5, "words 2, 4 form a cycle"),
        ("No\n\n", "No\n", 9, "word 5 of its sentence is numbered '1'"),
    ],
)
def test_a_broken_tree_names_its_line(tmp_path, old, new, line, cause):
    with pytest.raises(InputError, match=rf"t\.conllu\D+{line}\b.*{cause}"):
        load(save(tmp_path / "t.conllu", TREEBANK.replace(old, new)), kind="tree")


def test_several_roots_and_a_blind_test_file_give_warnings(tmp_path):
    save(tmp_path / "train.conllu", TREEBANK.replace("1 punct", "0 punct"))
    save(tmp_path / "test.conllu", with_arcs(lambda _: "__"))
    task = load(tmp_path, kind="tree")
    assert not task.tests
    assert "has no labels" in task.warnings[0]
    assert "several roots, and a model gives one (line 10)" in task.warnings[1]


def test_attachment_scores_count_punctuation_and_ignore_subtypes(tmp_path):
    corpus = Corpus(load(save(tmp_path / "t.conllu"), kind="tree"))
    given = [("4:aux", "4:aux", "2:advmod", "0:root"), ("0:root", "1:obl", "2:punct")]
    labels = [*corpus.gold.labels, "obl"]
    corpus = Corpus(corpus.task, labels)
    answers = Gold.of("tree", given, labels).values
    assert corpus.gold.targets(answers) == given
    judged = Judged(corpus, np.arange(2), answers, np.linspace(0.9, 0.3, 7))
    assert judged.tally().score == pytest.approx(100 * 4 / 7)
    assert judged.tally(metric="uas").score == pytest.approx(100 * 5 / 7)
    assert 0 < judged.chance(0) < judged.tally().score
    breakdown = judged.breakdown("test", seed=0, with_text=True)
    scores = {each.label: each.f1 for each in breakdown.classes}
    assert scores == {"advmod": 0, "aux": 66.67, "nsubj": 0, "obl": 100, "punct": 0, "root": 100}
    assert [(each.gold, each.predicted) for each in breakdown.mistakes] == [
        ("nsubj of word 4", "aux of word 4"),
        ("advmod of word 4", "advmod of word 2"),
        ("punct of word 1", "punct of word 2"),
    ]


def test_ewt_is_read_and_split(shared):
    (dev,) = (shared / "words" / "ud_ewt").glob("*dev*")
    corpus = Corpus(load(dev, label="head"))
    assert (len(corpus.inputs), len(corpus.gold.values)) == (2001, 25147)
    assert corpus.gold.targets(corpus.gold.values) == corpus.targets
    assert sum(make_splits(corpus, 0).sizes().values()) == 2001


@pytest.fixture
def parser(tmp_path, monkeypatch):
    """A model that hangs each word from the one before."""

    def scorer(inputs):
        logits = [np.zeros((len(words), len(words) + 1, 2)) for words in inputs]
        for each in logits:
            each[range(len(each)), range(len(each)), 0] = 1
            each[0, 0, 1] = 2
        return logits

    manifest = Manifest(
        regraft="0",
        kind="tree",
        metric="las",
        text=("form",),
        label=("head", "deprel"),
        positive=None,
        labels=("obl", "root"),
        label_values={},
        word_rule="clitics",
        method="linear",
        encoder=None,
        decision=Decision(kind="tree"),
    )
    write_model(tmp_path / "model", manifest, {})
    for job in ("load", "evaluation.labelled"):
        monkeypatch.setattr(f"regraft.jobs.{job}.load_scorer", lambda *_, **__: scorer)
    return tmp_path / "model"


@pytest.mark.parametrize("text", [TREEBANK, with_arcs(lambda _: "__").rstrip()])
def test_conllu_is_written_back_with_only_its_arcs_changed(tmp_path, parser, text):
    out = regraft.predict(parser, save(tmp_path / "t.conllu", text), out=tmp_path / "o.conllu")
    expected = with_arcs(lambda word: [str(word - 1), "obl" if word > 1 else "root"])
    assert out.read_text(encoding="utf-8") == tabbed(expected)
    assert regraft.evaluate(parser, out, quiet=True).score == 100


def test_raw_text_is_written_as_conllu_or_as_columns(tmp_path, parser):
    texts = tmp_path / "t.txt"
    texts.write_text("\nGo  now!\n", encoding="utf-8")
    out = regraft.predict(parser, texts, out=tmp_path / "o.conllu")
    assert out.read_text(encoding="utf-8") == tabbed(
        "# sent_id = 2\n# text = Go now!\n1 Go _ _ _ _ 0 root _ _\n"
        "2 now _ _ _ _ 1 obl _ SpaceAfter=No\n3 ! _ _ _ _ 2 obl _ _\n\n"
    )
    lines = regraft.predict(parser, texts, out=tmp_path / "o.jsonl").read_text(encoding="utf-8")
    assert [json.loads(line)["predicted_heads"] for line in lines.splitlines()] == [
        None,
        "[0, 1, 2]",
    ]


def test_evaluate_gives_both_attachment_scores(tmp_path, parser):
    scores = regraft.evaluate(parser, save(tmp_path / "t.conllu"), quiet=True).scores
    assert scores == {"las": 28.57, "uas": 28.57}
