import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tiny

import regraft
from regraft.cli import main
from regraft.cli.commands import app
from regraft.tasks.reading import ReadingOptions

TICKETS = str(tiny.EXAMPLES / "tickets.csv")
TEXT = "text format sheet separator encoding header quoting"
INPUT = f"{TEXT} option mark"
SCORING = f"{INPUT} label metric positive slice"
TASK = f"{SCORING} kind task group time"
SCALE = "processes shard tensor-parallel accumulate checkpoint-activations compile"
TRAINING = f"epochs steps budget batch-size rate schedule patience precision tensorboard {SCALE}"
RUNNING = "seed device allow-pickle quiet"
LIMITS = "max-latency max-size"
KEYWORDS = {"set": "settings"}
FLAGS = {  # Released flags are promises: add to these lists, and never take from them.
    "probe": f"{TASK} dev test encoder layers pooling pairing prefix window precision out "
    "tolerance race budget estimator "
    "data project probe sample control code-length perplexity save-models limit submit "
    f"{LIMITS} like pick refit no-examples seed device processes allow-pickle quiet",
    "tune": f"{TASK} dev test like encoder from layers pooling pairing prefix window strategy "
    f"freeze crf rank layer-decay lm-epochs auxiliary seeds {TRAINING} "
    f"data limit submit save-models out {LIMITS} tolerance pick no-examples {RUNNING}",
    "inspect": f"{TASK} dev test json",
    "predict": f"{INPUT} out documents device processes allow-pickle quiet",
    "embed": f"{TEXT} out words layers pooling prompt prefix window int8 device allow-pickle quiet "
    "processes",
    "paraphrase": "out language text encoding prefix code beams limit scorer min-score max-overlap "
    "device allow-pickle quiet",
    "evaluate": f"{SCORING} test kind against tolerance label-map json {RUNNING} "
    "question data task stride limit code language documents prefix beams precision processes",
    "pretrain": "data from dev test list size architecture objective tokenizer vocabulary layers "
    "width heads window set text label positive language code documents encoding no-splits out "
    f"dry-run {TRAINING} {RUNNING}",
    "search": "data dev test objective budget children parameters hurdles population mutation-rate "
    "random seeds size steps vocabulary layers width heads window batch-size rate set text "
    "language documents encoding out precision seed device processes quiet",
    "study": f"{SCORING} kind task dry-run data input dev test limit encoder only set seeds steps "
    f"budget out tolerance {RUNNING}",
    "generate": "code length candidates json beams length-penalty temperature top-k top-p penalty "
    f"{RUNNING}",
    "multitask": f"{TASK} dev test question single model from no-compare vectors encoder window "
    "order temperature oversample first first-share measure-difficulty batch-tokens data limit "
    f"scored out {TRAINING} {RUNNING}",
    "ask": f"{TEXT} question context choices long length beams json device allow-pickle quiet",
    "distil": f"{TASK} data unlabelled dev test limit label-map method student layers width heads "
    f"temperature label-weight augment swaps general-steps {TRAINING} no-compare out tolerance "
    f"{LIMITS} no-examples {RUNNING}",
    "export": "out int8 format data text label json threads quiet",
    "report": "out",
    "download": "out allow-pickle quiet",
    "cache": "clear",
}


def test_the_public_names():
    classes = [
        "Answer",
        "Body",
        "CacheState",
        "Classifier",
        "Embedder",
        "Embedding",
        "Estimate",
        "Evaluation",
        "Export",
        "Generation",
        "InputError",
        "Inspection",
        "Multitasking",
        "Paraphrases",
        "Prediction",
        "Predictor",
        "Pretraining",
        "Run",
        "Search",
        "Study",
        "StudyCost",
        "TextObjective",
    ]
    assert sorted(regraft.__all__) == sorted([*classes, *FLAGS, "load", "open_run", "__version__"])
    assert all(inspect.isfunction(getattr(regraft, name)) for name in FLAGS)
    assert all(inspect.isclass(getattr(regraft, name)) for name in classes)


