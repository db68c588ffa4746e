"""Several processes against one, on tiny models with no dropout."""

import signal
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import islice
from unittest import mock

import numpy as np
import pytest
import tiny_text
import torch
import toys
from crew import Crew
from torch.utils._python_dispatch import TorchDispatchMode

from regraft.core import world
from regraft.core.parallelism import Parallelism
from regraft.objectives.base import Draw
from regraft.parallel.replica import replica_of
from regraft.pretraining.course import Course
from regraft.pretraining.plan import make_plan
from regraft.training.loop import Options, Validation, train
from regraft.training.stages import Step, steps_from
from regraft.training.stepping import Stepper

pytestmark = pytest.mark.slow

DATA, SHARD, TENSOR = Parallelism(), Parallelism(shard=True), Parallelism(tensor_parallel=2)
BOTH = Parallelism(shard=True, tensor_parallel=2)
SPLITTABLE = [
    ("bert", "masked"),
    ("gpt2", "next-word"),
    ("albert", "sentence-order"),
    ("electra", "replaced-token"),
    ("t5", "span-corruption"),
    ("roberta", "contrastive"),
]
OTHERS = [
    ("transformer-xl", "next-word"),
    ("split-lstm", "both-ways"),
    ("xlnet", "permutation"),
    ("evolved", "translation"),
    ("transformer", "translation"),
    ("xlm", "masked-translation"),
    ("bilstm", "entailment"),
    ("average", "paraphrase"),
]


@pytest.fixture(scope="module")
def two():
    yield (crew := Crew(2))
    crew.disband()


@pytest.fixture(scope="module")
def four():
    yield (crew := Crew(4))
    crew.disband()


def pupil(architecture, objective, dropout=0.0, layers=2):
    sizes = {"layers": layers, "width": 16, "window": 16, "heads": 4, "dropout": dropout}
    pairing = {"architecture": architecture, "objective": objective}
    plan = make_plan(None, continued=None, size=None, overrides=sizes, **pairing)
    model = tiny_text.new_model(architecture, plan.context(), languages=("en", "de"), **sizes)
    texts = {"train": tiny_text.parallel_texts(model)}
    pairs = tiny_text.pairs() if plan.needs("pairs") else None
    (subject,) = Course(plan, model, texts, Options(), pairs).subjects
    with torch.no_grad():  # A bias of zero would hide its being added twice.
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return model, subject.member.objective


def gradients(pairing, asked, examples=range(7), positions=None):
    model, objective = pupil(*pairing)
    with replica_of(model, asked) as replica:
        stepper = Stepper(replica, torch.float32, positions)
        stepper.begin(toys.stage(model, [objective], 1, clip=np.inf))
        taken = stepper.take(Step(objective, np.array(examples)), Draw(0, 0), 0.0)
        found = {
            name: replica.stored(name, part.grad)
            for name, part in replica.parts.items()
            if part.grad is not None
        }
        whole = {n: g.full_tensor() if hasattr(g, "full_tensor") else g for n, g in found.items()}
    return taken, {name: each.numpy().copy() for name, each in whole.items()}


def assert_one_process_s(results, pairing, **how):
    taken, wanted = gradients(pairing, DATA, **how)
    assert taken.gradient_norm > 1e-3
    for theirs, found in results:
        assert theirs == pytest.approx(taken, rel=1e-5)
        assert found.keys() == wanted.keys()
        for name, gradient in wanted.items():
            np.testing.assert_allclose(found[name], gradient, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("asked", [DATA, SHARD, TENSOR], ids=["data", "shard", "tensor"])
@pytest.mark.parametrize("pairing", SPLITTABLE, ids="-".join)
def test_two_processes_give_one_s_loss_and_gradients(two, pairing, asked):
    assert_one_process_s(two(gradients, pairing, asked), pairing)


@pytest.mark.parametrize("pairing", OTHERS, ids="-".join)
def test_every_kind_of_architecture_can_be_sharded_and_worked_out_again(two, pairing):
    asked = replace(SHARD, checkpoint_activations=True)
    assert_one_process_s(two(gradients, pairing, asked, positions=40), pairing)


@pytest.mark.parametrize("asked", [TENSOR, BOTH], ids=["data", "shard"])
@pytest.mark.parametrize("pairing", [*SPLITTABLE[:2], SPLITTABLE[-1]], ids="-".join)
def test_two_by_two_give_one_s_loss_and_gradients(four, pairing, asked):
    assert_one_process_s(four(gradients, pairing, asked), pairing)


@pytest.mark.parametrize("asked", [DATA, SHARD], ids=["data", "shard"])
@pytest.mark.parametrize("pairing", [SPLITTABLE[0], SPLITTABLE[-1]], ids="-".join)
def test_a_process_may_have_no_example_or_fewer_passes(four, pairing, asked):
    for examples in (range(3), range(5)):
        results = four(gradients, pairing, replace(asked, accumulate=2), examples)
        assert_one_process_s(results, pairing, examples=examples)


@pytest.mark.parametrize("pairing", SPLITTABLE[:5], ids="-".join)
def test_saving_memory_changes_no_gradient(two, pairing):
    asked = Parallelism(checkpoint_activations=True, accumulate=3)
    results = [
        gradients(pairing, asked),
        *two(gradients, pairing, replace(asked, tensor_parallel=2)),
    ]
    assert_one_process_s(results, pairing)


def saved_for_backward(asked):
    (model, objective), sizes = pupil("bert", "masked", layers=4), []
    with replica_of(model, asked) as replica:
        stepper = Stepper(replica, torch.float32, None)
        stepper.begin(toys.stage(model, [objective], 1))
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: sizes.append(tensor.numel()) or tensor, lambda tensor: tensor
        ):
            stepper.take(Step(objective, np.arange(8)), Draw(0, 0), 0.0)
    return sum(sizes)


