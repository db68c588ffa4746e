"""Whole runs of `pretrain`, on minute models."""

import gzip
import json
import re
import shlex
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import tiny
import tiny_text
import torch
import transformers

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.core import timing
from regraft.core.runs import open_any_run
from regraft.encoders.architectures import ARCHITECTURES
from regraft.objectives.text.catalogue import OBJECTIVES
from regraft.pretraining.course import Course
from regraft.recipes.classics import SYSTEMS
from regraft.training import loop
from regraft.training.stepping import Stepper

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
MINUTE = {"layers": 1, "width": 16, "window": 32, "vocabulary": 300, "batch_size": 8}
MINUTE_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in MINUTE.items()]
TRANSLATING = ("transformer", "evolved-transformer", "cove")
ON_PAIRS = ("paraphrase", "infersent", "sbert")
SUITE = """
[[tasks]]
name = "trees"
data = "bank.conllu"
kind = "tree"

[[tasks]]
name = "arcs"
data = "bank.conllu"
task = "syntax-label"
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return tiny_text.write_corpus(tmp_path_factory.mktemp("text") / "notes.txt")


@pytest.fixture(scope="module")
def parallel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parallel")
    lines = [sentence for each in tiny_text.documents(20) for sentence in each]
    (folder / "train.en").write_text("\n".join(lines))
    (folder / "train.de").write_text("\n".join(map(tiny_text.translated, lines)))
    return folder


@pytest.fixture
def pretrain(corpus):
    def run(recipe=None, **given):
        sizes = {"batch_size": 8, "window": 32} if "from_" in given else MINUTE
        return regraft.pretrain(recipe, **{"data": corpus, "steps": 2, **sizes, **given})

    return run


@pytest.fixture(scope="module")
def bert_run(corpus, tmp_path_factory):
    out, test = tmp_path_factory.mktemp("bert") / "run", map(" ".join, tiny_text.documents(9, 1))
    return regraft.pretrain("bert", data=corpus, test=list(test), steps=20, out=out, **MINUTE)


@pytest.fixture
def steps(monkeypatch):
    """Counts the steps that move weights. The process dies in place of step `fatal`."""
    count, take = SimpleNamespace(taken=0, fatal=None), Stepper.take

    def counted(stepper, step, draw, share):
        count.taken += share > 0
        if count.taken == count.fatal:
            raise SystemExit
        return take(stepper, step, draw, share)

    monkeypatch.setattr(Stepper, "take", counted)
    return count


def labelled(kind, name=None, count=90):
    path = Path(f"{name or kind}.jsonl")
    path.write_text("\n".join(map(json.dumps, tiny.rows(kind, count))))
    return path


def weights(folder):
    files = sorted(folder.glob("*.safetensors"))
    assert files
    return {key: each for file in files for key, each in safetensors.torch.load_file(file).items()}


def assert_same_model(first, second):
    torch.testing.assert_close(weights(first.model), weights(second.model), rtol=0, atol=0)
    assert first.losses == second.losses


def losses(run, method):
    return {row.task: row.test for row in run.results.rows if row.method == method}


def test_the_run_folder(bert_run):
    results = bert_run.results
    assert open_any_run(bert_run.folder) == bert_run
    assert [each.name for each in bert_run.folder.parent.iterdir()] == ["run"]
    assert list(bert_run.losses) == ["masked", "next-sentence"]
    assert [point.step for point in results.training.curve] == [10, 20]
    assert " --test DATA " in results.invocation
    for row in results.rows:
        lines = map(json.loads, (bert_run.folder / row.predictions).read_text().splitlines())
        table = np.array([(x["loss"], x["targets"]) for x in lines if x["split"] == "test"])
        assert np.divide(*table.sum(0)) == pytest.approx(row.test, abs=1e-3)
        assert row.interval[0] <= row.test <= row.interval[1]


def test_a_finished_run_is_not_overwritten(bert_run, pretrain, steps):
    before = (bert_run.folder / "results.json").read_bytes()
    with pytest.raises(InputError, match="not overwritten"):
        pretrain("bert", out=bert_run.folder)
    assert (steps.taken, (bert_run.folder / "results.json").read_bytes()) == (0, before)
    first, second = pretrain("lstm-lm"), pretrain("lstm-lm", seed=1)
    assert sorted(each.name for each in Path("runs").iterdir()) == [
        "lstm-lm-notes",
        "lstm-lm-notes-2",
    ]
    assert first.losses != second.losses


def test_the_settings_of_a_run_are_a_recipe_that_repeats_it(bert_run, corpus):
    settings = dict(bert_run.results.settings)
    tables = [settings, settings.pop("objectives")]
    lines = ["".join(f"{key} = {json.dumps(each[key])}\n" for key in each) for each in tables]
    Path("again.toml").write_text("[objectives]\n".join(lines))
    again = regraft.pretrain("again.toml", data=corpus)
    assert again.folder.name == "again-notes"
    torch.testing.assert_close(weights(again.model), weights(bert_run.model), rtol=0, atol=0)


@pytest.fixture(scope="module")
def wikitext(shared, tmp_path_factory):
    """The head of each file, as it is written. Tokenising is most of the cost of a short run."""
    folder = tmp_path_factory.mktemp("text") / "wikitext2_raw"
    folder.mkdir()
    for path in (shared / "text" / folder.name).iterdir():
        with gzip.open(path) as file:
            head = b"".join(islice(file, 180 if "train" in path.name else 8))
        (folder / path.name).write_bytes(gzip.compress(head))
    return folder


@pytest.mark.parametrize("recipe", [name for name in SYSTEMS if name not in TRANSLATING + ON_PAIRS])
def test_a_monolingual_recipe_runs_on_wikitext_with_no_flags(recipe, wikitext):
    run = regraft.pretrain(recipe, data=wikitext, steps=1)
    assert "documents under = titles =" in " ".join(run.results.description)
    assert {"dev", "test"} == set(run.results.tasks[0].targets)
    assert all(0 < loss < 12 for loss in run.losses.values())


@pytest.mark.parametrize("recipe", [*TRANSLATING, "xlm"])
def test_a_recipe_for_parallel_text_runs_and_is_continued(recipe, pretrain, parallel):
    run = pretrain(recipe, data=parallel)
    assert any(name.endswith("translation") for name in run.losses)
    again = pretrain(from_=run.folder, data=parallel)
    assert losses(again, "before") == pytest.approx(run.losses, abs=2e-4)


SENTENCES = [sentence for each in tiny_text.documents(60) for sentence in each]


@pytest.mark.parametrize(
    ("recipe", "text", "message"),
    [
        ("gpt2", "", "is empty"),
        ("gpt2", " \n\n\t\n", "is empty"),
        ("gpt2", "Hello.", "too little"),
        ("elmo", "\n\n".join(SENTENCES[:6]), "too little"),
        ("albert", "\n\n".join(SENTENCES), "hardly any document has two"),
        ("bert", "\n".join(SENTENCES), "is all one"),
        ("structbert", " ".join(SENTENCES), "is all one"),
        ("transformer", "\n".join(SENTENCES), "not parallel text"),
    ],
    ids=range(8),
)
def test_text_that_will_not_do_is_refused_before_training(recipe, text, message, pretrain, steps):
    Path("text.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        pretrain(recipe, data="text.txt", out="run")
    assert steps.taken == 0
    assert [each.name for each in Path().iterdir()] == ["text.txt"]


def test_held_out_text_with_nothing_to_score_is_refused_before_training(pretrain, steps):
    with pytest.raises(InputError, match=r"dev text.*sentence-order"):
        pretrain("albert", dev=SENTENCES[:20])
    assert steps.taken == 0


@pytest.mark.parametrize("recipe", ["structbert", "electra", "xlnet", "t5", "context2vec"])
def test_mixed_precision_gives_nearly_the_same_losses(recipe, pretrain):
    half, full = (pretrain(recipe, precision=each) for each in ("bfloat16", "float32"))
    assert half.results.training.precision == "bfloat16"
    assert half.losses == pytest.approx(full.losses, rel=0.02)


def test_xlm_leaves_translation_out_where_there_is_none_unless_it_is_asked_for(pretrain, capsys):
    assert list(pretrain("xlm").losses) == ["masked"]
    assert "masked-translation is left out" in capsys.readouterr().err
    with pytest.raises(InputError, match="not parallel text"):
        pretrain("xlm", objective=["masked", "masked-translation"])


def published(family, head):
    """A model from elsewhere, with a mask token and sentinels."""
    sort, settings = tiny.FAMILIES[family]
    tiny.tokenizer(sort).save_pretrained(family)
    more = {"mask_token": "<mask>", "extra_special_tokens": ["<extra_id_0>", "<extra_id_1>"]}
    transformers.AutoTokenizer.from_pretrained(family, **more).save_pretrained(family)
    ids = {"pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2, "decoder_start_token_id": 1}
    config = transformers.AutoConfig.for_model(family, vocab_size=904, **ids, **settings)
    torch.manual_seed(0)
    (kind := getattr(transformers, f"AutoModel{head}")).from_config(config).save_pretrained(family)
    return kind


@pytest.mark.parametrize(
    ("family", "head", "objective"),
    [
        ("bert", "ForMaskedLM", "masked"),
        ("distilbert", "ForMaskedLM", "masked"),
        ("modernbert", "ForMaskedLM", "masked"),
        ("gpt2", "ForCausalLM", "next-word"),
        ("llama", "ForCausalLM", "next-word"),
        ("xlnet", "ForCausalLM", "permutation"),
        ("t5", "ForSeq2SeqLM", "span-corruption"),
        ("bart", "ForSeq2SeqLM", "span-corruption"),
    ],
)
def test_a_published_model_is_continued_with_its_own_head(family, head, objective, pretrain):
    kind = published(family, head)
    run = pretrain(from_=family, steps=4, rate=3e-3)
    assert run.results.origin.new_heads == []
    assert run.losses[objective] < losses(run, "before")[objective]
    _, report = kind.from_pretrained(run.model, output_loading_info=True)
    assert not report["missing_keys"]
    before, after = weights(Path(family)), weights(run.model)
    assert 0 < max((after[key] - before[key]).abs().max() for key in before) < 0.02


def test_a_missing_head_is_announced_and_trained_first(pretrain, capsys, monkeypatch):
    published("bert", "")
    moving, begin = [], Stepper.begin
    monkeypatch.setattr(
        Stepper, "begin", lambda own, stage: moving.append(stage.rates) or begin(own, stage)
    )
    run = pretrain(from_="bert", steps=10)
    assert "came without its head" in capsys.readouterr().err
    assert run.results.origin.new_heads == ["pieces"]
    assert [{name.partition(".")[0] for name in each} for each in moving] == [
        {"heads"},
        {"heads", "encoder"},
    ]
    _, report = transformers.BertForMaskedLM.from_pretrained(run.model, output_loading_info=True)
    assert not report["missing_keys"]


def test_a_published_sentence_head_is_used_by_the_recipe_that_has_it(pretrain):
    published("bert", "ForPreTraining")
    run = pretrain("bert", from_="bert")
    assert (list(run.losses), run.results.origin.new_heads) == (["masked", "next-sentence"], [])


@pytest.mark.parametrize("recipe", ["bert", "albert", "electra", "ctrl", "elmo", "context2vec"])
def test_a_run_of_our_own_is_continued_from_where_it_ended(recipe, pretrain):
    first = pretrain(recipe, settings={"shared": "attention"}, layers=2)
    second = pretrain(from_=first.folder)
    assert losses(second, "before") == pytest.approx(first.losses, abs=2e-4)
    assert second.results.origin.new_heads == []
    assert second.results.parameters == first.results.parameters


@pytest.mark.parametrize("family", ["elmo", "lstm"])
def test_an_encoder_that_is_not_transformers_is_continued(family, pretrain, encoder_folder):
    run = pretrain(from_=encoder_folder(family))
    assert run.results.origin.new_heads == ["pieces"]
    assert pretrain(from_=run.folder).results.origin.new_heads == []


@pytest.mark.parametrize(
    ("family", "given", "message"),
    [
        ("gpt2", {"objective": "masked"}, "reads only one"),
        ("bert", {}, "needs a mask token"),
        ("bert", {"window": 600}, "at most 512"),
        ("vectors", {}, "in their context"),
    ],
)
def test_what_a_model_cannot_learn_is_refused_before_tokenising(
    family, given, message, pretrain, encoder_folder, capsys
):
    with pytest.raises(InputError, match=message):
        pretrain(from_=encoder_folder(family), **given)
    assert "to train on" not in capsys.readouterr().err


@pytest.fixture
def clock(monkeypatch):
    """Stands still, but for the `ready` seconds that pass before steps are timed at `step`."""
    now = SimpleNamespace(seconds=0.0, ready=0.0, step=1.0)

    def timed(course):
        now.seconds += now.ready
        return now.step

    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: now.seconds))
    monkeypatch.setattr(Course, "seconds_per_step", timed)
    return now


def test_a_budget_sets_the_length_and_says_first_what_that_covers(pretrain, clock, steps, capsys):
    def attempt(**given):
        steps.taken, steps.fatal = 0, 1
        with pytest.raises(SystemExit):
            pretrain("lstm-lm", steps=None, **given)
        said = " ".join(capsys.readouterr().err.split())
        count, share = re.search(r"in ([\d,]+) steps .* which is (.*) the corpus", said).groups()
        return int(count.replace(",", "")), share, said

    count, share, _ = attempt(budget="1h")
    assert 0.9 * 3600 < count < 3600 and share.endswith("passes over")
    clock.ready = 1800
    assert 0.9 * 1800 < attempt(budget="3601s")[0] < 1800
    count, share, said = attempt(budget="8s")
    assert count <= 2 and share.endswith("% of") and "will pass its budget" in said


def test_timing_the_steps_changes_nothing_and_a_budget_only_shortens_a_length(pretrain):
    given = {"settings": {"dropout": 0.1}, "steps": 3}
    assert_same_model(pretrain("gpt2", budget="1h", **given), pretrain("gpt2", **given))


@pytest.mark.parametrize("case", ["electra", "elmo", "new head", "labelled", "budget"])
def test_a_killed_run_resumes_to_the_same_weights(case, pretrain, steps, clock, monkeypatch):
    given = {
        "new head": {"from_": "bert"},
        "labelled": {"recipe": "gpt2", "objective": ["next-word", labelled("tags")]},
        "budget": {"recipe": "lstm-lm", "steps": None, "budget": 60},
    }.get(case, {"recipe": case})
    if "from_" in given:
        published("bert", "")
    else:
        given["settings"] = {"dropout": 0.1}
    given = {"steps": 13} | given
    unbroken = pretrain(out="unbroken", **given)
    total, steps.taken, steps.fatal = steps.taken, 0, 12
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(loop, "CHECKPOINT_SHARE", np.inf)
        pretrain(out="broken", **given)
    assert not Path("broken").exists()
    clock.step, steps.taken, steps.fatal = 0.5, 0, None
    assert_same_model(pretrain(out="broken", **given), unbroken)
    assert steps.taken == total - 11
    assert not Path("broken.unfinished").exists()


@pytest.mark.parametrize("kind", ["class", "multilabel", "number", "pair", "spans", "tags"])
def test_a_labelled_task_is_an_objective_by_itself(kind, pretrain):
    given = {"architecture": "bilstm", "tokenizer": "words", "rate": 0.03, "batch_size": 16}
    run = pretrain(data=None, objective=labelled(kind, count=150), steps=30, **given)
    assert run.losses[kind] < 0.8 * losses(run, "trivial")[kind]


def test_a_treebank_s_trees_and_word_pairs_are_objectives_through_a_suite(pretrain):
    def tree(row):
        lines = (
            f"{at}\t{word}\t_\t{tag}\t_\t_\t{at - 1}\t{tag.lower() if at > 1 else 'root'}\t_\t_\n"
            for at, (word, tag) in enumerate(zip(row["tokens"], row["label"], strict=True), 1)
        )
        return "".join(lines)

    Path("bank.conllu").write_text("\n".join(map(tree, tiny.rows("tags", 90))))
    Path("suite.toml").write_text(SUITE)
    run = pretrain("roberta", objective=["masked", "suite.toml"])
    assert [task.kind for task in run.results.tasks] == ["pieces", "tree", "wordpair"]
    assert all(0 < loss < 12 for loss in run.losses.values())


def test_a_model_that_was_cut_is_continued_under_a_new_head(pretrain, load):
    published("bert", "ForMaskedLM")
    load("bert").cut(1).save(Path("cut"))
    run = pretrain(from_="cut")
    assert (run.results.origin.new_heads, run.results.rows[-1].layer) == (["pieces"], 1)
    again = pretrain(from_=run.folder)
    assert losses(again, "before") == pytest.approx(run.losses, abs=2e-4)


def test_labelled_tasks_are_weighted_beside_a_text_objective(pretrain):
    files = [labelled("class", "masked"), labelled("tags")]
    run = pretrain("roberta", objective=["masked:2", f"{files[0]}:0.5", files[1]])
    terms = {task.name: task.weight for task in run.results.tasks}
    assert terms == {"masked": 2, "masked-2": 0.5, "tags": 1}
    (point,) = run.results.training.curve
    assert point.dev_loss == pytest.approx(sum(terms[name] * point.terms[name] for name in terms))
    assert point.loss == pytest.approx(point.dev_loss, rel=0.1)
    assert list(pretrain(from_=run.folder).losses) == ["masked"]


def test_without_data_only_the_text_of_a_task_s_fitted_examples_is_read(pretrain):
    words = [f"word{number}" for number in range(200)]
    rows = [
        row | {"text": f"{row['text']} {word}"}
        for row, word in zip(tiny.rows("class", 200), words, strict=True)
    ]
    Path("topics.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = pretrain("roberta", data=None, objective=["masked", "topics.jsonl"], tokenizer="words")
    known = transformers.AutoTokenizer.from_pretrained(run.model).get_vocab()
    scored = (run.folder / run.results.rows[-1].predictions).read_text().splitlines()
    held = {words[json.loads(line)["example"]] for line in scored}
    assert held and not held & known.keys()
    assert len(known.keys() & words) > 100


def test_the_list_has_every_recipe_and_the_grid(capsys):
    main(["pretrain", "--list"])
    out = capsys.readouterr().out
    assert {*SYSTEMS, *OBJECTIVES, *ARCHITECTURES} <= set(out.split())
    assert re.search(r"gpt2 +x +\. +\. +\. +\. +\. +\. +x +x +x +x +x +\.", out)


def test_data_takes_several_files_and_standard_input_but_no_flag(corpus, monkeypatch):
    given = {}
    monkeypatch.setattr("regraft.cli.pretraining._print_losses", given.update)
    monkeypatch.setattr(regraft, "pretrain", dict, raising=False)
    main(["pretrain", "gpt2", "--data", str(corpus), "-", "de=b.txt", "--budget", "10m"])
    assert (given["data"], given["budget"]) == ([str(corpus), "-", "de=b.txt"], "10m")


def test_the_command_line_sets_any_field_and_records_itself(corpus, capsys):
    fields = ["--set", "mask-rate=0.4", "--set", "packing=sentences", "--set", "maskings=None"]
    fields += ["--set", "lowercase=true", "--set", "objectives={masked = 2}"]
    main(["pretrain", "bert", "--data", str(corpus), "--steps", "2", *MINUTE_FLAGS, *fields])
    run, out = open_any_run("runs/bert-notes"), capsys.readouterr().out
    expected = {"mask_rate": 0.4, "packing": "sentences", "lowercase": True, "width": 16}
    assert run.results.settings.items() >= (expected | {"objectives": {"masked": 2}}).items()
    assert "maskings" not in run.results.settings
    assert f"{run.losses['masked']:.3f}" in out and "regraft probe DATA -e" in out
    main(shlex.split(run.results.invocation)[1:])
    assert_same_model(open_any_run("runs/bert-notes-2"), run)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "--list"),
        ("bert", "--data"),
        ("bert --data absent.txt", "absent.txt"),
        ("bert --data 'my notes of last year'", "my notes of last year: "),
        ("bert --set mask_rate", "NAME=VALUE"),
        ("bert --set mask_rte=0.2", "mask_rate"),
        ("bert --budget soon", "10m"),
        ("bert --schedule wavy", "cosine"),
        ("bert --objective absent.py:Mine", "absent.py"),
        ("--from ./absent", "--from ./absent"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["pretrain", "--quiet", *shlex.split(arguments)])
    out, err = capsys.readouterr()
    assert (stop.value.code, out) == (2, "")
    assert err.startswith("error: ") and message in err


@pytest.mark.parametrize(
    ("file", "terms"), [("objective.py", ["masked", "misplaced"]), ("encoder.py", ["next-word"])]
)
def test_the_manual_s_example_trains_as_it_says_and_is_probed(file, terms, corpus):
    source = (EXAMPLES / file).read_text(encoding="utf-8")
    assert len(source.splitlines()) < 40
    Path(file).write_text(source)
    Path("notes").mkdir()
    Path("notes", corpus.name).write_bytes(corpus.read_bytes())
    (command,) = re.findall(r"^regraft (.*)", source, re.MULTILINE)
    main([*command.split(), *MINUTE_FLAGS, "--steps", "12", "--out", "run"])
    Path(file).unlink()
    run = open_any_run("run")
    assert list(run.losses) == terms
    first, last = run.results.training.curve
    assert first.terms[terms[-1]] != last.terms[terms[-1]]
    main(["probe", str(labelled("class")), "-e", "run", "--out", "probed"])
    rows = [row for row in open_any_run("probed").rows if not row.baseline]
    assert {0, 1} <= {row.layer for row in rows}
    assert max(row.dev for row in rows) > 60


def test_a_translator_is_continued_in_its_own_direction_unless_told(pretrain, parallel):
    run = pretrain("transformer", data=parallel, language=["de", "en"])
    for asked, learned in ((None, "de to en"), (["en", "de"], "en to de")):
        again = pretrain(from_=run.folder, data=parallel, language=asked)
        assert learned in " ".join(again.results.description)
        assert " to ".join(tiny_text.load_model(again.model).upbringing.languages) == learned


def test_too_high_a_rate_is_named_as_the_cause(pretrain, bert_run):
    for run in (pretrain("gpt2", rate=50, steps=12), pretrain(from_=bert_run.folder, rate=0.5)):
        page = run.report.read_text(encoding="utf-8")
        assert "Try a lower --rate" in page
        assert "Latency" not in page


def test_a_field_that_nothing_uses_is_warned_of(pretrain):
    run = pretrain("roberta", settings={"shared": "none", "span": 5, "mask_rate": 0.3})
    assert "nothing in this run uses shared, span." in run.results.warnings
