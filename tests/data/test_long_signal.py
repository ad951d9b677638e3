"""A long table in pieces gives what the whole table gives."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import recording_of

from harlab.data.raw_seconds import raw_seconds
from harlab.data.spec import Preparation
from harlab.data.tracks import track_of
from harlab.io.tables import pieces

ROWS = 3000
STEADY = np.arange(ROWS) / 100
VALUES = np.random.default_rng(0).normal([0, 0, 1], 0.1, (ROWS, 3)).round(3)
VALUES[500:900, 0] = VALUES[:, 0].max()


def text_of(times, values=VALUES):
    table = pd.DataFrame(values, columns=["acc_x", "acc_y", "acc_z"])
    return table.assign(time=times).to_csv(index=False)


def read(folder, text, piece_bytes, rate, description):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARLAB_CACHE", str(folder / "cache"))
        patch.setattr(pieces, "PIECE_BYTES", piece_bytes)
        streams = [
            recording_of(folder / name, {"wrist.csv": text}, description).streams["wrist"]
            for name in ("read", "counted")
        ]
        track = track_of(streams[0], Preparation(rate=rate))
        with streams[1].spooled(folder) as spooled:
            return len(spooled), track, raw_seconds(streams[0])


def compared(folder, text, piece_bytes=4000, rate=48, description=None):
    """The number of pieces, once the track and seconds have been found to be the whole's."""
    count, track, raw = read(folder / "pieces", text, piece_bytes, rate, description)
    none, whole, whole_raw = read(folder / "whole", text, 2**30, rate, description)
    assert none == 0
    assert (track.channels, track.units, track.pieces) == (
        whole.channels,
        whole.units,
        whole.pieces,
    )
    np.testing.assert_allclose(track.covered, whole.covered, rtol=0, atol=2e-6)
    np.testing.assert_allclose(track.entry.rows(3), whole.entry.rows(3), atol=1e-6)
    assert raw[1:] == whole_raw[1:]
    for field, expected in zip(raw.seconds, whole_raw.seconds, strict=True):
        np.testing.assert_array_equal(field, expected)
    return count


@settings(max_examples=10)
@given(
    st.integers(3000, 12_000),
    st.sampled_from([1, 12, 48, 120]),
    st.lists(st.tuples(st.integers(1, ROWS - 1), st.sampled_from([0.3, 0.6])), max_size=4),
)
def test_wherever_the_pieces_end(tmp_path_factory, piece_bytes, rate, gaps):
    times = STEADY + np.random.default_rng(1).uniform(0, 0.004, ROWS) + 7.3
    for row, seconds in dict(gaps).items():
        times[row:] += seconds
    assert compared(tmp_path_factory.mktemp("long"), text_of(times.round(4)), piece_bytes, rate) > 4


def test_a_gap_that_has_no_rows_in_the_track(tmp_path):
    assert compared(tmp_path, text_of((STEADY + 4000 * (STEADY > 11.11)).round(2))) > 10


def test_epoch_times_on_a_corrected_clock(tmp_path):
    clocks = "recordings: {p1/r1: {clocks: {wrist: {offset: -4.5, drift_ppm: 300}}}}"
    assert compared(tmp_path, text_of(1.7e12 + 10 * np.arange(ROWS)), description=clocks) > 10


@pytest.mark.parametrize(
    ("times", "values"),
    [
        (STEADY, np.where((STEADY > 20)[:, None] & [True, False, False], np.nan, VALUES)),
        (STEADY, np.where((STEADY > 20)[:, None], 9.81 * VALUES, VALUES).round(3)),
        (np.where(STEADY > 10, STEADY // 0.1 * 0.1 + STEADY % 0.1 / 20, STEADY), VALUES),
        (np.where(STEADY > 20, 20 + 60 * (STEADY - 20), STEADY), VALUES),
        (np.where(STEADY == 25, 24.99, STEADY), VALUES),
    ],
    ids=["empty cells", "another unit", "bursts", "slow", "a repeated time"],
)
def test_a_table_that_must_be_judged_as_a_whole_is(tmp_path, times, values):
    assert compared(tmp_path, text_of(times.round(5), values)) == 0
