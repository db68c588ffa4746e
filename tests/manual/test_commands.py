"""Every command that the manual shows is run, page by page and in order, at a small size."""

import io
import shutil
import sys
from functools import cache
from pathlib import Path

import pytest
from manual import desk
from manual.pages import PAGES, blocks, commands, parsed, small

from regraft.cli import main
from regraft.cli.commands import app
from regraft.encoders import hub
from regraft.reporting import page as report_page

QUICKER = {
    "studies.schedule.PILOT_STEPS": 2,
    "probing.candidates.REQUESTS": 1,
    "distilling.costs.REQUESTS": 2,
    "shipping.measures.MOST_REQUESTS": 2,
}
WITH_COMMANDS = [page for page in PAGES if any(commands(page))]
each_page = pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def laid(tmp_path_factory):
    desk.lay(folder := tmp_path_factory.mktemp("desk"))
    models = tmp_path_factory.mktemp("hub")
    saved = cache(lambda name: desk.save_model(name, models / name.replace("/", "--")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hub, "fetch", lambda name, wanted: saved(name))
        for name, value in QUICKER.items():
            patch.setattr(f"regraft.{name}", value)
        yield folder


@pytest.fixture
def run(laid, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(laid, tmp_path / "desk"))

    def run(command):
        words, stdin = command
        for at, word in enumerate(words):
            if word in desk.RUNS and words[at - 1] != "--out" and not Path(word).exists():
                run(parsed(f"{desk.RUNS[word]} --out {word}"))
        given = stdin.read_bytes() if isinstance(stdin, Path) else (stdin or "").encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        try:
            main(words := small(words))
        except SystemExit:
            pytest.fail(f"{command}\n{capsys.readouterr().err[-2000:]}", pytrace=False)
        printed = capsys.readouterr()
        assert printed.out, command
        assert " is left out" not in printed.out, command
        assert "--out" not in words or Path(words[words.index("--out") + 1]).exists(), command

    return run


@each_page
def test_its_commands_parse_at_full_size(page):
    for words, _ in commands(page):
        assert app.parse_args(words, exit_on_error=False)[0].__name__ == words[0]


def test_no_command_is_overlooked():
    shown = [block for page in PAGES for block in blocks(page, "sh")]
    found = [each for page in PAGES for each in commands(page)]
    assert len(found) >= sum(block.count("regraft ") for block in shown) > 80


@pytest.mark.slow
@each_page
def test_its_commands_run(page, run, monkeypatch):
    if page.name != "README.md":  # Drawing would take half the time.
        monkeypatch.setattr(report_page, "write_report", lambda path, runs: path.touch())
    for command in commands(page):
        run(command)


@pytest.mark.slow
def test_the_readmes_python(run, capsys):
    for block in blocks(PAGES[0], "python"):
        exec(block, {})
    assert len(capsys.readouterr().out.splitlines()) == 2
