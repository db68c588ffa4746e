import unicodedata

import pytest
from data.samples import CSV, RECORDS, ROWS, delimited, load, rows_of, save, warned

from regraft.core.errors import InputError
from regraft.tasks.loading import load_for_model
from regraft.tasks.reading import Reading, Schema


def table(**columns):
    size = len(next(iter(columns.values())))
    return {"text": [f"This is message number {n} here." for n in range(size)], **columns}


def test_columns_by_loose_name_or_position(tmp_path):
    path = save(tmp_path / "t.csv", CSV.replace("text,label", " Text ,Label"))
    for options in ({"text": "text"}, {"text": "1", "label": 2}):
        task = load(path, **options)
        assert (task.text, task.label) == (("Text",), ("Label",))
    with pytest.raises(InputError, match="Did you mean 'Label'"):
        load(path, label="Lable")


def test_several_possible_labels_are_listed_not_guessed():
    data = table(topic=list("abab"), urgency=list("xxyy"))
    with pytest.raises(InputError, match=r"topic.*urgency.*--label"):
        load(data)
    assert load(data, slice="topic").label == ("urgency",)
    assert load({**data, "label": list("mnnm")}).label == ("label",)


def test_a_pair_is_found_by_its_names():
    data = {"premise": ["It rains on us", "We sat down"], "hypothesis": ["Wet", "Up"], "y": [1, 0]}
    assert load(data).train.inputs[0] == ("It rains on us", "Wet")


@pytest.mark.parametrize(
    "names",
    [("text", "text2"), ("text", "text_pair"), ("Sentence", "Sentence 2"), ("text_a", "text_b")],
)
def test_a_second_text_is_found_beside_the_first(names):
    texts = [text for text, _ in ROWS]
    assert load({names[0]: texts, names[1]: texts[::-1], "label": [0, 1] * 4}).text == names


def test_a_guess_among_columns_is_pointed_out():
    texts, names = [text for text, _ in ROWS], [f"First Middle Last{n}" for n in range(8)]
    task = load({"customer": names, "issue": texts, "target": [0, 1] * 4, "side": [1, 2] * 4})
    assert task.text == ("issue",)
    assert warned(task, "'target' is taken as the label, not side")
    assert warned(load({"Betreff": names, "Inhalt": texts, "y": [0, 1] * 4}), "as a pair")


def test_nothing_is_retyped_or_taken_for_missing(tmp_path):
    rows = [("NA", "None"), ("007", "NA"), ("null", "01"), (" 1e3 ", "1"), ("nan", "TRUE")]
    task = load(save(tmp_path / "t.csv", delimited([("text", "label"), *rows])))
    assert rows_of(task.train) == rows
    assert task.label_values == {}


def test_typed_labels_keep_their_type():
    task = load(table(label=[True, False, False]), metric="f1")
    assert task.label_values == {"true": True, "false": False}
    assert task.positive == "true"


def test_the_positive_class():
    assert load(table(label=["ham", "ham", "spam"])).positive == "spam"
    assert load(table(label=[0, 1, 1]), positive=0).positive == "0"
    with pytest.raises(InputError, match="--positive"):
        load(RECORDS, metric="f1")
    with pytest.raises(InputError, match="Did you mean 'bug'"):
        load(RECORDS, positive="bugs")


@pytest.mark.parametrize(
    ("labels", "kind", "first"),
    [
        (["1", "2", "3", "1"], "class", "1"),
        (["2.5", "1", "-3e-1"], "number", 2.5),
        (["2,5", "1", "3,75"], "number", 2.5),
        (["1.234,5", "1,5", "3,75"], "number", 1234.5),
        (["1,234", "2.5", "17"], "number", 1234),
        (["1,234", "2,5", "17"], "number", 1.234),
        (["1.234", "2,5", "17"], "number", 1234),
        (["12.5%", "3 %", "８０%"], "number", 12.5),
        ([[1, 0, 1], [0, 0, 0], [0, 1, 0]], "multilabel", ("1", "3")),
        ([str(7 * n) for n in range(40)], "number", 0),
        ([str(n % 30) for n in range(90)], "class", "0"),
        (["b;a", "a", "b"], "multilabel", ("a", "b")),
        (["b#a", "a", "b"], "multilabel", ("a", "b")),
        (["C#", "C", "F#"], "class", "C#"),
        (['{"choices": ["b", "a"]}', "a", "b"], "multilabel", ("a", "b")),
        (["b, a", "a, c", "c, b"], "multilabel", ("a", "b")),
        (["x, y|b", "b", "x, y"], "multilabel", ("b", "x, y")),
        (["3,1", "1", "1,2,3", "2"], "multilabel", ("1", "3")),
        (["['b', 'a']", "[]", "['a']"], "multilabel", ("a", "b")),
        ([["b", "a"], [], ["a"]], "multilabel", ("a", "b")),
        ([["b"], ["a"], []], "class", "b"),
        (["Bills, refunds", "Bugs", "Late, lost"], "class", "Bills, refunds"),
    ],
)
def test_the_kind_follows_from_the_labels(labels, kind, first):
    task = load(table(label=labels))
    assert (task.kind, task.train.targets[0]) == (kind, first)


