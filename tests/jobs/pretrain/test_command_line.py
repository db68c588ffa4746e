"""`regraft pretrain`, as it is typed."""

import re
import shlex
from pathlib import Path

import pytest
from jobs.pretrain.minute import MINUTE, assert_same_model, labelled

import regraft
from regraft.cli import main
from regraft.core.runs import open_run
from regraft.encoders.architectures import ARCHITECTURES
from regraft.objectives.text.catalogue import OBJECTIVES
from regraft.recipes.classics import SYSTEMS

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"

MINUTE_FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in MINUTE.items()]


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
    run, out = open_run("runs/bert-notes"), capsys.readouterr().out
    expected = {"mask_rate": 0.4, "packing": "sentences", "lowercase": True, "width": 16}
    assert run.results.settings.items() >= (expected | {"objectives": {"masked": 2}}).items()
    assert "maskings" not in run.results.settings
    assert f"{run.losses['masked']:.3f}" in out and "regraft probe DATA -e" in out
    main(shlex.split(run.results.invocation)[1:])
    assert_same_model(open_run("runs/bert-notes-2"), run)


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
    run = open_run("run")
    assert list(run.losses) == terms
    first, last = run.results.training.curve
    assert first.terms[terms[-1]] != last.terms[terms[-1]]
    main(["probe", str(labelled("class")), "-e", "run", "--out", "probed"])
    rows = [row for row in open_run("probed").rows if not row.baseline]
    assert {0, 1} <= {row.layer for row in rows}
    assert max(row.dev for row in rows) > 60
