"""A short table of plain numbers is parsed without pandas, to the same cells."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harlab.io.tables import text

CELLS = st.from_regex(r"-?[0-9]{1,9}(\.[0-9]{1,9})?", fullmatch=True)
ODD_CELLS = st.sampled_from(["", "1e-05", "nan", " 1", "1.", ".5", "+2", "-", "1_0", "9" * 19])


def by_both(content, separator, width):
    quick = text.read_rows(content, 1, separator, [False] * width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_SHORT_BYTES", 0)
        return quick, text.read_rows(content, 1, separator, [False] * width)


@given(
    st.lists(st.tuples(CELLS, CELLS, CELLS | ODD_CELLS), min_size=1, max_size=3),
    st.sampled_from(text.SEPARATORS + " "),
)
def test_the_cells_are_those_of_pandas(rows, separator):
    content = "".join(separator.join(row) + "\n" for row in ["abc", *rows]).encode()
    pd.testing.assert_frame_equal(*by_both(content, separator, 3), check_exact=True)


def test_plain_rows_do_without_pandas(monkeypatch):
    monkeypatch.delattr(pd, "read_csv")
    cells = text.read_rows(b"a,b\n1,-0.5\n2,3\n", 1, ",", [False, False])
    assert cells.to_dict() == {0: {2: 1, 3: 2}, 1: {2: -0.5, 3: 3.0}}
