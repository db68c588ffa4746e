"""Dry runs beside the first step of real runs, as torch's own counter and profiler see it."""

import itertools
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tiny_text
import torch
from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

import regraft
from regraft import InputError
from regraft.cli import main
from regraft.core.runs import PRETRAINING
from regraft.planning import calibration
from regraft.recipes.classics import SYSTEMS
from regraft.training.stepping import Stepper

pytestmark = pytest.mark.slow

SMALL = {"layers": 2, "width": 32, "window": 32, "vocabulary": 300, "batch_size": 8, "steps": 2}
MEGATRON = {"size": "8.3b", "processes": 512, "tensor_parallel": 8, "device": "v100"}
BODY = """
import regraft, torch

class Mixer(regraft.Body):
    context = "causal"

    def __init__(self, shape):
        super().__init__(shape)
        self.mix = torch.nn.Linear(shape.width, shape.width)

    def forward(self, vectors, mask):
        return [self.mix(vectors){}] * self.shape.layers
"""


@pytest.fixture(autouse=True)
def _apart_and_untimed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(calibration, "SECONDS_TO_REPLAY", 0.0)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return tiny_text.write_corpus(tmp_path_factory.mktemp("text") / "notes.txt", count=120)


def dry(recipe=None, **flags):
    return regraft.pretrain(recipe, dry_run=True, quiet=True, **flags)


def first_step(recipe, **flags):
    """A real run, which ends once it has the gradients of one full step."""
    found, gradients = SimpleNamespace(), Stepper._gradients

    def watched(stepper, planned):
        planned = replace(planned, step=planned.step._replace(examples=np.arange(8)))
        with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
            gradients(stepper, planned)
        events = sorted(profiler.profiler.kineto_results.events(), key=lambda each: each.start_ns())
        found.height = max(itertools.accumulate(each.nbytes() for each in events))
        with FlopCounterMode(display=False) as counter:
            gradients(stepper, planned)
        found.operations = counter.get_total_flops()
        found.parameters = sum(each.numel() for each in planned.replica.model.parameters())
        raise SystemExit

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Stepper, "_gradients", watched)
        regraft.pretrain(recipe, quiet=True, **flags)
    return found


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("gpt2", {}),
        ("gpt2", {"accumulate": 2, "precision": "bfloat16"}),
        ("roberta", {"checkpoint_activations": True, "settings": {"dropout": 0.1}}),
        ("t5", {}),
        ("electra", {}),
        ("transformer-xl", {}),
        ("lstm-lm", {}),
    ],
)
def test_parameters_operations_and_memory_are_those_of_a_real_step(recipe, flags, corpus):
    flags = {**SMALL, **flags, "data": corpus, "device": "cpu"}
    found, real = dry(recipe, **flags), first_step(recipe, **flags)
    assert found.parameters == real.parameters
    memory = found.memory
    assert memory.weights == 4 * real.parameters
    assert memory.activations + memory.gradients == pytest.approx(real.height, rel=0.15)
    if recipe != "lstm-lm":  # torch's counter has no formula for its fused LSTM.
        assert found.operations_per_step == pytest.approx(real.operations, rel=0.02)


def test_an_lstm_takes_six_operations_for_each_weight_of_a_matrix_and_position():
    found = dry("lstm-lm", **SMALL, device="cpu")
    matrices = 2 * 8 * 32 * 32 + 300 * 32
    assert found.operations_per_step == pytest.approx(6 * matrices * 8 * 64, rel=0.02)


@pytest.mark.parametrize("recipe", SYSTEMS)
def test_every_recipe_is_estimated_with_no_text(recipe):
    found = dry(recipe, **SMALL | {"layers": 1, "window": 16}, device="a100")
    assert found.memory.optimizer == 2 * found.memory.gradients > 0
    assert found.parameters >= 300 * 32
    assert found.seconds > 2 * found.seconds_per_step > 0


def test_megatron_has_its_published_size_and_operations():
    found = dry("megatron", **MEGATRON, checkpoint_activations=True)
    layers, width, window, pieces, batch = 72, 3072, 1024, 51_200, 512
    blocks, rest = layers * (12 * width**2 + 13 * width), (pieces + window + 2) * width
    assert found.parameters == blocks + rest
    assert (found.batch_size, found.replicas, found.steps) == (batch, 64, 300_000)
    # Narayanan et al. (2021), equation 3, which counts the second forward pass too.
    more = 1 + window / (6 * width) + pieces / (16 * layers * width)
    published = 96 * batch * window * layers * width**2 * more
    assert found.operations_per_step == pytest.approx(published, rel=0.02)
    assert found.memory.weights == pytest.approx(4 * (blocks / 8 + rest), rel=0.002)
    assert found.memory.step < found.memory.available < 4 * found.parameters + 2e9
    assert found.memory.peak > 4 * found.parameters
    assert not found.memory.fits


