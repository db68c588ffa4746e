"""What `regraft pretrain --dry-run` prints."""

from typing import TYPE_CHECKING

from regraft.cli import output
from regraft.core.wording import counted

if TYPE_CHECKING:
    from regraft import Estimate

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def print_estimate(found: "Estimate") -> None:
    output.print_lines([*_overview(found), ""])
    output.print_table(["Memory of each device", ""], _memory(found), [0])
    print()
    whole = ("", "") if found.steps is None else _of_the_whole(found)
    rows = [
        ["Operations", f"{found.operations_per_step:.2e}", whole[0]],
        ["Time", _duration(found.seconds_per_step), whole[1]],
        *[["  on messages", _duration(found.communication), ""]] * (found.processes > 1),
    ]
    output.print_table(["", "A step", f"{found.steps:,} steps" if found.steps else ""], rows, [0])
    output.print_prose(["", *_remarks(found), "Assumed:"])
    output.print_prose(f"- {each}" for each in found.assumptions)


def _overview(found: "Estimate") -> list[str]:
    ways = found.processes // found.replicas
    mesh = f", as {counted(found.replicas, 'replica')} of {ways}" if ways > 1 else ""
    passes = "1 pass" if found.passes == 1 else f"{round(found.passes, 1):,g} passes"
    return [
        f"{found.name}: {found.parameters:,} parameters, in {found.precision} on "
        f"{found.processes:,} x {found.device}{mesh}",
        f"A step is {counted(found.batch_size, 'example')} with {found.positions_per_step:,} "
        f"positions, in {passes}{' on each replica' * (found.replicas > 1)}.",
    ]


def _memory(found: "Estimate") -> list[list[str]]:
    memory = found.memory
    sizes = {
        "  Weights": memory.weights,
        "  Gradients": memory.gradients,
        "  Optimizer": memory.optimizer,
        "  Activations": memory.activations,
        **({"  Best weights": memory.best} if memory.best else {}),
        **({"  Held by the allocator": memory.allocator} if memory.allocator else {}),
        "  The program": memory.program,
        "In a step": memory.step,
        "With the whole model, to build and evaluate it": memory.evaluation,
        "Peak": memory.peak,
        **({"Available": memory.available} if memory.available else {}),
    }
    return [[name, _size(size, memory.peak)] for name, size in sizes.items()]


def _of_the_whole(found: "Estimate") -> tuple[str, str]:
    return f"{found.operations:.2e}", _duration(found.seconds or 0)


def _remarks(found: "Estimate") -> list[str]:
    memory, remarks = found.memory, []
    if memory.available and memory.step > memory.available:
        remarks.append(
            "A step does not fit. Fewer activations come of --accumulate and "
            "--checkpoint-activations, and fewer weights of --shard and --tensor-parallel."
        )
    if memory.available and memory.evaluation > memory.available:
        remarks.append("The whole model does not fit, and every process has to hold it at times.")
    if memory.host:
        remarks.append(f"Each process also needs {_size(memory.host, memory.host)} on the CPU.")
    if found.steps is None:
        remarks.append("The number of steps follows from the text. Give --data or --steps.")
    return remarks


def _size(size: int, largest: int) -> str:
    return f"{size / 1e9:,.2f} GB" if largest >= 2e9 else f"{size / 1e6:,.1f} MB"


def _duration(seconds: float) -> str:
    for unit, length in _UNITS:
        if seconds >= min(2 * length, length**2):
            return f"{seconds / length:,.1f} {unit}"
    return f"{1000 * seconds:,.1f} ms"
