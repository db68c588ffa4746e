"""Each rule on a few sentences whose answers were worked out from its definition."""

import json

import pytest
from corpus_samples import (
    CCG,
    CONLLU,
    COREFUD,
    JUDGEMENTS,
    LEX,
    M2,
    ONTOGUM,
    ONTONOTES,
    PENN,
    SDP,
    tabbed,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from regraft.core.errors import InputError
from regraft.jobs.inspect import inspect
from regraft.tasks.loading import load_for_model, load_task
from regraft.tasks.reading import Reading, Schema
from regraft.tasks.rules.mentions import MOST_ANTECEDENTS
from regraft.tasks.unlabelled import read_bursts
from regraft.tasks.write_back import write_table


@pytest.fixture
def saved(tmp_path):
    def save(content, name="corpus.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return save


def made(data, task=None, **options):
    return load_task(data, reading=Reading.of(task=task, **options))


def answers(examples, row=0):
    """Each site, from 1, with its answer."""
    sites = (examples.inputs[row].sites + 1).tolist()
    return [(*site, answer) for site, answer in zip(sites, examples.targets[row], strict=True)]


def schema(task):
    labels = tuple(sorted({label for target in task.train.targets for label in target}))
    same = ("kind", "metric", "text", "label", "positive", "derived")
    return Schema(labels=labels, **{name: getattr(task, name) for name in same})


@pytest.mark.parametrize("ends", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("content", "task", "row", "tags"),
    [
        (PENN, "xpos", 0, "NNP VBD TO VB -LRB- CD -RRB- ."),
        (PENN, "parent", 0, "NP VP VP VP NP NP NP S"),
        (PENN, "grandparent", 0, "S S S VP VP VP VP None"),
        (PENN, "great-grandparent", 0, "None None VP S VP VP VP None"),
        (PENN, "great-grandparent", 1, "None None None None None None"),
        (PENN, "conjunct", 1, "I-CONJ O I-CONJ I-CONJ O I-CONJ"),
        (CCG, "ccg", 0, r"NP (S[dcl]\NP)/NP NP"),
        (M2, None, 0, "c i c i c i"),
        (M2, "ged", 1, "c c c c"),
        (CONLLU, "pos", 2, "PROPN VERB"),
        (CONLLU, "conjunct", 0, "O I-CONJ O I-CONJ I-CONJ I-CONJ I-CONJ"),
    ],
)
def test_a_tag_for_each_word(saved, content, task, row, tags, ends):
    found = made(saved(content.replace("\n", ends)), task)
    assert " ".join(found.train.targets[row]) == tags
    assert found.name == found.derived == (task or "ged")


def test_traces_go_and_escapes_are_undone(saved):
    train = made(saved(PENN), "parent").train
    assert " ".join(train.inputs[0]) == "Ada tried to add ( 1/2 ) ."
    assert (train.inputs[1][-1], train.lines) == ("water(s)", [1, 11])


def test_a_coordinator_after_an_interjection_joins_nothing(saved):
    path = saved(PENN + "(S (INTJ (UH Yes)) (CC and) (NP (CD 3\u00a01/2)) (VP (VBD left)))")
    train = made(path, "conjunct").train
    assert (train.inputs[2][2], train.targets[2]) == ("3\u00a01/2", ("O",) * 4)


def test_marked_conjuncts_replace_the_guess_and_change_no_ancestor(saved):
    path = saved(
        "( (NP-CCP (JJ-COORD red) (ADJP-COORD (RB very) (JJ old)) (NN hats)) )\n"
        "( (NP (NN this) (CC and) (NN that)) )\n"
    )
    assert made(path, "conjunct").train.targets == [("I-CONJ", "B-CONJ", "I-CONJ", "O"), ("O",) * 3]
    assert made(path, "parent").train.targets[0] == ("NP", "ADJP", "ADJP", "NP")
    assert made(path, "xpos").train.targets[0][0] == "JJ"


def test_a_treebank_may_be_a_folder_of_files_for_each_split(saved):
    for name in ("train/02/a.mrg", "train/03/b.mrg", "test/23/c.mrg"):
        path = saved(PENN, f"ptb/{name}")
    task = made(path.parents[2], "parent")
    assert (len(task.train), len(task.tests["test"])) == (4, 2)


def test_unnamed_columns_are_told_by_their_tags(saved):
    path = saved("-DOCSTART- -X- -X- O\n\nAda NNP I-NP I-PER\nleft VBD I-VP O\n\nBo NNP I-NP O\n")
    assert [made(path, task).train.targets[0] for task in ("xpos", "chunk", "ner")] == [
        ("NNP", "VBD"),
        ("I-NP", "I-VP"),
        ("I-PER", "O"),
    ]
    tag_first = made(saved("PER\tAda\nEPS\tleft\nNIL\t.\n\nPRO\tI\nEPS\tran\n"), "semtag")
    assert tag_first.train.inputs[0] == ("Ada", "left", ".")


def test_errors_are_scored_by_the_f1_of_the_error_class(saved):
    task = made(saved('\\"\tc\nHe\ti\ngo\ti\n\nUs\ti\nran\tc\n', "fce.tsv"), "ged")
    assert (task.metric, task.positive, task.train.inputs[0][0]) == ("f1", "i", '"')


def test_only_prepositions_of_one_word_have_a_supersense(saved):
    assert answers(made(saved(LEX), "ps-role").train) == [(4, "p.Time"), (6, "p.Means")]
    assert answers(made(saved(LEX), "ps-function").train) == [(4, "p.Locus"), (6, "p.Means")]


def test_factuality_is_the_mean_of_the_judgements_that_are_kept(saved):
    table = saved(JUDGEMENTS)
    with pytest.raises(InputError, match=r"line 2: points into 'text.conllu'"):
        made(table)
    saved(CONLLU, "text.conllu")
    task = made(table)
    assert (answers(task.train, 0), answers(task.train, 1)) == ([(2, 0.75)], [(2, -3.0)])
    with pytest.raises(InputError, match=r"line 3: text.conllu has no word 9 in sentence 3"):
        made(saved(JUDGEMENTS.replace("3\t2", "3\t9")))
    with pytest.raises(InputError, match="another lemma"):
        made(saved(JUDGEMENTS.replace("1\t2", "1\t1")))


def test_arcs_run_from_child_to_head_and_skip_the_root(saved):
    task = made(saved(CONLLU), "syntax-label", slice="genre")
    assert answers(task.train)[:3] == [(1, 2, "nsubj"), (3, 4, "cc"), (4, 2, "conj")]
    assert task.train.slices == {"genre": ["mail", "chat"]}
    assert sum("passed over 1 sentence with nothing to label" in w for w in task.warnings) == 1


def test_enhanced_arcs_lose_their_words_and_their_empty_nodes(saved):
    assert answers(made(saved(CONLLU), "semantic-label").train) == [
        (1, 2, "nsubj"),
        (1, 4, "nsubj"),
        (3, 4, "cc"),
        (4, 2, "conj"),
        (5, 7, "case"),
        (6, 7, "nmod:poss"),
        (7, 4, "obl"),
    ]


def test_an_argument_is_the_child_of_its_predicate(saved):
    train = made(saved(SDP), "semantic-label").train
    assert answers(train) == [(1, 2, "ARG1"), (1, 4, "ARG1"), (4, 2, "ARG2")]
    assert answers(train, 1) == [(1, 2, "ARG1")]


@settings(deadline=None, max_examples=40)
@given(st.data())
def test_no_negative_is_a_gold_arc(data):
    size = data.draw(st.integers(3, 8))
    positions = st.integers(1, size)
    drawn = data.draw(st.sets(st.tuples(positions, positions)))
    gold = {(child, head) for child, head in drawn if child != head}
    deps = ["|".join(f"{h}:x" for c, h in gold if c == at) or "_" for at in range(1, size + 1)]
    graph = {"words": [f"w{at}" for at in range(size)], "deps": deps}
    other = {"words": ["a", "b", "c"], "deps": ["2:x", "_", "_"]}
    task = made([graph, other], "semantic-arc")
    if gold:
        pairs = answers(task.train)
        negatives = [(child, head) for child, head, label in pairs if label != task.positive]
        assert {(child, head) for child, head, label in pairs if label == "arc"} == gold
        assert all(pair not in gold and pair[0] != pair[1] for pair in negatives)
        with_room = [c for c, _ in gold if sum(child == c for child, _ in gold) < size - 1]
        assert [child for child, _ in negatives] == sorted(with_room)
        assert answers(made([other, graph], "semantic-arc").train, 1) == pairs


def test_every_other_word_is_as_likely_a_negative():
    rows = [
        {"words": [f"w{n}", "b", "c", "d", "e"], "deps": ["_", "4:x", "_", "_", "_"]}
        for n in range(900)
    ]
    train = made(rows, "semantic-arc").train
    drawn = [head for row in range(900) for _, head, label in answers(train, row) if label != "arc"]
    assert all(250 < drawn.count(head) < 350 for head in (1, 3, 5))


@pytest.mark.parametrize("content", [ONTONOTES, ONTOGUM, COREFUD])
def test_coreference_pairs_mentions_of_one_word_across_a_document(saved, content):
    task = made(saved(f"{content}\n{content}"), "coreference")
    pairs = answers(task.train)
    assert task.train.inputs == [("Ada", "met", "Bo", "and", "her", "dog", "he", "Ada")] * 2
    assert [pair[:2] for pair in pairs if pair[2] == task.positive] == [(5, 1), (7, 3), (8, 5)]
    negatives = [pair[:2] for pair in pairs if pair[2] != task.positive]
    assert [later for later, _ in negatives] == [5, 7, 8]
    assert set(negatives) <= {(5, 3), (7, 1), (7, 5), (8, 3), (8, 7)}


def test_a_document_needs_two_clusters_with_two_strings(saved):
    with pytest.raises(InputError, match="nothing to label"):
        made(saved(ONTOGUM.replace("\the\t", "\tBo\t")))


def test_a_long_chain_gives_pairs_in_proportion_to_its_length():
    document = {"words": [f"w{n}" for n in range(600)], "coreference": ["(1)", "(2)"] * 300}
    task = made([document], "coreference")
    assert len(task.train.targets[0]) < 2 * 600 * MOST_ANTECEDENTS
    assert any("drawn at random" in warning for warning in task.warnings)


@pytest.mark.parametrize(
    ("content", "task", "message"),
    [
        (PENN.replace("(. .) ))", "(. .) )"), "parent", "line 1: the tree .* is never closed"),
        (PENN.replace("(TO to)", "(TO to go)"), "parent", "line 6: 'to' has no place"),
        (PENN + ")", "parent", r"line 12: '\)' has no place"),
        (CCG[:-20], "ccg", "line 2: is not a whole derivation"),
        (SDP.replace("\tARG2\t_", "\tARG2"), "semantic-arc", "line 6: should be word 4"),
        (M2.replace("A 1 2", "A 1 9"), "ged", "line 2: the edit from 1 to 9"),
        (M2 + "A 1", "ged", "line 9: is neither a sentence"),
        (ONTOGUM.replace("3)", "_"), "coreference", "line 6: a mention opens here"),
        (ONTOGUM.replace("(3", ""), "coreference", "line 7: closes a mention"),
        (ONTOGUM[:-15], "coreference", "line 1: the document .* has no `#end"),
        (CONLLU.replace("4:cc", "9:cc"), "semantic-arc", "line 4: word 3 has '9:cc'"),
        (CONLLU.replace("4\tcc", "3\tcc"), "syntax-arc", "line 4: the head of word 3"),
        (CONLLU, "parent", "needs bracketed trees. It was read as CoNLL-U, and can give pos"),
        (CONLLU, "syntax_ark", "Did you mean 'syntax-arc'"),
        (PENN, None, "--task: xpos, parent"),
        ("text,label\nhello there,a\n", "ner", "cannot give the task ner"),
    ],
)
def test_a_mistake_names_its_line_and_cause(saved, content, task, message):
    with pytest.raises(InputError, match=message):
        made(saved(content), task)


def test_a_blind_test_file_is_passed_over(saved):
    saved(tabbed("1 Hi _ _ _ _ _ _ _ _\n2 there _ _ _ _ _ _ _ _"), "ud/test.conllu")
    task = made(saved(CONLLU, "ud/train.conllu").parent, "syntax-arc")
    assert task.attaches and not task.tests


def test_a_model_brings_its_rule_to_scoring_and_to_prediction(saved, tmp_path):
    path = saved(CONLLU)
    task = made(path, "syntax-arc")
    trained = schema(task)
    again = load_for_model(path, trained=trained)
    assert answers(again.train) == answers(task.train) and again.attaches
    written = [{"words": ["Ada", "left"], "pairs": [[1, 2, "arc"], [2, 1, "none"]]}]
    assert load_for_model(written, trained=trained).train.targets == [("arc", "none")]
    items = [item for burst in read_bursts(path, trained=trained) for item in burst]
    assert [item.sites.shape for item in items] == [(12, 2), (0, 2), (1, 2)]
    with pytest.raises(InputError, match=r"no pairs of words.*or give dependency trees"):
        list(read_bursts(saved("Ada left\n"), trained=trained))


def test_documents_are_written_back_one_to_a_row(saved, tmp_path):
    path, out = saved(COREFUD), tmp_path / "out.jsonl"
    write_table(path, out, [{"labels": "x"}], trained=schema(made(path, "coreference")))
    assert json.loads(out.read_text())["labels"] == "x"


def test_inspect_counts_the_targets(saved):
    found = inspect(saved(ONTONOTES), task="coreference")
    assert (found.examples, found.words, found.targets) == (1, 8, 6)
    assert "1 document, 8 words, 6 targets" in found.describe()[0]
