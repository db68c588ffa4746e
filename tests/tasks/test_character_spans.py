import pytest
from data.samples import load, warned

TEXT = "Ada took 5mg in New York."
SPANS = [(0, 3, "PER"), (16, 24, "LOC")]
TAGS = ("B-PER", "O", "O", "O", "O", "B-LOC", "I-LOC", "O")


def objects(spans, start="start", end="end"):
    return [{start: first, end: after, "label": label} for first, after, label in spans]


def studio_values(spans):
    return [{"start": s, "end": e, "text": TEXT[s:e], "labels": [label]} for s, e, label in spans]


def studio_annotation(spans, **fields):
    return {"result": [{"from_name": "ner", "value": v} for v in studio_values(spans)], **fields}


@pytest.mark.parametrize(
    "record",
    [
        {"id": 1, "text": TEXT, "label": SPANS, "Comments": []},
        {"text": TEXT, "entities": objects(SPANS, "start_offset", "end_offset"), "relations": []},
        {"text": TEXT, "spans": objects(SPANS), "answer": "accept", "_input_hash": 1},
        {"data": {"text": TEXT}, "annotations": [studio_annotation(SPANS)]},
        {"text": TEXT, "ner": studio_values(SPANS), "annotator": 1, "annotation_id": 1},
        (TEXT, {"entities": SPANS}),
    ],
)
def test_each_tool_gives_the_same_words_and_tags(record):
    task = load([record])
    assert (task.kind, task.word_rule) == ("spans", "fine")
    assert task.train.inputs == [("Ada", "took", "5", "mg", "in", "New", "York", ".")]
    assert task.train.targets == [TAGS]
    assert task.train.spans == [((0, 1, "PER"), (5, 7, "LOC"))]


def spanned(*spans, text=TEXT):
    return load([{"text": text, "label": list(spans)}])


def test_a_span_may_end_where_digits_meet_letters_or_hold_a_space():
    assert spanned((9, 10, "DOSE"), (0, 4, "PER")).train.spans == [((0, 1, "PER"), (2, 3, "DOSE"))]


def test_a_span_inside_a_word_is_learnt_whole_and_can_never_be_matched():
    task = spanned((0, 2, "PER"))
    assert task.train.targets[0][0] == "B-PER"
    assert task.train.spans[0][0][0] < 0
    assert warned(task, "inside a word")


def test_nested_spans_are_all_gold_and_the_longest_is_tagged():
    task = spanned((20, 24, "CITY"), *SPANS)
    assert task.train.targets == [TAGS]
    assert len(task.train.spans[0]) == 3
    assert warned(task, "overlap")


@pytest.mark.parametrize("offsets", [(7, 11), (9, 13)])
def test_offsets_in_characters_or_utf16_units(offsets):
    task = spanned((*offsets, "LOC"), text="😀😀 see Oslo today")
    assert task.train.targets == [("O", "O", "O", "B-LOC", "O")]


def test_a_text_with_a_broken_span_is_left_out():
    moved = [{"start": 4, "end": 8, "text": "Ada", "label": "PER"}]
    task = load([{"text": TEXT, "label": spans} for spans in (SPANS, [(20, 99, "LOC")], moved)])
    assert sorted(task.train.left_out.values()) == [[2], [3]]


def test_label_studio_counts_only_what_a_person_decided():
    suggestion = [studio_annotation(SPANS)]
    annotations = [
        [studio_annotation(SPANS, ground_truth=True), studio_annotation(SPANS[:1])],
        [studio_annotation([])],
        [],
        [studio_annotation([], was_cancelled=True)],
    ]
    task = load(
        [{"data": {"text": TEXT}, "annotations": a, "predictions": suggestion} for a in annotations]
    )
    assert task.train.targets == [TAGS, ("O",) * 8]
    assert task.train.left_out == {
        "nobody annotated the text": [3],
        "the annotator skipped the text": [4],
    }
    assert warned(task, "annotators disagree", "row 1")


def test_label_studio_choices_are_classes():
    results = [[{"from_name": "mood", "value": {"choices": [c]}}] for c in ("up", "down")] + [[]]
    task = load([{"data": {"text": TEXT}, "annotations": [{"result": r}]} for r in results])
    assert (task.kind, task.train.targets) == ("class", ["up", "down"])


def test_label_studio_questions_are_never_mixed():
    mood = {"from_name": "mood", "value": {"choices": ["up"]}}
    results = [[mood, *studio_annotation(SPANS)["result"]], [mood]]
    tasks = [{"data": {"text": TEXT}, "annotations": [{"result": r}]} for r in results]
    assert load(tasks, label="ner").train.targets == [TAGS, ("O",) * 8]


def test_prodigy_keeps_the_last_accepted_annotation():
    rows = [
        ("a", SPANS[:1], "accept"),
        ("b", SPANS, "accept"),
        ("c", [], "ignore"),
        ("d", [], "reject"),
    ]
    task = load(
        [
            {"text": TEXT, "spans": objects(spans), "answer": answer, "_annotator_id": who}
            for who, spans, answer in rows
        ]
    )
    assert (task.train.targets, task.train.lines) == ([TAGS], [2])
    assert warned(task, "later annotation", "differs")


@pytest.mark.parametrize(
    "record",
    [
        lambda spans: {"text": TEXT, "label": spans, "Comments": []},
        lambda spans: {"data": TEXT, "label": spans},
        lambda spans: {"text": TEXT, "labels": spans},
        lambda spans: {"text": TEXT, "entities": objects(spans, "start_offset", "end_offset")},
    ],
)
def test_an_empty_list_from_doccano_counts_only_when_vouched_for(record):
    records = [{"id": n, **record(spans)} for n, spans in enumerate([[]] * 300 + [SPANS, []])]
    records[-1]["annotated"] = True
    task = load(records)
    assert task.train.targets == [TAGS, ("O",) * 8]
    assert warned(task, "300 rows left out", '"annotated": true')


def test_doccano_annotators_are_not_merged():
    marks = [span | {"user": n} for n, span in enumerate(objects(SPANS, "start_offset"))]
    task = load([{"id": 1, "text": TEXT, "annotations": marks, "annotation_approver": None}])
    assert task.train.spans == [((5, 7, "LOC"),)]
    assert warned(task, "several people")


def test_a_suggestion_accepted_in_prodigy_is_no_annotation_of_the_text():
    task = load(
        [
            {"text": TEXT, "spans": objects(spans), "answer": "accept", "_view_id": view}
            for view, spans in [("ner_manual", SPANS), ("ner", SPANS[:1])]
        ]
    )
    assert task.train.targets == [TAGS]


@pytest.mark.parametrize(("asked", "classes"), [("aaa", ["a", "a", "not a"]), ("aba", ["a", "b"])])
def test_a_label_rejected_in_prodigy_is_a_class_only_if_no_other_was_asked(asked, classes):
    answers = zip(asked, ["accept", "accept", "reject"], strict=True)
    records = [{"text": TEXT, "label": q, "answer": a, "_input_hash": 1} for q, a in answers]
    assert load(records).train.targets == classes


def test_texts_past_where_the_annotator_stopped_are_left_out():
    labels = [SPANS] * 5 + [[]] + [SPANS] * 5 + [[]] * 9
    task = load([{"text": TEXT, "label": label} for label in labels])
    assert len(task.train) == 11
    assert warned(task, "9 rows left out", "not yet annotated")
    assert warned(task, "no entities", "row 6")
