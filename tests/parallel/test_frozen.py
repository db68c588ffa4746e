"""Frozen work in several processes gives what one gives. Starting one is slow, so few tests do."""

import json
import multiprocessing
import re

import jsonl
import matching_samples
import pytest
import question_samples
import tiny
import tiny_sentences
import tiny_text
import torch
import transformers
from jobs.pretrain.minute import weights
from parallel.frozen_jobs import TEXTS, Jobs, assert_alike

import regraft
from regraft.cli import main
from regraft.parallel.launching import launch

pytestmark = pytest.mark.slow

TIMES = {"seconds", "finished", "latency_ms", "logs"}


@pytest.fixture(scope="module")
def given(encoder_folder, tmp_path_factory):
    folder, bert = tmp_path_factory.mktemp("given"), encoder_folder("bert")
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(bert)
    classifier.save_pretrained(folder / "classifier")
    transformers.AutoTokenizer.from_pretrained(bert).save_pretrained(folder / "classifier")
    parallel = tiny_text.write_parallel(tmp_path_factory.mktemp("parallel"), 40)
    suite = question_samples.suite(folder, 12, 4)
    small = {"data": parallel, "steps": 1, "width": 8, "layers": 1, "heads": 2, "window": 32}
    small |= {"vocabulary": 300, "batch_size": 2, "quiet": True}
    recipes = {"causal": "gpt2", "masked": "roberta", "writer": "evolved-transformer"}
    taught = {"model": "s2s", "steps": 3, "batch_size": 4, "compare": False, "quiet": True}
    return {
        "bert": bert,
        "gpt2": encoder_folder("gpt2"),
        "classifier": folder / "classifier",
        "sentences": tiny_sentences.save(bert, folder / "sentences"),
        "beir": matching_samples.beir(folder / "beir"),
        "two queries": matching_samples.beir(folder / "two", splits=[("test", 2)]),
        "pairs": matching_samples.pairs(30),
        "parallel": parallel,
        "suite": suite,
        "pupil": regraft.multitask(suite, out=folder / "pupil", **taught).folder,
        **{
            name: regraft.pretrain(recipe, out=folder / name, **small).folder
            for name, recipe in recipes.items()
        },
    }


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return tmp_path_factory.mktemp("one"), tmp_path_factory.mktemp("three")


@pytest.fixture(scope="module")
def one(given, folders):
    return {name: found for name, (found,) in Jobs(given, folders[0]).run_all().items()}


@pytest.fixture(scope="module")
def three(given, folders):
    return launch(Jobs(given, folders[1]).run_all, 3)


def timeless(value):
    if hasattr(value, "model_dump"):
        value = value.model_dump()
    if isinstance(value, dict):
        return {name: timeless(each) for name, each in value.items() if name not in TIMES}
    return list(map(timeless, value)) if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("job", "folder"),
    [
        ("classes", "classes"),
        ("diagnoses", "tags"),
        ("trained_probes", "mlp"),
        ("race", "race"),
        ("retrieval", "retrieval"),
    ],
)
def test_a_probe_run_is_the_very_one_of_one_process(job, folder, one, three, folders):
    (expected, fits), (results, shares) = one[job], zip(*three[job], strict=True)
    assert results[0] == results[1] == results[2]
    for part in ("rows", "encoders", "tasks"):  # With how many texts were encoded.
        assert timeless(getattr(results[0], part)) == timeless(getattr(expected, part))
    assert sum(shares) == fits and (max(shares) < fits or not fits)
    files = [sorted((each / folder / "predictions").iterdir()) for each in folders]
    assert [each.read_bytes() for each in files[0]] == [each.read_bytes() for each in files[1]]
    assert not (folders[1] / f"{folder}.unfinished").exists()


def test_a_shared_cache_holds_each_vector_once(one, three, folders):
    sizes = [sum(f.stat().st_size for f in each.glob("cache-shared/*/*/*")) for each in folders]
    assert 0 < sizes[1] < 1.05 * sizes[0]


def test_unequal_caches_are_each_filled_with_what_they_lack(one, three):
    expected = one["unequal_caches"][0]
    for results, afterwards in three["unequal_caches"]:
        assert results.encoders[0].encoded == expected.encoders[0].encoded - 15
        assert afterwards.encoders[0].encoded == 0
        assert [row.dev for row in results.rows] == [row.dev for row in expected.rows]


