import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brica_env.arrays import flat_view


@pytest.mark.parametrize("layout", ["rows", "columns", "field"])
@given(rows=st.integers(0, 6), columns=st.integers(1, 6))
def test_a_flat_view_holds_each_entry_at_its_place_and_ends_at_the_last(layout, rows, columns):
    values = np.arange(1, rows * columns + 1, dtype=np.int16).reshape(rows, columns)
    records = np.zeros(rows, np.dtype([("a", np.intp), ("b", np.int16, (columns,))], align=True))
    records["b"] = values
    table = {"rows": values, "columns": np.asfortranarray(values), "field": records["b"]}[layout]
    flat, down, across = flat_view(table)
    i, j = np.indices(values.shape)
    assert flat[i * down + j * across].tolist() == values.tolist()
    assert flat[-1:].tolist() == values.ravel()[-1:].tolist()
