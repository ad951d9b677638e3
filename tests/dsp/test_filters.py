import numpy as np
import pytest
from scipy import signal as scipy_signal

from harlab.data.spec import Preparation
from harlab.data.tracks import track_of
from harlab.dsp.filters import PAPER, Filters, filtered
from harlab.dsp.resample import on_common_grid
from harlab.errors import HarlabError
from harlab.recording import Signal, Stream

CHANNELS = ("acc_x", "acc_y", "acc_z", "mag_x")


def noisy(rate, seconds=40):
    values = np.random.default_rng(0).normal(5, 1, (rate * seconds, 4)).astype(np.float32)
    return Signal(np.arange(len(values)) / rate, values, CHANNELS, (None,) * 4)


def test_the_papers_filters_equal_scipys_and_take_gravity_from_acceleration_alone():
    source = noisy(100)

    def low(x, cutoff):
        return scipy_signal.filtfilt(*scipy_signal.butter(3, cutoff, fs=100), x, axis=0)

    expected = low(scipy_signal.medfilt(source.values, (11, 1)), 20)
    expected[:, :3] -= low(expected[:, :3], 0.3)
    actual = filtered("imu", source, PAPER).values
    np.testing.assert_allclose(actual[1000:-1000], expected[1000:-1000], atol=1e-3)


def test_a_low_pass_above_the_nyquist_rate_is_left_out_and_gravity_there_is_refused(caplog):
    source = noisy(25)
    np.testing.assert_array_equal(
        filtered("imu", source, Filters(low_pass=20)).values, source.values
    )
    assert "Nyquist rate of 12.5 Hz" in caplog.text
    with pytest.raises(HarlabError, match="Nyquist"):
        filtered("imu", source, Filters(gravity=13))


@pytest.mark.parametrize("causal", [False, True])
def test_a_recipes_filters_reach_its_tracks(causal):
    stream = Stream("imu", "filtered", lambda: noisy(100))
    means = [
        track_of(stream, Preparation(rate=48, causal=causal, filters=filters))
        .entry.rows(4)[1000:-100]
        .mean(0)
        for filters in (None, PAPER)
    ]
    np.testing.assert_allclose(means, [[5, 5, 5, 5], [0, 0, 0, 5]], atol=0.1)


def test_signals_are_cropped_to_their_common_span_and_a_parabola_stays_exact():
    uneven = np.sort(np.random.default_rng(0).uniform(0.503, 9, 400))
    times = [np.append(0.503, uneven), np.delete(np.arange(400) / 50, slice(200, 300))]
    stretches = list(on_common_grid([Signal(t, t[:, None] ** 2, (), ()) for t in times], 100))
    assert [grid for grid, _ in stretches] == [range(51, 399), range(600, 799)]
    for grid, rows in stretches:
        np.testing.assert_allclose(
            rows, np.tile((np.array(grid)[:, None] / 100) ** 2, 2), atol=1e-6
        )