@pytest.mark.parametrize("command", FLAGS)
def test_flags_are_pinned_documented_and_arguments_of_the_function(command, capsys):
    arguments = app[command].assemble_argument_collection()
    flags = {each.name[2:] for each in arguments if each.name.startswith("--")}
    assert flags == set(FLAGS[command].split())
    main([command, "--help"])
    assert flags <= set(re.findall(r"│ [* ]*--([a-z0-9-]+)", capsys.readouterr().out))
    manual = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    assert flags <= set(re.findall(r"--([a-z0-9-]+)", manual))
    parameters = {
        name.rstrip("_") for name in inspect.signature(getattr(regraft, command)).parameters
    }
    parameters |= ReadingOptions.__annotations__.keys() if "reading" in parameters else set()
    keywords = {KEYWORDS.get(flag, flag).removeprefix("no-").replace("-", "_") for flag in flags}
    parameters |= {"data"} if "corpora" in parameters else set()
    assert keywords - {"json", "list"} <= parameters


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["inspect", TICKETS],
        ["cache"],
        ["probe", "absent.csv"],
        ["tune", "absent.csv"],
        ["study", "data"],
        ["distil", "./absent"],
        ["generate", "./absent", "Hello"],
        ["evaluate", "./absent", "-"],
    ],
)
def test_torch_is_not_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "regraft", *arguments]
    imported = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "| regraft.cli" in imported
    slow = "torch|transformers" + "|numpy|pydantic" * (arguments == ["--help"])
    assert not re.search(rf"\| +({slow})$", imported, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["probe", "absent.csv"], "absent.csv"),
        (["probe", TICKETS, "--label", "lable"], "'label'"),
        (["probe", TICKETS, "--sed", "1"], "--seed"),
        (["probe", TICKETS, "--seed", "x"], "--seed"),
        (["probe", TICKETS, "--out", TICKETS + "/run"], "--out"),
        (["prob"], "probe"),
        (["predict", "absent"], "absent: "),
        (["evaluate", "./absent", "-"], "./absent: there is no such folder"),
        (["generate", "./absent", "Hello", "--beams", "0"], "--beams"),
        (["evaluate", "./absent", "-", "--seed=-1"], "--seed is a whole number, 0 or more"),
        (["embed", "./absent", TICKETS, "--out", "x.npy", "--window", "0"], "--window is at least"),
        (["export", "absent", "--out", "onnx", "--threads", "0"], "--threads is a whole number"),
        (["report", "."], "not a finished run"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(arguments, message, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    out, err = capsys.readouterr()
    assert (stop.value.code, out) == (2, "")
    assert err.startswith("error: ")
    assert message in err


def test_distil_takes_several_files_after_one_flag():
    files = "--data a.csv b.txt --unlabelled c.txt d.txt"
    _, bound, _ = app.parse_args(f"distil run {files}".split())
    assert bound.arguments["data"] == ["a.csv", "b.txt"]
    assert bound.arguments["unlabelled"] == ["c.txt", "d.txt"]


@pytest.mark.parametrize(("command", "resumes"), [("probe", True), ("predict", False)])
def test_only_a_command_that_resumes_says_so_when_stopped(command, resumes, monkeypatch, capsys):
    def interrupted(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(regraft, command, interrupted, raising=False)
    with pytest.raises(SystemExit) as stop:
        main([command, "anything"])
    assert (stop.value.code, "carries on" in capsys.readouterr().err) == (130, resumes)


def test_from_a_file_to_predictions_with_labels_that_look_like_commands(
    encoder_folder, tmp_path, capsys
):
    label = "[bold]:smile:\x1b[2J\x9b[/red]"
    rows = [row | {"label": row["label"].replace("post", label)} for row in tiny.rows("class", 90)]
    data, run = tmp_path / "data.jsonl", str(tmp_path / "run")
    data.write_text("\n".join(map(json.dumps, rows)))
    printed = []
    for arguments in (
        ["probe", str(data), "-e", str(encoder_folder("bert")), "--out", run],
        ["inspect", str(data)],
        ["evaluate", run, str(data)],
        ["predict", run, str(data)],
    ):
        main(arguments)
        printed.append(capsys.readouterr())
        assert not set("".join(printed[-1])) & {"\x1b", "\x9b"}
    assert "95% interval" in printed[0].out
    assert "[bold]:smile:\\x1b[2J\\x9b[/red]" in printed[2].out
    assert [json.loads(line)["label"] for line in printed[3].out.splitlines()] == [
        row["label"] for row in rows
    ]