def test_checkpointed_activations_are_not_kept():
    assert (
        saved_for_backward(Parallelism(checkpoint_activations=True)) < saved_for_backward(DATA) / 3
    )


def trained(pairing, asked, folder, stop=None, dropout=0.0):
    """In float64, over two epochs and two stages, with a choice of the best weights."""
    model, objective = pupil(*pairing, dropout)
    model.double()
    objective.shapes = objective.shapes[:9]  # An epoch ends with a step of one example.
    upper = {name: 0.01 for name, _ in model.named_parameters() if ".1." in name}
    stages = [toys.stage(model, [objective], 2, rates=upper), toys.stage(model, [objective], 5)]

    def measure():
        batch = objective.batch(np.arange(4), Draw(0, 0))
        loss = float(sum(batch.sums(model).values()))
        nonlocal evaluations
        evaluations += 1
        if evaluations == stop and world.rank() == world.size() - 1:
            signal.raise_signal(signal.SIGINT)
        return -loss, loss

    evaluations = 0
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        options, validation = Options(parallelism=asked), Validation(measure=measure, every=2)
        history = train(model, stages, folder, options, validation)
    except KeyboardInterrupt:
        return None
    assert not any(
        "FSDP" in type(each).__name__ or "forward" in vars(each) for each in model.modules()
    )
    weights = {name: each.numpy().copy() for name, each in model.named_parameters()}
    return [point.dev_loss for point in history.curve], weights


def course(folder):
    return np.array([(e["loss"], e["gradient_norm"]) for e in toys.logged(folder) if "loss" in e])


def assert_trained_alike(results, wanted, tolerance=1e-5):
    for losses, weights in results:
        assert losses == pytest.approx(wanted[0], rel=tolerance)
        for name, weight in wanted[1].items():
            np.testing.assert_allclose(weights[name], weight, atol=tolerance, rtol=0, err_msg=name)


@pytest.mark.parametrize("pairing", SPLITTABLE[:2], ids="-".join)
def test_every_mode_ends_with_one_process_s_weights(two, four, pairing, tmp_path):
    wanted = trained(pairing, DATA, tmp_path / "one")
    assert wanted[0][-1] < wanted[0][0]
    modes = [(two, DATA), (two, SHARD), (two, TENSOR), (four, TENSOR), (four, BOTH)]
    for number, (crew, asked) in enumerate(modes):
        assert_trained_alike(crew(trained, pairing, asked, tmp_path / str(number)), wanted)
        assert course(tmp_path / str(number)) == pytest.approx(course(tmp_path / "one"), rel=1e-5)


@pytest.mark.parametrize("pairing", SPLITTABLE[:2], ids="-".join)
def test_a_stopped_run_resumes_on_any_number_of_processes(two, four, pairing, tmp_path):
    def one(*given, **named):
        return [trained(*given[1:], **named)]

    wanted = trained(pairing, DATA, tmp_path / "whole")
    relays = [
        [(four, BOTH), (two, SHARD), (one, DATA)],
        [(one, DATA), (two, TENSOR), (four, BOTH)],
    ]
    for number, (*earlier, (crew, asked)) in enumerate(relays):
        folder = tmp_path / str(number)
        for (first, how), stop in zip(earlier, (2, 1), strict=True):
            assert not any(first(trained, pairing, how, folder, stop=stop))
        assert [each.name for each in sorted(folder.glob("step-*"))] == [
            "step-000000004",
            "step-000000006",
        ]
        assert {each.suffix for each in folder.glob("step-*/*")} == {".json", ".safetensors"}
        assert_trained_alike(crew(trained, pairing, asked, folder), wanted)


def test_with_dropout_the_processes_of_a_split_layer_stay_alike(two, tmp_path):
    first, second = two(trained, SPLITTABLE[0], TENSOR, tmp_path / "a", dropout=0.3)
    assert_trained_alike([second], first, tolerance=0)
    asked = replace(TENSOR, checkpoint_activations=True)
    assert_trained_alike(two(trained, SPLITTABLE[0], asked, tmp_path / "b", dropout=0.3), first)


