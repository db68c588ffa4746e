"""What happens to a job when one of its processes fails, is killed or is told to stop."""

import json
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
import safetensors.torch
import torch
import toys

import regraft
from regraft import InputError
from regraft.core import world
from regraft.core.errors import ProcessLost
from regraft.parallel import joining
from regraft.parallel.launching import launch
from regraft.training import loop
from regraft.training.checkpoints import Checkpoints

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and limits"),
    pytest.mark.slow,
]


def one_fails(how):
    world.meet()
    if world.rank() == 1:
        if how == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        raise (
            InputError("has no label.", file="rows.csv", line=3)
            if how == "mistake"
            else KeyError("x")
        )
    if how == "bug":  # Busy, and far from any meeting.
        joining.SECONDS_TO_LEAVE = 0
        time.sleep(3600)
    world.meet()


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("mistake", InputError, "^rows.csv, line 3: has no label.$"),
        ("bug", RuntimeError, "(?s)process 1 failed.*one_fails.*KeyError"),
        ("killed", ProcessLost, "process 1 was ended by SIGKILL.*same command carries on"),
    ],
)
def test_one_process_s_failure_ends_all_with_one_message(how, error, message, capfd):
    with pytest.raises(error, match=message):
        launch(partial(one_fails, how), 2)
    assert capfd.readouterr() == ("", "")
    assert not multiprocessing.active_children()


def test_an_argument_that_cannot_be_sent_is_refused():
    with pytest.raises(InputError, match="cannot be sent to other processes"):
        regraft.pretrain("bert", data=(line for line in ["a"]), processes=2)


def train_toy(folder, on_step=lambda number: None):
    model, objective = toys.network(), toys.Regression(22, on_step)
    with mock.patch.multiple(loop, SECONDS_BETWEEN_CHECKPOINTS=0, CHECKPOINT_SHARE=1e9):
        loop.train(model, [toys.stage(model, [objective], 9)], folder, loop.Options())
    return len(objective.seen), [each.tolist() for each in model.parameters()]


def through_a_full_disk(folder):
    import resource

    def fill(number):
        if number == 4 and world.rank() == 1:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limit[1]))

    limit, whole = resource.getrlimit(resource.RLIMIT_FSIZE), train_toy(folder / "whole")
    with (
        mock.patch.object(joining.Membership, "_is_first_to_fail"),
        pytest.raises(InputError, match=r"step-000000004: cannot be written.*Free some disk"),
    ):
        train_toy(folder / "parts", fill)
    resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    left = sorted(each.name for each in (folder / "parts").iterdir())
    world.meet()
    if world.is_first():  # As a kill in the midst of writing leaves it.
        (folder / "parts" / ".step-000000004.partial").mkdir()
        (folder / "parts" / ".step-000000004.partial" / "stale.safetensors").write_text("half")
    return whole, left, train_toy(folder / "parts")


def test_a_full_disk_at_one_process_loses_only_the_steps_since_the_last_checkpoint(tmp_path):
    (_, wanted), left, resumed = launch(partial(through_a_full_disk, tmp_path), 2)
    assert left == ["metrics.jsonl", "step-000000002", "step-000000003"]
    assert resumed == (6, wanted)


_WITH_FAULTS = """
import os, signal, sys, time
from pathlib import Path
from regraft import cli
from regraft.core import world
from regraft.training import loop, stepping

loop.SECONDS_BETWEEN_CHECKPOINTS, loop.CHECKPOINT_SHARE = float(os.environ["EVERY"]), 1e9
take, taken = stepping.Stepper.take, []

def waiting(*given):
    taken.append(1)
    if len(taken) == 6 and world.rank() == 1 and not Path("midway").exists():
        Path("pid").write_text(str(os.getpid()))
        Path("midway").touch()
        while not Path("go").exists():
            time.sleep(0.05)
    return take(*given)

stepping.Stepper.take = waiting
if __name__ == "__main__":
    cli.main()
"""
COMMAND = [
    "pretrain",
    "lstm-lm",
    "--data",
    "notes.txt",
    "--steps",
    "14",
    "--layers",
    "1",
    "--width",
    "16",
    "--window",
    "32",
    "--vocabulary",
    "300",
    "--batch-size",
    "8",
    "--set",
    "dropout=0.2",
    "--shard",
    "--out",
]


