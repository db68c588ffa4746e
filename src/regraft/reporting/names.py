"""What encoders and probes are called on the page."""

import re
from collections.abc import Iterable

PROBE_TITLES = {
    "linear": "linear",
    "mlp": "MLP",
    "lstm": "LSTM",
    "bilstm": "BiLSTM",
    "cosine": "cosine",
}
_VARIANTS = re.compile("((?:untrained:|embeddings:)*)(.*)", re.DOTALL)


def split_variants(name: str) -> tuple[str, str]:
    """`untrained:org/bert` is `untrained:` and `org/bert`."""
    match = _VARIANTS.match(name)
    assert match
    return match[1], match[2]


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name without its folders, unless another would then be the same."""
    short = {name: _shortened(name) for name in names}
    taken = list(short.values())
    return {name: each if taken.count(each) == 1 else name for name, each in short.items()}


def _shortened(name: str) -> str:
    variants, path = split_variants(name)
    last = path.replace("\\", "/").rstrip("/").rpartition("/")[2]
    return name if last in ("", ".", "..", "model", "encoder") else variants + last
