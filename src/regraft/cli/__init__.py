"""Flags in, one call, a table out."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from cyclopts import CycloptsError

from regraft.cli.commands import RESUMING, SHARED_OUT, app
from regraft.core import world
from regraft.core.errors import InputError, ProcessLost
from regraft.core.progress import printable
from regraft.jobs.processes import follows_under_torchrun

FAILURE = 1
MISTAKE = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # Searching torch's many objects for cycles would cost two seconds.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        arguments = sys.argv[1:]
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _run(arguments)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        _stop(f"error: {error}", MISTAKE)
    except ProcessLost as error:
        _stop(f"error: {error}", FAILURE)
    except KeyboardInterrupt:
        resumes = any(command in RESUMING for command in arguments[:1])
        hint = " The same command carries on from where it got to." if resumes else ""
        _stop(f"Stopped.{hint}", INTERRUPTED)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"error: {place}{error.strerror or error}.", MISTAKE)


def _run(arguments: Sequence[str]) -> None:
    """Under torchrun the first process prints, and runs alone what cannot be shared out."""
    shared_out = any(command in SHARED_OUT for command in arguments[:1])
    follows = follows_under_torchrun()
    with ExitStack() as stack:
        if follows:
            nowhere = stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            stack.enter_context(redirect_stdout(nowhere))
        if not shared_out:
            stack.enter_context(world.alone())
        try:
            if shared_out or not follows:
                app(arguments, exit_on_error=False, print_error=False)
        except CycloptsError:
            if not follows:
                raise


def _stop(message: str, status: int) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(status)
