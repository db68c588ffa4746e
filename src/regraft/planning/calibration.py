"""The speed of the device at hand, from a few seconds of measurement."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count, islice
from pathlib import Path

import torch
from torch import nn

from regraft.core.errors import InputError, suggestion
from regraft.encoders.devices import DTYPES, choose_device, choose_precision, on_threads
from regraft.planning import replaying
from regraft.planning.hardware import CARDS, GIGA, Hardware, Link, Rates, named_card
from regraft.planning.hollow import Call, Hollow
from regraft.planning.tracing import Trace

SECONDS_TO_REPLAY = 5.0  # For one trace. Operators that are left over are priced by their work.
LOOPBACK = Link(1.2e9, 300e-6)  # gloo between processes of one machine.
# As seen on Linux: what a run adds to a process that has imported torch, and glibc's slack.
_TORCH, _LIBRARIES, _TRANSFORMERS = 290_000_000, 60_000_000, 160_000_000
_HALF_KERNEL = 800_000
_SLACK, _RETURNED_AT_ONCE = 0.5, 2**25
_LONG_ENOUGH = 0.02
_NEW_SHAPES = count(101, 2)


@dataclass(frozen=True, kw_only=True)
class Processor(Hardware):
    """A CPU's speed varies much with an operator's shapes, so each distinct call is timed."""

    threads: int
    _timed: dict[Call, float] = field(default_factory=dict)

    def seconds(self, trace: Trace) -> float:
        guesses = {call: self.rates.seconds(call, work) for call, work in trace.work.items()}
        dearest = sorted(guesses, key=lambda call: -guesses[call] * trace.calls[call])
        with on_threads(self.threads):
            wanted = [call for call in dearest if guesses[call] and call not in self._timed]
            self._timed.update(replaying.timed(wanted, trace.work, self.rates, SECONDS_TO_REPLAY))
        each = guesses | self._timed
        return sum(count * (each[call] + self.per_call) for call, count in trace.calls.items())

    def slack(self, trace: Trace) -> float:
        """Only large blocks go back to the system when they are freed. Others leave holes."""
        made = {size: size * count for size, count in trace.allocated.items()}
        small = sum(total for size, total in made.items() if size < _RETURNED_AT_ONCE)
        return _SLACK * small / sum(made.values())


def hardware_for(name: str | None, precision: str, processes: int, transformers: bool) -> Hardware:
    """`transformers` is whether the model needs that library, which takes memory."""
    if card := CARDS.get(str(name).lower()):
        if precision == "bfloat16" and not card.bfloat16:
            raise InputError(f"a {card.title} has no bfloat16. Give --precision float16.")
        usual = torch.bfloat16 if card.bfloat16 else torch.float16
        return named_card(card, DTYPES.get(precision, usual))
    try:
        device = choose_device(name)
    except InputError as error:
        cards, nearest = ", ".join(CARDS), suggestion(str(name).lower(), CARDS)
        raise InputError(f"{error} A dry run also takes {cards}.{nearest}") from error
    dtype = choose_precision(precision, device)
    if device.type == "cpu":
        return _processor(dtype, processes, transformers)
    return _accelerator(device, dtype)


def _processor(precision: torch.dtype, processes: int, transformers: bool) -> Processor:
    device, threads = torch.device("cpu"), max(1, torch.get_num_threads() // processes)
    resident, imported = _at_first()
    program = resident + _LIBRARIES + _TRANSFORMERS * (transformers and not imported)
    with on_threads(threads):
        rates, per_call = _rates(device, precision), _seconds_per_call(device)
        to_make_a_kernel, per_new_byte = _seconds_for_a_kernel(precision), _seconds_per_new_byte()
    cores = "one thread" if threads == 1 else f"{threads} threads"
    return Processor(
        title="CPU",
        kind="cpu",
        precision=precision,
        memory=None,
        program=program,
        rates=rates,
        per_call=per_call,
        near=LOOPBACK,
        far=LOOPBACK,
        threads=threads,
        per_kernel=0 if precision == torch.float32 else _HALF_KERNEL,
        to_make_a_kernel=to_make_a_kernel,
        per_new_byte=per_new_byte,
        sharding_speed=0.4,  # gloo copies them through buffers of its own.
        per_message=300e-6,
        per_sharded_weight=300e-6,
        assumptions=(
            f"Each operator was timed here just now, on {cores}"
            f"{', which each process has to itself' * (processes > 1)}.",
        ),
        about_links=f"Messages go at {LOOPBACK.rate / GIGA:g} GB/s, as within one machine.",
    )


def _accelerator(device: torch.device, precision: torch.dtype) -> Hardware:
    rates, is_cuda = _rates(device, precision), device.type == "cuda"
    title = torch.cuda.get_device_name(device) if is_cuda else device.type
    like = next((card for card in CARDS.values() if card.title in title), CARDS["a100"])
    return replace(
        named_card(like, precision),
        title=title,
        kind=device.type,
        memory=torch.cuda.get_device_properties(device).total_memory if is_cuda else None,
        rates=rates,
        per_call=_seconds_per_call(device),
        assumptions=(
            f"Matrix products reach {rates.half / 1e12:.3g} TFLOP/s and other operators "
            f"{rates.bandwidth / GIGA:,.0f} GB/s, as measured here just now.",
        ),
    )


@cache
def _at_first() -> tuple[int, bool]:
    """This process's bytes before any dry run, and whether transformers was among them."""
    with suppress(OSError):
        pages = int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE"), "transformers.modeling_utils" in sys.modules
    return _TORCH, False