def test_each_option_saves_what_it_is_for():
    def memory(**flags):
        shape = {"size": "base", "layers": 4, "vocabulary": 300, "window": 128, "batch_size": 64}
        return dry("roberta", **shape, device="a100", **flags).memory

    alone, sharded = memory(), memory(processes=4, shard=True)
    assert (4 * sharded.weights, 4 * sharded.optimizer) == (alone.weights, alone.optimizer)
    assert sharded.evaluation > alone.weights + sharded.weights + sharded.optimizer
    assert memory(processes=4).weights == alone.weights
    assert 0.5 < memory(processes=2, tensor_parallel=2).weights / alone.weights < 0.53
    assert memory(accumulate=4).activations < 0.4 * alone.activations
    assert memory(checkpoint_activations=True).activations < 0.5 * alone.activations
    assert memory(precision="float32").activations > 1.3 * alone.activations


def test_passes_shrink_until_they_fit_as_they_do_in_training():
    shape = {"size": "xl", "layers": 40, "vocabulary": 300, "batch_size": 16}
    found = dry("gpt2", **shape, device="v100")
    assert found.passes > 1
    assert found.memory.step <= found.memory.available


def test_a_sample_of_a_long_text_gives_the_steps_of_all_of_it(corpus, monkeypatch):
    flags = {**SMALL, "steps": None, "epochs": 3, "data": corpus, "device": "a100"}
    whole = dry("gpt2", **flags)
    monkeypatch.setattr("regraft.planning.samples.SAMPLED_CHARACTERS", corpus.stat().st_size / 3)
    monkeypatch.setattr("regraft.planning.samples._STRETCH", 2000)
    assert dry("gpt2", **flags).steps == pytest.approx(whole.steps, rel=0.05)
    assert (
        whole.steps == regraft.pretrain("gpt2", **flags | {"device": "cpu"}).results.training.steps
    )


@pytest.mark.parametrize("recipe", ["roberta", "gpt2", "elmo-transformer"])
def test_a_model_that_is_continued(recipe, corpus):
    start = regraft.pretrain(recipe, **SMALL, data=corpus, settings={"packing": "blocks"}).model
    if recipe != "elmo-transformer":  # As one from elsewhere, whose objective has to be inferred.
        (start / PRETRAINING).unlink()
    flags = {"from_": start, "batch_size": 8, "window": 32, "device": "cpu"}
    real = first_step(None, **flags, data=corpus, steps=1)
    found = dry(**flags, data=corpus, steps=1)
    assert found.parameters == real.parameters
    assert found.operations_per_step == pytest.approx(real.operations, rel=0.02)
    without_text = dry(**flags)
    assert (without_text.parameters, without_text.steps) == (real.parameters, None)


def test_a_budget_decides_the_steps():
    found = dry("gpt2", **SMALL | {"steps": None}, device="h100", budget="10m")
    assert found.seconds == pytest.approx(600, rel=0.1)


def test_a_body_of_ones_own_is_estimated_or_plainly_refused():
    Path("plain.py").write_text(BODY.format(""))
    Path("odd.py").write_text(BODY.format(" * (len(vectors[vectors > 0].detach().numpy()) > -1)"))
    flags = {**SMALL, "objective": "next-word", "device": "a100"}
    assert dry(architecture="plain.py:Mixer", **flags).parameters == 301 * 32 + 32 * 32 + 64 + 300
    with pytest.raises(InputError, match="cannot be estimated"):
        dry(architecture="odd.py:Mixer", **flags)


@pytest.mark.parametrize(
    ("recipe", "flags", "message"),
    [
        ("gpt2", {"processes": 3, "tensor_parallel": 3}, "does not divide the 2 heads"),
        ("gpt2", {"processes": 3, "tensor_parallel": 2}, "multiple of 2"),
        ("lstm-lm", {"processes": 2, "tensor_parallel": 2}, "use --shard"),
        ("gpt2", {"processes": 0}, "--processes"),
        ("gpt2", {"device": "b300"}, "v100, a100, h100"),
        ("gpt2", {"device": "H1000"}, "Did you mean 'h100'"),
        ("gpt2", {"device": "v100", "precision": "bfloat16"}, "no bfloat16"),
    ],
)
def test_what_could_not_run_is_refused(recipe, flags, message):
    with pytest.raises(InputError, match=message):
        dry(recipe, **{**SMALL, "device": "a100", **flags})


def test_the_command_starts_nothing_and_writes_nothing(corpus, empty_cache, capsys, monkeypatch):
    monkeypatch.setattr("regraft.parallel.launching.launch", pytest.fail)
    monkeypatch.setattr(calibration, "SECONDS_TO_REPLAY", 0.3)
    state = torch.get_rng_state()
    main(["pretrain", "lstm-lm", "--data", str(corpus), "--dry-run", "--processes", "2", "--shard"])
    printed = capsys.readouterr().out
    for word in ("parameters", "2 x ", "Weights", "Activations", "Peak", "Operations", "messages"):
        assert word in printed
    assert not list(Path().iterdir())
    assert not empty_cache.exists()
    assert torch.equal(state, torch.get_rng_state())
