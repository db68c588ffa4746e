import numpy as np
import pytest

from regraft.runtime.requests import is_missing


@pytest.mark.parametrize("cell", [None, float("nan"), np.float32("nan")])
def test_an_empty_cell_is_missing(cell):
    assert is_missing(cell)


@pytest.mark.parametrize("cell", ["", "nan", 0.0, ["a", "b"]])
def test_a_text_or_a_number_is_not(cell):
    assert not is_missing(cell)