def _rates(device: torch.device, precision: torch.dtype) -> Rates:
    on_cpu = device.type == "cpu"
    side, length = (512, 2**21) if on_cpu else (4096, 2**26)
    numbers = torch.ones(length, device=device)

    def multiplying(dtype: torch.dtype) -> float:
        matrix = torch.rand(side, side, device=device).to(dtype)
        return 2 * side**3 / _seconds(lambda: matrix @ matrix, device)

    bandwidth = 3 * numbers.nbytes / _seconds(lambda: numbers + numbers, device)
    return Rates(
        half=multiplying(precision), single=multiplying(torch.float32), bandwidth=bandwidth
    )


def _seconds_per_call(device: torch.device) -> float:
    """What Python and autograd add to an operator, from a layer with next to no arithmetic."""

    def stepper(device: torch.device) -> Callable[[], object]:
        layer = nn.TransformerEncoderLayer(8, 2, 8, dropout=0.0, device=device)
        inputs = torch.rand(2, 2, 8, device=device)
        return lambda: layer(inputs).sum().backward()

    with Hollow() as hollow:
        step = stepper(torch.device("cpu"))
    with hollow.watched(trace := Trace()):
        step()
    return _seconds(stepper(device), device) / trace.calls.total()


def _seconds_for_a_kernel(precision: torch.dtype) -> float:
    """How much longer the first product of a shape takes than the second."""
    clock, extra, weights = replaying.clock(), [], torch.ones(1024, 256, dtype=precision)
    for rows in islice(_NEW_SHAPES, 9):
        inputs, times = torch.ones(rows, 256, dtype=precision), [clock()]
        for _ in range(2):
            inputs @ weights.T
            times.append(clock())
        extra.append(2 * times[1] - times[0] - times[2])
    return max(0.0, statistics.median(extra))


def _seconds_per_new_byte() -> float:
    device, kept = torch.device("cpu"), torch.ones(2 * _RETURNED_AT_ONCE, dtype=torch.uint8)
    extra = _seconds(lambda: torch.ones_like(kept), device) - _seconds(kept.zero_, device)
    return max(0.0, extra) / kept.nbytes


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    def wait() -> None:
        if device.type != "cpu":
            torch.accelerator.synchronize(device)

    clock, rounds = replaying.clock() if device.type == "cpu" else time.perf_counter, list[float]()
    while len(rounds) < 3 or sum(rounds[1:]) < _LONG_ENOUGH:
        wait()
        start = clock()
        work()
        wait()
        rounds.append(clock() - start)
    return statistics.median(rounds[1:])
