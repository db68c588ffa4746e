import jsonl
import pytest
from data.samples import load, save, warned

from regraft.core.errors import InputError
from regraft.metrics.spans import spans_of

CONLLU = """\
# newdoc id = d1
# sent_id = 1
# genre = mail
1-2\tIt's\t_\t_\t_\t_\t_\t_\t_\t_
1\tIt\tit\tPRON\tPRP\t_\t3\tnsubj\t_\t_
2\t's\tbe\tAUX\tVBZ\t_\t3\tcop\t_\t_
2.1\tis\tbe\tAUX\tVBZ\t_\t_\t_\t_\t_
3\t10 000\t10 000\tNUM\tCD\t_\t0\troot\t_\t_

# sent_id = 2
1\t#\t#\tSYM\tNN\t_\t0\troot\t_\t_
"""
WORDS = ("Ada", "Lind", "Bo", "left", "Lund")


def test_hash_words_and_document_marks(tmp_path):
    task = load(save(tmp_path / "t.txt", "-DOCSTART- O\n\n#sale O\n# O\nLund B-LOC"))
    assert task.train.inputs == [("#sale", "#", "Lund")]
    assert task.train.targets == [("O", "O", "B-LOC")]


def test_documents_can_be_kept_together_and_it_is_said_when_they_are_not(tmp_path):
    text = "".join(f"-DOCSTART- O\n\nAda B-PER\n{n} O\n\nBo{n} B-PER\n\n" for n in range(3))
    path = save(tmp_path / "t.txt", text)
    assert any("--group 'newdoc id'" in each for each in load(path).warnings)
    task = load(path, group="newdoc id")
    assert task.train.groups == [f"line {line}" for line in (1, 1, 8, 8, 15, 15)]
    assert not any("--group" in each for each in task.warnings)


@pytest.mark.parametrize("name", ["t.conllu", "t.txt"])
def test_comments_ranges_and_empty_nodes_are_not_words(tmp_path, name):
    task = load(save(tmp_path / name, CONLLU))
    assert task.train.inputs == [("It", "'s", "10 000"), ("#",)]
    assert (task.kind, task.label, task.word_rule) == ("tags", ("upos",), "clitics")
    assert warned(task, "upos", "--label")


def test_conllu_columns_and_comments_by_name(tmp_path):
    task = load(save(tmp_path / "t.conllu", CONLLU), label="XPOS", slice="genre", group="newdoc id")
    assert task.train.targets[0] == ("PRP", "VBZ", "CD")
    assert task.train.slices == {"genre": ["mail", ""]}
    assert task.train.groups == ["d1", "d1"]


@pytest.mark.parametrize(
    "tags",
    [
        "I-PER I-PER B-PER O I-LOC",
        "B-PER I-PER B-PER O B-LOC",
        "B-PER E-PER S-PER O S-LOC",
        "B-PER L-PER U-PER O U-LOC",
    ],
)
@pytest.mark.parametrize("line", ["{word} {tag}", "{tag}\t{word}", "{n}\t{word}\t{tag}\tNN\t-"])
def test_any_scheme_in_any_column_order(tmp_path, tags, line):
    pairs = enumerate(zip(WORDS, tags.split(), strict=True), 1)
    content = "\n".join(line.format(n=n, word=word, tag=tag) for n, (word, tag) in pairs)
    task = load(save(tmp_path / "t.txt", content))
    assert (task.kind, task.train.inputs) == ("spans", [WORDS])
    assert task.train.targets == [tuple(tags.split())]
    assert spans_of(task.train.targets[0]) == [(0, 2, "PER"), (2, 3, "PER"), (4, 5, "LOC")]


def test_plain_tags_are_not_spans(tmp_path):
    task = load(
        save(tmp_path / "t.tsv", "word\ttag\nShips\tNOUN\nleave\tVERB\n\nGo\tVERB\non\tADP\n")
    )
    assert (task.kind, task.metric, task.label) == ("tags", "accuracy", ("tag",))
    assert task.train.inputs == [("Ships", "leave"), ("Go", "on")]


def test_a_word_without_its_tag_names_the_line(tmp_path):
    with pytest.raises(InputError, match="line 3: has 1 of 2 columns"):
        load(save(tmp_path / "t.conll", "Ada B-PER\nleft O\nLund\nto O\n"))


def test_lists_of_words_and_tags(tmp_path):
    good = {"tokens": ["Ada", "left", "Lund"], "ner_tags": ["B-PER", "O", "B-LOC"]}
    records = [good] * 5 + [{"tokens": ["Ada", "left"], "ner_tags": ["O"]}]
    task = load(save(tmp_path / "t.jsonl", jsonl.text(records)))
    assert (task.kind, len(task.train)) == ("spans", 5)
    assert warned(task, "differ in number", "line 6")
    with pytest.raises(InputError, match=r"ner_tags.*pos.*--label"):
        load([{**good, "pos": ["N", "V", "N"]}])


def test_lists_written_into_csv_cells(tmp_path):
    content = "tokens,tags\n\"['Ada', 'left']\",['B-PER' 'O']\n\"['Go']\",['O']\n"
    assert load(save(tmp_path / "t.csv", content)).train.targets == [("B-PER", "O"), ("O",)]


def test_test_data_may_be_in_another_format(tmp_path):
    test = save(tmp_path / "test.conll", "PRON x I\nAUX x am\n")
    task = load(save(tmp_path / "t.conllu", CONLLU), test=[{"words": ["I"], "pos": ["PRON"]}])
    assert task.tests["test"].targets == [("PRON",)]
    test = save(tmp_path / "test.conll", "I x PRON\nam x AUX\n")
    assert load(tmp_path / "t.conllu", test=test).tests["test"].targets == [("PRON", "AUX")]
