import json
import math
import signal

import numpy as np
import pytest
import torch
from torch import nn
from toys import Regression, Uneven, logged, network, stage, unit_model

from regraft import InputError
from regraft.objectives.base import Batch, Objective, Term
from regraft.training import checkpoints, loop
from regraft.training.checkpoints import Checkpoints
from regraft.training.loop import Options, Validation, seconds_per_step, train
from regraft.training.schedules import Schedule
from regraft.training.stages import epoch, steps_in_epoch


class Killed(BaseException):
    pass


def weights(model):
    return [weight.tolist() for weight in model.parameters()]


@pytest.fixture
def every_step_is_saved(monkeypatch):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(loop, "CHECKPOINT_SHARE", math.inf)


def three_epochs(folder, on_step=lambda number: None, precision=torch.float32, **pause):
    """22 rows in batches of 4, in two stages, with dropout and a choice of the best weights."""
    model, objective = network(), Regression(22, on_step)
    head = {"3.weight": 0.01, "3.bias": 0.01}
    stages = [stage(model, [objective], 7, rates=head), stage(model, [objective], 11)]

    def measure():
        loss = float((model(objective.inputs)[:, 0] - objective.inputs.sum(1)).square().mean())
        return -abs(loss - 2.5), loss

    validation = Validation(measure=measure, every=3, **pause)
    train(model, stages, folder, Options(precision=precision), validation)
    return objective.seen, weights(model), logged(folder)


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("stop", [6, 7, 8, 18])
def test_ctrl_c_then_resuming_gives_the_unbroken_run(stop, precision, tmp_path):
    batches, final, log = three_epochs(tmp_path / "whole", precision=precision)
    with pytest.raises(KeyboardInterrupt):
        three_epochs(
            tmp_path / "parts",
            lambda number: number == stop and signal.raise_signal(signal.SIGINT),
            precision,
        )
    torch.manual_seed(99)
    assert three_epochs(tmp_path / "parts", precision=precision) == (batches[stop:], final, log)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(("after", "stop"), [(0, 3), (5, 6), (9, 9), (17, 18)])
def test_a_pause_at_an_evaluation_then_resuming_gives_the_unbroken_run(after, stop, tmp_path):
    batches, final, log = three_epochs(tmp_path / "whole")
    assert three_epochs(tmp_path / "parts", pause_after=after)[0] == batches[:stop]
    assert three_epochs(tmp_path / "parts", pause_after=after)[0] == []
    assert three_epochs(tmp_path / "parts") == (batches[stop:], final, log)


@pytest.mark.usefixtures("every_step_is_saved")
def test_after_a_kill_and_a_damaged_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "BYTES_IN_A_FILE", 500)

    def kill(number):
        if number == 10:
            raise Killed

    batches, final, log = three_epochs(tmp_path / "whole")
    with pytest.raises(Killed):
        three_epochs(tmp_path / "parts", kill)
    older, newer = sorted((tmp_path / "parts").glob("step-*"))
    assert (older.name, newer.name) == ("step-000000008", "step-000000009")
    file, _, *_ = newer.glob("*.safetensors")
    file.write_bytes(file.read_bytes()[:-100])
    with (tmp_path / "parts" / "metrics.jsonl").open("a") as file:
        file.write('{"step": 10, "lo')
    assert three_epochs(tmp_path / "parts") == (batches[8:], final, log)


@pytest.mark.parametrize("index", [None, '{"format": 1, "sta', '{"format": 1}'])
def test_a_checkpoint_with_a_damaged_index_is_dropped(index, tmp_path):
    (path := tmp_path / "step-000000001").mkdir()
    if index:
        (path / checkpoints.INDEX).write_text(index)
    assert Checkpoints(tmp_path).latest() is None
    assert not path.exists()


def test_a_checkpoint_of_a_newer_format_is_refused_and_kept(tmp_path):
    (path := tmp_path / "step-000000001").mkdir()
    (path / checkpoints.INDEX).write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade regraft"):
        Checkpoints(tmp_path).latest()
    assert path.exists()


@pytest.mark.parametrize("positions", [1000, 29], ids=["one batch", "accumulated"])
def test_the_loss_is_normalised_by_real_targets(positions, tmp_path):
    model = unit_model()
    train(model, [stage(model, [Uneven()], 1)], tmp_path, Options(positions=positions))
    (line,) = logged(tmp_path)
    assert line["loss"] == line["gradient_norm"] == pytest.approx(35 / 32)


def test_a_pass_that_runs_out_of_memory_is_split(tmp_path):
    class Hungry(Uneven):
        def batch(self, examples, draw):
            def too_large(model):
                raise torch.OutOfMemoryError

            whole = super().batch(examples, draw)
            return whole._replace(sums=too_large) if len(examples) > 1 else whole

    model = unit_model()
    train(model, [stage(model, [Hungry()], 1)], tmp_path, Options())
    assert logged(tmp_path)[0]["gradient_norm"] == pytest.approx(35 / 32)


def test_one_example_that_does_not_fit_gets_the_ways_out(tmp_path):
    def too_large(model):
        raise torch.OutOfMemoryError

    class Huge(Uneven):
        def batch(self, examples, draw):
            return super().batch(examples, draw)._replace(sums=too_large)

    model = unit_model()
    with pytest.raises(InputError, match=r"out of memory\. Try --checkpoint-activations"):
        train(model, [stage(model, [Huge()], 1)], tmp_path, Options())


class MaskedWords(Objective):
    """200 lines of one word, each hidden with a chance of 15%."""

    shapes = np.ones((200, 2), int)

    def __init__(self):
        self.hidden = []

    def batch(self, examples, draw):
        hidden = [int(index) for index in examples if draw.random(index).random() < 0.15]
        self.hidden += [(draw.epoch, index) for index in hidden]

        def sums(model):
            logits = model(torch.ones(len(hidden), 1))
            return {
                "words": nn.functional.cross_entropy(logits, torch.tensor(hidden), reduction="sum")
            }

        return Batch({"words": Term(len(hidden))}, sums)