class Collectives(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if any(kind.__name__ == "DTensor" for kind in types):
            return NotImplemented
        name = function.name().partition("::")[2]
        if "c10d" in function.namespace and name not in ("wait_tensor", "_wrap_tensor_autograd"):
            self.counts[name] += 1
        return function(*args, **kwargs or {})


def collectives(pairing, layers):
    model, objective = pupil(*pairing, layers=layers)
    with replica_of(model, TENSOR) as replica:
        replica.move_only(replica.parts)
        with Collectives() as forward:
            loss = sum(objective.batch(np.arange(4), Draw(0, 0)).sums(model).values())
        with Collectives() as backward:
            loss.backward()
    return forward.counts, backward.counts


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("pairing", SPLITTABLE[:2], ids="-".join)
def test_a_split_layer_takes_two_all_reduces_forward_and_two_backward(two, pairing, layers):
    assert two(collectives, pairing, layers) == [({"all_reduce": 2 * layers},) * 2] * 2


def held(asked):
    """Numbers in this process's weights and moments, and in the model's own while it trains."""
    model, objective = pupil("bert", "masked")
    own = list(model.parameters())
    with replica_of(model, asked) as replica:
        stepper = Stepper(replica, torch.float32, None)
        stepper.begin(toys.stage(model, [objective], 1))
        stepper.take(Step(objective, np.arange(4)), Draw(0, 0), 1.0)
        weights = {each.data_ptr(): each.numel() for each in (*own, *replica.parts.values())}
        return sum(weights.values()), sum(
            each.numel() for each in stepper.state()["exp_avg"].values()
        )


def test_each_process_holds_only_its_part(two):
    weights, moments = held(DATA)
    assert np.sum(two(held, SHARD), 0).tolist() == [weights, moments]
    in_a_layer = 12 * 16**2 + 3 * 16 + 4 * 16  # Six matrices, and the biases of the columns.
    assert two(held, TENSOR) == [(weights - in_a_layer, moments - in_a_layer)] * 2


def units(pairing):
    model, _ = pupil(*pairing)
    with replica_of(model, SHARD):
        return sum("FSDP" in type(each).__name__ for each in model.modules())


def test_each_block_is_gathered_on_its_own(two):
    found = [two(units, pairing)[0] for pairing in (*SPLITTABLE[:3], SPLITTABLE[4], OTHERS[0])]
    assert found == [2, 2, 1, 4, 2]


def seen_in_an_epoch(folder):
    model, objective = toys.network(), toys.Regression(23)
    train(model, [toys.stage(model, [objective], 5, batch_size=5)], folder, Options())
    return [example for batch in objective.seen for example in batch]


def test_every_example_is_seen_once_in_an_epoch(four, tmp_path):
    seen = four(seen_in_an_epoch, tmp_path)
    assert all(seen)
    assert sorted(example for each in seen for example in each) == list(range(23))


def uneven(folder):
    model = toys.unit_model()
    train(model, [toys.stage(model, [toys.Uneven()], 1)], folder, Options())


def test_the_loss_is_divided_by_the_targets_of_all_processes(two, tmp_path):
    two(uneven, tmp_path)
    (line,) = toys.logged(tmp_path)
    assert line["loss"] == line["gradient_norm"] == pytest.approx(35 / 32)


def in_float16(asked):
    model, objective = pupil("bert", "masked")
    with replica_of(model, asked) as replica:
        stepper = Stepper(replica, torch.float16, None)
        stage = toys.stage(model, [objective], 6)
        stepper.begin(stage)
        for number, (step, _) in enumerate(islice(steps_from(stage, 0, 0), 6)):
            weight = replica.parts["encoder.stack.encoder.layer.0.output.dense.weight"]
            if number == 4 and world.is_first():
                summing = replica.sum_gradients
                replica.sum_gradients = lambda names: summing(names) or weight.grad.fill_(np.inf)  # noqa: B023
            stepper.take(step, Draw(0, 0), 1.0)
            vars(replica).pop("sum_gradients", None)
        state = stepper.state()
    return float(state["scaler"]["scale"]), max(map(float, state["step"].values()))


def first_step_in_float16(folder):
    model = toys.network()
    stage = toys.stage(model, [toys.Regression(1)], 2, batch_size=1)
    return train(model, [stage], folder, Options(precision=torch.float16)).step


def test_in_float16_a_process_may_start_with_no_example(two, tmp_path):
    assert two(first_step_in_float16, tmp_path) == [2, 2]


def compiled(asked):
    """Traced as ever, but with no C++ compiler, which would take minutes."""
    graphs = []
    tracing = partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph)
    torch.compiler.reset()
    with mock.patch("torch.compile", tracing):
        found = gradients(SPLITTABLE[0], replace(asked, compile=True))
    assert graphs
    return found


@pytest.mark.parametrize("asked", [SHARD, TENSOR], ids=["shard", "tensor"])
def test_compiled_blocks_give_the_same_gradients(two, asked):
    assert_one_process_s(two(compiled, asked), SPLITTABLE[0])


def test_an_overflow_in_one_process_s_shard_skips_the_step_in_all(two):
    first, second = two(in_float16, SHARD)
    assert first == second
    assert 0 < first[1] < 6