def test_a_comma_between_digits_may_be_ambiguous():
    data = table(label=["1,2", "1", "2", "2,3", "3"])
    with pytest.raises(InputError, match="--kind number or --kind multilabel"):
        load(data)
    assert load(data, kind="number").train.targets[0] == 1.2
    assert load(data, kind="multi-label").train.targets[0] == ("1", "2")


@pytest.mark.parametrize(
    ("separator", "mark", "way", "first"),
    [(",", ",", "thousands", 1234), (";", ",", "decimals", 1.234), (";", ".", "thousands", 1234)],
)
def test_a_mark_of_decimals_or_thousands_is_not_guessed(tmp_path, separator, mark, way, first):
    data = table(label=[f"1{mark}234", "850", f"12{mark}500"])
    rows = [list(data), *zip(*data.values(), strict=True)]
    path = save(tmp_path / "t.csv", delimited(rows, separator))
    with pytest.raises(InputError, match=f"--kind number reads it as {way}"):
        load(path)
    task = load(path, kind="number", test=path)
    assert task.train.targets[0] == task.tests["test"].targets[0] == first
    assert warned(task, f"marking {way}")
    assert load(path, kind="class").train.targets[0] == f"1{mark}234"


def test_numbers_in_a_column_named_for_classes_are_codes():
    assert load(table(category=["1.1", "1.10", "2.1"])).train.targets == ["1.1", "1.10", "2.1"]


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["Food, cold", "Food, late", "Taxi, late", "Taxi, cold"], "joined by ','; --kind class"),
        (["a, b", "a", "c"], "--kind multilabel"),
        (["1", "0", "1.0"], "closing .0"),
    ],
)
def test_doubtful_labels_are_pointed_out(labels, warning):
    assert warned(load(table(label=labels)), warning)


def test_a_total_is_no_example():
    task = load([*zip([text for text, _ in ROWS], [0.5, 1.5, 2.5], strict=False), ("Total", 4.5)])
    assert task.train.left_out == {"a total": [4]}


def test_zero_one_columns():
    data = table(rude=[1, 0, 1, None, 7], late=["TRUE", "FALSE", "FALSE", "", "TRUE"])
    task = load(data, label=["rude", "late"])
    assert task.train.targets == [("late", "rude"), (), ("rude",)]
    assert task.train.left_out == {"no label": [4], "'rude' is neither 0 nor 1": [5]}


def test_several_label_columns_must_hold_zeros_and_ones():
    with pytest.raises(InputError, match=r"unlike topic.*one column at a time"):
        load(table(topic=list("ab"), late=[0, 1]), label=["topic", "late"])


def test_accents_and_outer_spaces_are_evened_out_and_case_is_not():
    task = load(table(label=["café", unicodedata.normalize("NFD", "café"), " café", "Café"]))
    assert task.train.targets == ["café", "café", "café", "Café"]
    assert warned(task, "case or spacing", "'Café' (1)")


def test_tiny_classes_are_kept_and_named():
    task = load(table(label=["a"] * 40 + ["b"] * 40 + ["c"] * 2 + ["d"]))
    assert len(set(task.train.targets)) == 4
    assert task.warnings == (
        "the dict: too few examples to score, but kept: 'c' (2), 'd' (1). In macro F1, each counts "
        "as much as a common label.",
    )


def test_one_class_is_refused():
    with pytest.raises(InputError, match="one class"):
        load(table(label=["a"] * 5))


def test_labels_absent_from_training():
    test = table(label=["cat"] * 4 + ["dog"] * 4 + ["eel"] * 2)
    task = load(table(label=["cat", "dog"]), test=test)
    assert len(task.tests["test"]) == 10
    assert warned(task, "count as errors", "'eel' (2)")


def test_overlap_and_conflicts():
    test = [*ROWS[:2], (ROWS[2][0].upper().replace(" ", "  "), "bug")]
    test += [(f"A wholly new text, number {n}", "bug") for n in range(7)]
    task = load([*ROWS, (ROWS[0][0], "bug")], test=test)
    assert warned(task, "3 of 10 examples also in the training data", "rows 1, 2, 3")
    assert warned(task, "different labels", "rows 1, 9")


