import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import recording_of

from harlab.errors import HarlabError
from harlab.io.tables import pieces

TIMES = np.arange(600) / 50
TABLE = pd.DataFrame(
    np.random.default_rng(0).normal([0, 0, 1], 0.1, (600, 3)).round(4),
    columns=["acc_x", "acc_y", "acc_z"],
)


def text_of(times=TIMES, table=TABLE, **options):
    return table.assign(time=times).to_csv(index=False, **options)


def compared(folder, text, piece_bytes=2000):
    """The number of pieces, once their rows have been found to be those of the whole."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_BYTES", piece_bytes)
        parts = list(recording_of(folder, {"wrist.csv": text}).streams["wrist"].pieces())
    whole = recording_of(folder, {"wrist.csv": text}).streams["wrist"].load()
    assert {(part.channels, part.units) for part in parts} == {(whole.channels, whole.units)}
    np.testing.assert_array_equal(np.concatenate([part.times for part in parts]), whole.times)
    np.testing.assert_array_equal(np.concatenate([part.values for part in parts]), whole.values)
    return len(parts)


@given(st.integers(1500, 6000), st.sampled_from(["\n", "\r\n"]), st.sampled_from(",;\t"))
def test_the_pieces_of_a_plain_table_are_its_rows(tmp_path_factory, size, ending, separator):
    text = f"Logger 7{ending}{ending}" + text_of(sep=separator, lineterminator=ending).strip()
    assert compared(tmp_path_factory.mktemp("plain"), text, size) >= len(text) // size - 1


@pytest.mark.parametrize(
    "times", [1.7e12 + 1000 * TIMES, pd.Timestamp("2024-03-14") + pd.to_timedelta(TIMES, "s")]
)
def test_dated_pieces_share_the_recordings_zero(tmp_path, times):
    assert compared(tmp_path, text_of(times)) > 5


@pytest.mark.parametrize(
    "text",
    [
        text_of(TIMES[::-1]),
        text_of(np.roll(TIMES.reshape(-1, 2), 1, 1).ravel()),
        text_of(TIMES // 0.1 / 10),  # in bursts
        text_of(table=TABLE.assign(acc_y=TABLE.acc_y.where(TIMES > 6))),
        text_of(sep=";", decimal=","),
    ],
    ids=["reversed", "swapped", "bursts", "late channel", "decimal commas"],
)
def test_any_other_table_is_read_as_a_whole(tmp_path, text):
    assert compared(tmp_path, text) == 1


def test_a_fault_is_named_by_its_line_in_the_file(tmp_path):
    text = text_of(table=TABLE.assign(acc_x=TABLE.acc_x.astype(object).where(TIMES != 10, "oops")))
    with pytest.raises(HarlabError, match="line 502, column acc_x"):
        compared(tmp_path, text)
