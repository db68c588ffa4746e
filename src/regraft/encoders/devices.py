"""Where, and in what precision, an encoder runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from regraft.core import world
from regraft.core.errors import InputError, require_choice

DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


def choose_device(name: str | None) -> torch.device:
    """The named device, or else a GPU or Apple's MPS when there is one."""
    if world.size() > 1:
        return _of_this_process(name)
    if name in (None, "auto"):
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        device = torch.device(str(name))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"--device {name!r} is not available here. Use cpu, cuda, cuda:N or mps, or leave "
            "the flag out to take the best one present."
        ) from error
    return device


def _of_this_process(name: str | None) -> torch.device:
    """Each process made its own GPU the current one when it joined the others."""
    if name not in (None, "auto", "cpu", "cuda"):
        raise InputError(
            f"several processes run on --device cpu or cuda, not {name!r}. CUDA_VISIBLE_DEVICES "
            "chooses among GPUs."
        )
    if name == "cpu" or (name != "cuda" and not torch.cuda.is_available()):
        return torch.device("cpu")
    here, present = int(os.environ.get("LOCAL_WORLD_SIZE", "1")), torch.cuda.device_count()
    if here > present:
        raise InputError(
            f"each of this machine's {here} processes needs a GPU of its own, and it has "
            f"{present}. Start fewer, or give --device cpu."
        )
    return torch.device("cuda")


def choose_dtype(name: str) -> torch.dtype:
    require_choice("--precision", name, DTYPES)
    return DTYPES[name]


def choose_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is half precision, where the hardware has it."""
    if name != "auto":
        return DTYPES[name]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and any(map(cpu_capabilities().get, ("amx_bf16", "avx512_bf16")))
    return torch.bfloat16 if native else torch.float32


def cpu_capabilities() -> dict[str, object]:
    """Empty with an older torch."""
    return dict(getattr(torch.cpu, "get_capabilities", dict)())


def multiplying_in(
    precision: torch.dtype, device: torch.device, *, cached: bool | None = None
) -> torch.autocast:
    half = precision != torch.float32
    return torch.autocast(device.type, precision if half else None, half, cached)


@contextmanager
def on_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def without_denormals() -> Iterator[None]:
    """A CPU is many times slower on numbers under 1e-38, which vanishing gradients reach."""
    was_flushing = not torch.tensor(1e-30).mul(1e-10).item()
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)


def batch_tokens(device: torch.device) -> int:
    """A CPU is fastest while a batch's activations fit its cache; a GPU wants far more."""
    return {"cpu": 1024, "mps": 4096}.get(device.type, 16384)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Random numbers within it follow from `seed`, and the caller's own carry on unchanged."""
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(gpus):
        torch.manual_seed(seed)
        yield