class Cluster:
    def __init__(self, folder):
        import tiny_text  # It imports transformers, which each process that runs this file would.

        self.folder, self.started = folder, []
        tiny_text.write_corpus(folder / "notes.txt")
        (folder / "job.py").write_text(_WITH_FAULTS)
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]

    def start(self, *arguments, every=0):
        settings = {"EVERY": str(every), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        settings["TORCH_DISABLE_SHARE_RDZV_TCP_STORE"] = "1"  # As the manual has it.
        with (self.folder / "said.txt").open("a") as said:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=self.folder,
                env=os.environ | settings,
                stdout=said,
                stderr=said,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def node(self, number):
        return self.start(
            *("-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"),
            *("--max-restarts=3", "--rdzv-backend=c10d", "--rdzv-id=job", "--local-addr=127.0.0.1"),
            f"--rdzv-endpoint=127.0.0.1:{self.port}",
            f"--rdzv-conf=is_host={int(number == 0)},keep_alive_interval=2",
            *("job.py", *COMMAND, "run"),
        )

    def wait_for(self, name):
        deadline = time.monotonic() + 600
        while not (self.folder / name).exists():
            assert time.monotonic() < deadline, self.said
            assert all(each.poll() is None for each in self.started), self.said
            time.sleep(0.1)

    @property
    def said(self):
        return (self.folder / "said.txt").read_text()


@pytest.fixture
def cluster(tmp_path):
    yield (made := Cluster(tmp_path))
    for process in made.started:
        process.terminate()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("unbroken"))
    job = cluster.start("-m", "regraft", *COMMAND, "run", "--processes=2")
    assert job.wait(600) == 0, cluster.said
    assert cluster.said.count("Report:") == cluster.said.count("parameters learn") == 1
    assert "Warning" not in cluster.said
    return cluster.folder / "run"


def assert_same_run(found, wanted):
    files = [each.relative_to(wanted) for each in wanted.rglob("*.safetensors")]
    assert files
    for file in files:
        both = (safetensors.torch.load_file(run / file) for run in (found, wanted))
        torch.testing.assert_close(*both, atol=0, rtol=0)
    assert toys.logged(found / "logs") == toys.logged(wanted / "logs")
    assert not Path(f"{found}.unfinished").exists()


def test_two_nodes_of_which_one_is_killed_end_with_the_unbroken_run_s_weights(cluster, unbroken):
    nodes = [cluster.node(0), cluster.node(1)]
    cluster.wait_for("midway")
    worker = int((cluster.folder / "pid").read_text())
    parent = int(Path(f"/proc/{worker}/stat").read_text().rpartition(")")[2].split()[1])
    # Whichever node has rank 1, the one that hosts the rendezvous must live.
    victims = Path(f"/proc/{nodes[1].pid}/task/{nodes[1].pid}/children").read_text().split()
    for each in (nodes[1].pid, *map(int, victims)):
        os.kill(each, signal.SIGKILL)
    if parent == nodes[0].pid:
        (cluster.folder / "go").touch()
    assert [each.wait(600) for each in (cluster.node(1), nodes[0])] == [0, 0], cluster.said
    assert "resuming after step 5" in cluster.said
    assert cluster.said.count("Report:") == 1
    assert_same_run(cluster.folder / "run", unbroken)


def test_sigterm_saves_the_step_at_hand_and_the_same_command_carries_on(cluster, unbroken):
    command = ("job.py", *COMMAND, "run", "--processes=2")
    job = cluster.start(*command, every=1e6)
    cluster.wait_for("midway")
    for target in (int((cluster.folder / "pid").read_text()), job.pid):  # As Slurm does.
        os.kill(target, signal.SIGTERM)
        time.sleep(0.5)
    (cluster.folder / "go").touch()
    assert job.wait(600) == 128 + signal.SIGTERM, cluster.said
    (bench,) = cluster.folder.glob("run.unfinished/training-*")
    assert json.loads(Checkpoints(bench).latest().state)["step"] >= 6
    assert cluster.start(*command).wait(600) == 0, cluster.said
    assert "Traceback" not in cluster.said
    assert_same_run(cluster.folder / "run", unbroken)
