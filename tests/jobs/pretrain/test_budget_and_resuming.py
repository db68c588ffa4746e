"""How long a run is, and carrying on after a kill."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from jobs.pretrain.minute import assert_same_model, labelled, published

from regraft.core import timing
from regraft.pretraining.course import Course
from regraft.training import loop

pytestmark = pytest.mark.slow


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
