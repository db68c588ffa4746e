"""What a model may cost to serve, and what a run ruled out for that."""

from regraft.core.records import Record


class Serving(Record):
    """What a model takes to serve."""

    size_mb: float
    latency_ms: float | None = None
    """None where nothing hung on it."""
    int8: bool = False
    """Whether these are the figures of its int8 export, and not of the model as it is saved."""


class Limits(Record):
    max_latency_ms: float | None = None
    max_size_mb: float | None = None

    def __bool__(self) -> bool:
        return bool(self.max_latency_ms or self.max_size_mb)

    def __str__(self) -> str:
        return " and ".join(self.flags)

    @property
    def flags(self) -> list[str]:
        flags = [f"--max-latency {self.max_latency_ms:g}ms"] if self.max_latency_ms else []
        return flags + ([f"--max-size {self.max_size_mb:g}MB"] if self.max_size_mb else [])

    def strain(self, serving: Serving) -> float:
        """The largest share of a limit that it takes."""
        taken = (serving.size_mb, self.max_size_mb), (serving.latency_ms, self.max_latency_ms)
        return max((cost / limit for cost, limit in taken if cost and limit), default=0)

    def allow(self, serving: Serving) -> bool:
        return self.strain(serving) <= 1

    def figures(self, serving: Serving) -> str:
        """Those that there is a limit on, such as `4.12 ms a request and 23.8 MB`."""
        timed = self.max_latency_ms and serving.latency_ms
        figures = [f"{_rounded(timed)} ms a request"] if timed else []
        if self.max_size_mb or not figures:
            figures.append(f"{_rounded(serving.size_mb)} MB")
        return " and ".join(figures)

    def cost(self, serving: Serving) -> str:
        return f"{self.figures(serving)} {'exported to int8' if serving.int8 else 'as it is saved'}"


class Reach(Record):
    """How deep an encoder can be cut, and still be served."""

    encoder: str
    strategy: str | None = None
    """Of one that adds more to the encoder than a linear head, and so has a reach of its own."""
    deepest: int | None
    layers: list[Serving]
    """The forecast for a cut at each, from layer 0."""
    tried: list[int]
    """The layers whose figures were measured. The others' follow from those, or from weights."""

    @property
    def top(self) -> int:
        return len(self.layers) - 1


class CostlyBaseline(Record):
    task: str
    name: str
    serving: Serving


class Served(Record):
    """A task's saved model, as it was measured once it was written."""

    saved: Serving
    exported: Serving | None = None
    """Only if it passes a limit as it is saved, and has an export."""


class Limiting(Record):
    """The limits of a run, and what came of them."""

    limits: Limits
    encoders: list[Reach]
    baselines: list[CostlyBaseline]
    """Those that were ruled out."""
    models: dict[str, Served]
    """By task."""


def _rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
