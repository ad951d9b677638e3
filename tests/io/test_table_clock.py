import numpy as np
import pandas as pd
import pytest
from advice import follow_advice
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import recording_of

from harlab.errors import HarlabError

N = np.arange(400)
EPOCH = 1_709_546_400


def imu(time, name="time", **others):
    """acc_x holds the row's number."""
    rows = np.arange(len(time))
    return {name: time, **others, "acc_x": rows, "acc_y": 0, "acc_z": 1}


def load(root, table, description=None):
    return recording_of(root, {"imu.csv": table}, description).streams["imu"].load()


def refusal_of(root, table, message):
    with pytest.raises(HarlabError, match=message) as refusal:
        load(root, table)
    return refusal


def assert_even(signal, rate=50, count=400):
    """Every row, in the file's order."""
    assert signal.values[:, signal.channels.index("acc_x")].tolist() == list(range(count))
    np.testing.assert_allclose(signal.times - signal.times[0], np.arange(count) / rate, atol=1e-5)


def dates(start, pattern="%Y-%m-%d %H:%M:%S.%f"):
    return pd.date_range(start, periods=400, freq="20ms").strftime(pattern)


@settings(max_examples=25)
@given(st.sampled_from([("ms", 16), ("ms", 24), ("us", 32), ("us", 24)]), st.integers(1, 399))
def test_a_counter_is_unwrapped_wherever_it_wraps(tmp_path_factory, counter, row):
    unit, bits = counter
    ticks = ((N - row) * {"ms": 20, "us": 20_000}[unit] + 7) % 2**bits
    assert_even(load(tmp_path_factory.mktemp("wrap"), imu(ticks, f"time_{unit}")))


def test_a_counter_may_wrap_many_times(tmp_path):
    assert_even(load(tmp_path, imu(np.arange(9000) * 20 % 2**15, "time_ms")), count=9000)


@pytest.mark.parametrize(
    "time",
    [
        dates("2024-03-04 23:59:57", "%H:%M:%S.%f"),
        dates("2024-03-04 23:59:57", "%H:%M:%S:%f").str[:-3],
        dates("2024-03-04 23:59:57", "2024-03-04 %H:%M:%S.%f"),
        dates("2024-03-04 10:59:57", "%M:%S.%f"),
        (86397 + N / 50) % 86400,
    ],
)
def test_midnight_keeps_the_order_of_the_rows(tmp_path, time):
    assert_even(load(tmp_path, imu(time)))


def test_streams_and_labels_that_begin_after_midnight_stay_in_step(tmp_path):
    files = {
        "early.csv": imu(dates("2024-03-04 23:59:57", "%H:%M:%S.%f")),
        "late.csv": imu(dates("2024-03-05 00:00:01", "%H:%M:%S.%f")),
        "labels.csv": "start,end,label\n23:59:58,23:59:59,a\n00:00:02,00:00:03,b\n",
    }
    recording = recording_of(tmp_path, files)
    assert recording.streams["late"].load().times[0] == 86401
    assert [span.start for span in recording.spans()] == [86398, 86402]


@pytest.mark.parametrize(
    "time",
    [
        N % 200 / 50,
        np.where(N < 200, 100 + N / 50, (N - 200) / 50),
        np.where(N < 200, N, N - 150) / 50,
        EPOCH + np.where(N < 200, N / 50, N / 50 - 60),
    ],
    ids=["restart", "reboot", "set back", "set back past the start"],
)
def test_a_clock_that_was_set_back_is_refused_and_the_advice_joins_the_rows(tmp_path, time):
    refusal = refusal_of(tmp_path, imu(time), "line 202, column time: .* sets the clock back")
    assert_even(follow_advice(tmp_path, refusal).streams["imu"].load())


def test_a_field_that_counts_within_each_second_is_no_clock(tmp_path):
    refusal_of(tmp_path, imu(N % 50 * 20, "time_ms"), "line 52, .* sets the clock back")


def test_a_small_correction_drops_the_rows_that_repeat_a_time_and_says_so(tmp_path):
    table = imu(np.where(N < 200, N, N - 20) / 50, label=np.where(N < 210, "a", "b"))
    recording = recording_of(tmp_path, {"imu.csv": table})
    signal = recording.streams["imu"].load()
    assert signal.values[:, 0].tolist() == [*range(200), *range(220, 400)]
    assert "0.4 s" in signal.left_out["20 rows from line 202"]
    assert [(span.start, span.end) for span in recording.spans()] == [(0, 4), (4, 7.6)]


@pytest.mark.parametrize(
    "order",
    [
        N[::-1],
        np.random.default_rng(0).permutation(400),
        np.r_[0:100, 150:300, 100:150, 300:400],
        np.r_[200:400, 0:200],
        np.r_[0:300, 100:400],
        np.r_[0:400, 0:400],
    ],
    ids=["reversed", "shuffled", "late packet", "swapped files", "sent again", "twice"],
)
def test_rows_that_are_merely_out_of_order_are_sorted(tmp_path, order):
    assert_even(load(tmp_path, pd.DataFrame(imu(N / 50)).iloc[order].to_csv(index=False)))


def test_sensors_that_take_turns_in_batches_are_merged(tmp_path):
    batches = [
        pd.DataFrame({"time": N[at : at + 50] / 50, name: N[at : at + 50]})
        for at in range(0, 400, 50)
        for name in ("acc_x", "light")
    ]
    assert_even(load(tmp_path, pd.concat(batches).to_csv(index=False)))