def test_steps_with_no_targets_and_masks_that_depend_on_the_example_alone(tmp_path):
    masks = []
    for batch_size in (1, 50):
        model, objective, folder = nn.Linear(1, 200), MaskedWords(), tmp_path / str(batch_size)
        train(model, [stage(model, [objective], 400 // batch_size, batch_size)], folder, Options())
        assert all(math.isfinite(line["loss"]) for line in logged(folder))
        assert model.weight.isfinite().all()
        masks.append(sorted(objective.hidden))
    assert masks[0] == masks[1]
    first, second = ({index for number, index in masks[0] if number == each} for each in (0, 1))
    assert first != second
    assert 15 < len(first) < 45


def test_an_epoch_of_two_tasks_sees_every_row_once(tmp_path):
    model, tasks = network(), [Regression(11), Regression(5)]
    train(model, [stage(model, tasks, steps_in_epoch(tasks, 4))], tmp_path, Options())
    for task, rows in zip(tasks, (11, 5), strict=True):
        assert sorted(row for batch in task.seen for row in batch) == list(range(rows))


def test_steps_are_of_like_lengths_and_differ_by_epoch():
    objective = Regression(4000)
    first, second = (epoch(stage(network(), [objective], 1, 32), 0, number) for number in (0, 1))
    lengths = objective.shapes[:, 1]
    padded = sum(len(step.examples) * lengths[step.examples].max() for step in first)
    assert padded < 1.05 * lengths.sum()
    assert not {frozenset(each.examples) for each in first} & {
        frozenset(each.examples) for each in second
    }


@pytest.mark.usefixtures("every_step_is_saved")
def test_a_loss_that_turns_nan_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    model, objective = network(), Regression(22)
    objective.on_step = lambda number: number == 5 and objective.inputs.fill_(math.nan)
    with pytest.raises(InputError, match="stopped at step 5, as the loss is not finite"):
        train(model, [stage(model, [objective], 18)], tmp_path, Options())
    checkpoint = Checkpoints(tmp_path).latest()
    assert json.loads(checkpoint.state)["step"] == 4
    assert torch.equal(checkpoint.parts["now"]["0.weight"], model[0].weight)


def test_early_stopping_goes_back_to_the_best_weights(tmp_path):
    model, scores, seen = network(), iter([50, 70, 60, 65, 99]), []

    def measure():
        seen.append(weights(model))
        return (score := next(scores)), 100 - score

    stages = [stage(model, [Regression(22)], 100, patience=2)]
    history = train(model, stages, tmp_path, Options(), Validation(measure=measure, every=2))
    assert (history.step, history.best.step) == (8, 4)
    assert weights(model) == seen[1]


def test_held_weights_stay_as_they_were_and_thawed_ones_move(tmp_path):
    model, objective = network(), Regression(22)
    before = weights(model)
    stages = [
        stage(model, [objective], 3, rates={name: 0.01}, weight_decay=0.5)
        for name in ("3.weight", "0.bias")
    ]
    train(model, stages, tmp_path, Options())
    moved = [old != new for old, new in zip(before, weights(model), strict=True)]
    assert moved == [False, True, True, False]


def test_it_takes_the_steps_of_a_plain_torch_loop(tmp_path):
    model, twin, objective = network(), network(), Regression(22)
    model[1].p = twin[1].p = 0
    train(model, [stage(model, [objective], 20, weight_decay=0)], tmp_path, Options())
    optimizer = torch.optim.Adam(twin.parameters(), 0.01)
    shares = [0.5, 1, *(1 - step / 18 for step in range(18))]
    for rows, share in zip(objective.seen, shares, strict=True):
        optimizer.param_groups[0]["lr"] = 0.01 * share
        optimizer.zero_grad()
        inputs = objective.inputs[rows]
        nn.functional.mse_loss(twin(inputs)[:, 0], inputs.sum(1)).backward()
        nn.utils.clip_grad_norm_(twin.parameters(), 1)
        optimizer.step()
    for ours, theirs in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(ours, theirs)


def test_timing_changes_no_weight_and_no_random_state():
    model = network()
    before, state = weights(model), torch.get_rng_state()
    assert seconds_per_step(model, stage(model, [Regression(22)], 1), Options()) > 0
    assert weights(model) == before
    assert torch.equal(torch.get_rng_state(), state)


def test_tensorboard_reads_the_log(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    model = network()
    train(model, [stage(model, [Regression(22)], 5)], tmp_path, Options(tensorboard=True))
    events = EventAccumulator(str(tmp_path)).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx(
        [each["loss"] for each in logged(tmp_path)]
    )


def test_the_slanted_triangle():
    share = Schedule("slanted", 1000)
    assert [share(step) for step in (0, 50, 100, 550, 1000, 2000)] == pytest.approx(
        [1 / 32, 16.5 / 32, 1, 16.5 / 32, 1 / 32, 1 / 32]
    )
    assert Schedule("slanted", 1000, start=60)(40) == Schedule("slanted", 3)(1) == 1


@pytest.mark.parametrize(
    ("feature", "wanted"),
    [("avx2", torch.float32), ("avx512_bf16", torch.bfloat16), ("amx_bf16", torch.bfloat16)],
)
def test_a_cpu_trains_in_bfloat16_only_if_it_multiplies_in_it(feature, wanted, monkeypatch):
    from regraft.encoders.devices import choose_precision

    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    assert choose_precision("auto", torch.device("cpu")) == wanted
