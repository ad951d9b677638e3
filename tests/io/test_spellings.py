"""Numbers and times whose spelling could pass for another."""

import numpy as np
import pandas as pd
import pytest
from advice import follow_advice
from samples import recording_of

from harlab.errors import HarlabError

ROWS = np.arange(200)


def load(root, columns, separator=";"):
    text = pd.DataFrame(columns).to_csv(sep=separator, index=False)
    return recording_of(root, {"imu.csv": text}).streams["imu"].load()


def spelled(numbers, form, decimal):
    marks = str.maketrans(".,", ".," if decimal == "." else ",.")
    return [format(number, form).translate(marks) for number in numbers]


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("step", [1, 97, 20_000])
def test_thousands_separators_in_whole_numbers(tmp_path, decimal, step):
    force = 900 + ROWS * step
    columns = {"time_ms": spelled(ROWS * 20, ",", decimal), "force": spelled(force, ",", decimal)}
    signal = load(tmp_path, columns)
    np.testing.assert_allclose(signal.times, ROWS / 50)
    assert signal.values[:, 0].tolist() == force.tolist()


@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize(("first", "form"), [(9.7, ".3f"), (9.9, ".4g"), (99.9, ".6g")])
def test_three_decimals_are_no_thousands(tmp_path, decimal, first, form):
    force = first + ROWS / 1000
    columns = {"time": spelled(ROWS / 50, ".2f", decimal), "force": spelled(force, form, decimal)}
    np.testing.assert_allclose(load(tmp_path, columns).values[:, 0], force, atol=0.006)


@pytest.mark.parametrize("decimal", ".,")
def test_a_mark_that_may_be_either_is_refused(tmp_path, decimal):
    columns = {
        "time": spelled(ROWS / 50, ".2f", decimal),
        "hpa": spelled(1001 + ROWS, ",", decimal),
    }
    with pytest.raises(HarlabError, match=r"column hpa: '1.001' may have decimals or a thousands"):
        load(tmp_path, columns)
    assert load(tmp_path, columns | {"hpa": 1001 + ROWS}).values[0, 0] == 1001


def test_quoted_decimal_commas_between_commas(tmp_path):
    columns = {"time": spelled(ROWS / 50, ".2f", ","), "z": spelled(1 + ROWS / 1000, ".3f", ",")}
    np.testing.assert_allclose(load(tmp_path, columns, ",").values[:, 0], 1 + ROWS / 1000, 1e-6)


@pytest.mark.parametrize(
    ("pattern", "is_dated"),
    [
        ("%Y%m%d_%H%M%S.%f", True),
        ("%Y%m%d%H%M%S%f", True),
        ("%d-%b-%Y %H:%M:%S.%f", True),
        ("%H%M%S.%f", False),
        ("%I:%M:%S.%f %p", False),
    ],
)
def test_times_that_pass_a_full_hour(tmp_path, pattern, is_dated):
    dates = pd.date_range("2024-03-14 12:59:58", periods=200, freq="20ms")
    times = [
        date.strftime(pattern.replace("%f", f"{date.microsecond // 1000:03}")) for date in dates
    ]
    recording = recording_of(tmp_path, {"imu.csv": {"time": times, "z": ROWS}})
    start = 0 if is_dated else 13 * 3600 - 2
    np.testing.assert_allclose(recording.streams["imu"].load().times, start + ROWS / 50, atol=1e-5)
    assert recording.origin() == (dates[0].value if is_dated else None)


def test_a_phones_uptime_is_not_taken_for_epoch_microseconds(tmp_path):
    columns = {"timestamp": 14 * 86400 * 10**9 + ROWS * 20_000_000, "x": ROWS, "y": 0, "z": 9.8}
    with pytest.raises(HarlabError, match="time_unit: ns") as refusal:
        load(tmp_path, columns)
    follow_advice(tmp_path, refusal)
    assert np.ptp(load(tmp_path, columns).times) == pytest.approx(199 / 50)


def test_an_accelerometer_that_really_runs_at_1_hz_is_read_on_advice(tmp_path):
    with pytest.raises(HarlabError, match="If 1 Hz is right") as refusal:
        load(tmp_path, {"time": ROWS, "acc_x": ROWS, "acc_y": 0, "acc_z": 1})
    signal = follow_advice(tmp_path, refusal, -1).streams["imu"].load()
    assert signal.times.tolist() == ROWS.tolist()


@pytest.mark.parametrize(
    ("start", "step"), [(2 * 10**8, 20), (10**10, 20_000), (10**13, 2 * 10**7)]
)
def test_the_unit_advised_for_a_large_uptime_fits_its_steps(tmp_path, start, step):
    with pytest.raises(HarlabError, match="neither elapsed seconds nor an epoch") as refusal:
        load(tmp_path, {"time": start + ROWS * step, "force": ROWS})
    signal = follow_advice(tmp_path, refusal).streams["imu"].load()
    assert np.ptp(signal.times) == pytest.approx(199 / 50)


def test_the_fraction_of_a_second_is_no_channel(tmp_path):
    columns = {"time": ROWS / 50, "sec": ROWS // 50, "nanosec": ROWS % 50 * 2 * 10**7, "z": ROWS}
    assert load(tmp_path, columns).channels == ("z",)