def test_the_end_of_summer_time_asks_for_the_zone(tmp_path):
    utc = pd.date_range("2024-10-27 00:59:56", periods=400, freq="20ms", tz="UTC")
    table = imu(utc.tz_convert("Europe/Berlin").strftime("%Y-%m-%d %H:%M:%S.%f"))
    recording = follow_advice(tmp_path, refusal_of(tmp_path, table, "line 202.*Summer time"))
    assert_even(recording.streams["imu"].load())
    assert recording.origin() == utc[0].value


@pytest.mark.parametrize("start", ["2024-03-31 01:59:57", "2024-10-27 01:59:57"])
def test_a_logger_that_ignores_daylight_saving_keeps_its_first_offset(tmp_path, start):
    assert_even(load(tmp_path, imu(dates(start)), "timezone: Europe/Berlin"))


def test_an_hour_that_came_twice_is_refused_and_a_fixed_zone_settles_it(tmp_path):
    with pytest.raises(HarlabError, match=r"line 2, .* daylight saving") as refusal:
        load(tmp_path, imu(dates("2024-10-27 02:30")), "timezone: Europe/Berlin")
    assert follow_advice(tmp_path, refusal).origin() == pd.Timestamp("2024-10-27 00:30").value


@pytest.mark.parametrize(
    "columns",
    [
        {"time": N % 200 / 50, "sensor_time_ms": N * 20},
        {"time": N, "elapsed_ms": N * 20},
        {"gps_timestamp": EPOCH, "sensor_time": N / 50},
        {"epoch": EPOCH + N // 50, "elapsed": 300 + N / 50},
        {"time": "n/a yet", "elapsed": N / 50},
    ],
    ids=["restarts", "counts rows", "stands still", "coarse", "text"],
)
def test_of_several_times_the_one_that_advances_evenly_is_the_clock(tmp_path, columns):
    signal = load(tmp_path, columns | {"acc_x": N, "acc_y": 0, "acc_z": 1})
    assert_even(signal)
    assert list(signal.left_out) == [f"column {next(iter(columns))}"]


def test_an_even_clock_takes_its_date_from_a_coarse_one(tmp_path):
    table = imu(EPOCH + (N + 25) // 50, "epoch", elapsed=300 + N / 50)
    assert recording_of(tmp_path, {"imu.csv": table}).origin() == EPOCH * 10**9 + 500_000_000


@pytest.mark.parametrize(
    ("name", "time", "message"),
    [
        ("time", N, "1 Hz"),
        ("time (s)", N + 1, "1 Hz"),
        ("time", N * 20, "0.05 Hz"),
        ("time", N * 20_000, "5e-05 Hz"),
        ("time_ms", N / 50, "50,000 Hz"),
        ("time", 900_000_000 + N * 20, "0.05 Hz"),
    ],
)
def test_an_impossible_rate_is_refused_and_the_advice_mends_it(tmp_path, name, time, message):
    refusal = refusal_of(tmp_path, imu(time, name), f"motion sensor runs at {message}")
    assert_even(follow_advice(tmp_path, refusal).streams["imu"].load())


@pytest.mark.parametrize(
    ("time", "rate"), [(N, 50), (N * 20, 50), (N * 0, 50), (N / 50, 50), (N, 1), (N / 25600, 25600)]
)
def test_rate_counts_beside_a_time_column(tmp_path, time, rate):
    assert_even(load(tmp_path, imu(time), f"streams: {{imu: {{rate: {rate}}}}}"), rate)


def test_a_counter_at_a_stated_rate_keeps_its_lost_samples(tmp_path):
    counts = np.delete(N, slice(100, 200))
    signal = load(tmp_path, imu(counts), "streams: {imu: {rate: 50}}")
    np.testing.assert_allclose(signal.times, counts / 50)


def test_a_rate_that_contradicts_a_sound_clock_is_refused(tmp_path):
    with pytest.raises(HarlabError, match=r"shows 100 Hz, but dataset.yaml says `rate: 50`"):
        load(tmp_path, imu(N / 100), "streams: {imu: {rate: 50}}")


def test_a_slow_sensor_of_another_kind_is_believed(tmp_path):
    assert load(tmp_path, {"time": N * 60, "pulse": 70}).times[-1] == 399 * 60


@pytest.mark.parametrize(
    "title",
    [
        "# Sampling rate: 50 Hz\n# Start time: 2024-03-04 10:00:00Z\n",
        "Heart rate,70\nSample Rate (Hz),50\nStart,1709546400\n",
        "started=2024-03-04T11:00:00+01:00\nfs=0.05 kHz\n\n",
    ],
)
@pytest.mark.parametrize("header", ["acc_x,acc_y,acc_z\n", ""])
def test_a_rate_and_a_start_above_the_rows_count(tmp_path, title, header):
    text = title + header + "".join(f"{n},0,1\n" for n in N)
    recording = recording_of(tmp_path, {"imu.csv": text})
    np.testing.assert_allclose(recording.streams["imu"].load().times, N / 50)
    assert recording.origin() == EPOCH * 10**9


def test_rows_from_before_the_clock_was_set_are_left_out(tmp_path):
    signal = load(tmp_path, imu(np.where(N < 30, 0, EPOCH * 1000 + N * 20)))
    assert (signal.values[0, 0], list(signal.left_out)) == (30, ["30 rows from line 2"])


def test_heavy_jitter_costs_no_rows(tmp_path):
    times = np.arange(100_000) / 100 + np.random.default_rng(0).normal(0, 0.025, 100_000)
    assert len(load(tmp_path, imu(times)).times) == 100_000
