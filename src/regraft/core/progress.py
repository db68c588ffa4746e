"""How a job tells of its progress, without knowing who listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]


class Listener:
    """Hears nothing. The terminal's listener overrides both methods."""

    def say(self, message: str, *, warning: bool = False) -> None:
        pass

    @contextmanager
    def step(self, title: str, total: float | None) -> Iterator[Advance]:
        yield lambda amount: None


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def say(message: str) -> None:
    (_listener.get() or Listener()).say(message)


def warn(message: str) -> None:
    (_listener.get() or Listener()).say(message, warning=True)


@contextmanager
def step(title: str, total: float | None = None) -> Iterator[Advance]:
    """A piece of work of `total` units. Call what it yields with each amount done."""
    with (_listener.get() or Listener()).step(title, total) as advance:
        yield advance