def test_the_smallest_cache_sets_the_groups_of_layers(one, three):
    expected, results = one["small_cache"][0], three["small_cache"][0][0]
    assert results.encoders[0].encoded == expected.encoders[0].encoded > 90
    assert [row.dev for row in results.rows] == [row.dev for row in expected.rows]


def test_an_encoder_that_fails_in_one_process_is_left_out_by_all(one, three, given):
    for found in three["one_encoder_fails"]:
        for (results, _), (expected, _) in zip(found, one["one_encoder_fails"], strict=True):
            (failure,) = results.failures
            assert failure.encoder == str(given["gpt2"]) and "no room here" in failure.reason
            assert timeless(results.rows) == timeless(expected.rows)


def test_embed_gives_each_row_once_and_in_order(one, three):
    assert one["embed"][0].cut == 1 and len(one["embed"][1].offsets) > 500
    for found in three["embed"]:
        for ours, expected in zip(found, one["embed"], strict=True):
            assert_alike(vars(ours) | {"files": None}, vars(expected) | {"files": None})


@pytest.mark.parametrize("job", ["predict", "evaluate"])
def test_every_process_gets_the_answers_of_one(job, one, three):
    assert three[job][0] == three[job][1] == three[job][2]
    assert_alike(json.loads(_placeless(three[job][0])), json.loads(_placeless(one[job])))


def _placeless(found):
    """Warnings name the model's folder."""
    return re.sub(r"(one|three)\d+", "", json.dumps(found))


def test_a_table_is_written_back_whole(one, three):
    ours, expected = (
        list(map(json.loads, t.splitlines())) for t in (three["table"][2], one["table"])
    )
    assert [row["id"] for row in ours] == list(range(len(TEXTS)))
    assert_alike(ours, expected)


def test_predict_reads_no_further_ahead_than_one_process(one, three):
    assert max(three["lazy"]) <= one["lazy"] + 3 < 100 * len(TEXTS)


def test_the_first_process_gives_the_warnings_of_the_others(one, three):
    assert one["warning"].count("Longer texts were cut") == 1
    assert three["warning"] == [one["warning"], "", ""]


def test_a_pipe_is_for_one_process(one, three):
    assert one["pipe"] == 1
    assert three["pipe"][0].startswith("standard input: can be read only once")


def test_a_search_carried_on_by_three_is_that_of_one(one, three, folders):
    results, expected = three["search"][0], one["search"]
    assert results.winner and results.hurdles
    for part in ("children", "hurdles", "rows"):
        assert timeless(getattr(results, part)) == timeless(getattr(expected, part))
    ours, theirs = (weights(each / "search" / "model") for each in folders)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert not (folders[1] / "search.unfinished").exists()


@pytest.fixture(scope="module")
def baseline(encoder_folder, tmp_path_factory):
    """Processes that run it start soonest, as they load no encoder."""
    rows, out = tiny.rows("class", 60), tmp_path_factory.mktemp("baseline") / "run"
    how = {"layers": 0, "pick": "lean", "tolerance": 30, "quiet": True}
    run = regraft.probe(rows, encoder=encoder_folder("bert"), out=out, **how)
    assert run.saved.baseline
    return run.model


def test_new_processes_stream_until_a_bad_row_ends_them_with_one_message(baseline, tmp_path, capfd):
    texts, file = [each for each in TEXTS[:30] if each] * 200, tmp_path / "new.jsonl"
    jsonl.write(file, [{"text": text} for text in texts])
    file.write_bytes(file.read_bytes() + b'{"text": \n{"text": "the end"}\n')
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(baseline), str(file), "--processes", "2"])
    printed, said = capfd.readouterr()
    lines = list(map(json.loads, printed.splitlines()))
    assert len(lines) > 2000
    assert_alike(
        lines, [each.to_dict() for each in regraft.load(baseline).predict(texts)][: len(lines)]
    )
    (message,) = said.splitlines()
    assert message.startswith(f"error: {file}, line {len(texts) + 1}")


def test_new_processes_end_when_their_answers_are_no_longer_wanted(baseline):
    predictions = regraft.predict(baseline, TEXTS[:3] * 20_000, processes=2)
    assert next(predictions).label
    assert len(multiprocessing.active_children()) == 2
    del predictions
    assert not multiprocessing.active_children()
