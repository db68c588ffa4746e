"""A NumPy file written a block of rows at a time, before their number is known."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from regraft.core.files import atomic_file
from regraft.core.types import Array


@contextmanager
def growing_matrix(path: Path, width: int, dtype: DTypeLike) -> Iterator[Callable[[Array], None]]:
    """Yields a function that adds rows. The file appears only if the block ends well."""
    rows = 0
    with atomic_file(path) as partial, partial.open("wb") as file:

        def add(block: Array) -> None:
            nonlocal rows
            file.write(np.asarray(block, dtype).tobytes())
            rows += len(block)

        # NumPy pads a header, so that its length is the same for any number of rows.
        header = npy.header_data_from_array_1_0(np.zeros((0, width), dtype))
        npy.write_array_header_1_0(file, header)
        yield add
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (rows, width)})
