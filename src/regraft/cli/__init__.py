"""Flags in, one call, a table out."""

import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from regraft.cli.commands import app
from regraft.core.errors import InputError
from regraft.core.progress import printable

MISTAKE = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        _stop(f"error: {error}", MISTAKE)
    except KeyboardInterrupt:
        _stop("Stopped. The same command carries on from where it got to.", INTERRUPTED)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"error: {place}{error.strerror or error}.", MISTAKE)


def _stop(message: str, status: int) -> None:
    print(printable(message), file=sys.stderr)
    sys.exit(status)