def test_test_data_may_be_laid_out_otherwise(tmp_path):
    bare = [(label, "xy"[n % 2], text) for n, (text, label) in enumerate(ROWS)]
    task = load(RECORDS, dev=save(tmp_path / "dev.tsv", delimited(bare, "\t")), label=2)
    assert rows_of(task.dev) == ROWS
    with pytest.raises(InputError, match="no column matches"):
        load(RECORDS, test=table(channel=list("xy")))


@pytest.mark.parametrize(
    "times",
    [
        ["2024-03-01", "2023-12-31T23:00:00+01:00", "2024-02-01 08:00"],
        ["01/03/2024", "31/12/2023", "01/02/2024"],
        ["3/1/2024", "12/31/2023", "2/1/2024 8:00 PM"],
        ["1 March 2024", "Dec 31, 2023", "1 Feb 2024"],
        ["03.2024", "12.2023", "02.2024"],
        [100, None, 20],
    ],
)
def test_times_sort_as_they_happened(times):
    first, second, third = load(table(label=list("aba"), at=times), time="at").train.times
    assert first > third >= second


def test_ambiguous_dates_are_refused():
    with pytest.raises(InputError, match=r"row 1.*day or the month first"):
        load(table(label=list("ab"), at=["01/02/2024", "03/04/2024"]), time="at")


def test_groups_shared_with_the_test_data_are_noted():
    data = table(label=list("ab"), author=["u1", "u2"])
    task = load(data, test=data, group="author")
    assert task.train.groups == ["u1", "u2"]
    assert warned(task, "2 groups also in the training data", "rows 1, 2")
    assert not warned(task, "u1")


def test_warnings_quote_no_text_that_strayed_into_the_labels():
    stray = "my card ending 4242 was charged twice "
    task = load(table(label=["a", "b", stray]), test=table(label=["a", f"and {stray}"]))
    assert warned(task, "too few", "a long label")
    assert not warned(task, "4242")


SPLIT = table(topic=list("abababc"), Split=["train", "Train", "", "val", "val", "TEST", "test"])


def test_a_column_of_splits_is_kept_to():
    task = load(SPLIT, slice="Split")
    assert (task.train.lines, task.dev.lines) == ([1, 2, 3], [4, 5])
    assert (task.tests["test"].targets, task.label) == (["b", "c"], ("topic",))
    assert task.dev.slices == {"Split": ["val", "val"]}
    assert warned(task, "'Split' decides the splits: 3 train, 2 dev, 2 test")
    assert warned(task, "counts as train", "row 3")
    assert warned(task, "test rows", "count as errors", "'c'")


def test_a_test_file_replaces_the_test_rows_which_are_never_trained_on():
    task = load(SPLIT, test=table(topic=list("aab")))
    assert (len(task.train), len(task.tests["test"])) == (3, 3)
    assert warned(task, "own test rows are not used")


@pytest.mark.parametrize("values", [["train", "train", "test", "spare"], ["dev", "test"] * 2])
def test_a_column_that_cannot_decide_the_splits_is_pointed_out(values):
    task = load(table(label=list("abab"), set=values))
    assert (len(task.train), task.dev, task.tests) == (4, None, {})
    assert warned(task, "'set' does not decide the splits")


def test_a_column_of_splits_may_be_the_label():
    assert len(load(SPLIT, label="Split").train) == 6


def test_a_saved_model_is_scored_on_the_test_rows():
    trained = Schema(
        kind="class", metric="accuracy", text=("text",), label=("topic",), labels=("a", "b")
    )
    task = load_for_model(SPLIT, trained=trained)
    assert task.train.lines == [6, 7]
    assert warned(task, "only the 2 rows")


def test_data_for_a_saved_model():
    trained = Schema(
        kind="class", metric="accuracy", text=("text",), label=("topic",), labels=("a", "b")
    )
    task = load_for_model(table(topic=["a", "a"], other=["b", "a"]), trained=trained)
    assert (task.train.targets, task.metric) == (["a", "a"], "accuracy")
    reading = Reading.of(label="other", metric="macro-f1")
    task = load_for_model(
        table(topic=["a", "a"], other=["b", "a"]), trained=trained, reading=reading
    )
    assert (task.train.targets, task.metric) == (["b", "a"], "macro_f1")


def test_options_are_checked():
    assert Reading.of(text=None, slice="a", separator="tab") == Reading(
        slices=("a",), separator="\t"
    )
    with pytest.raises(TypeError, match="Did you mean 'label'"):
        Reading.of(labels="a")
    for flag, value in [
        ("kind", "clas"),
        ("encoding", "hex"),
        ("separator", ";;"),
        ("text", [1, 2, 3]),
    ]:
        with pytest.raises(InputError, match=f"--{flag}"):
            Reading.of(**{flag: value})
    with pytest.raises(InputError, match="does not suit"):
        load(RECORDS, metric="pearson")
