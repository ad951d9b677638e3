import exports
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from harlab.movement.motion import motion_of
from harlab.movement.repetitions import Repetitions, muscle_use_frames, repetitions_in
from harlab.recording import Signal

RATE = 50


def stroke(seconds, size=0.4):
    """Out and back, with a second axis that swings twice meanwhile. In g."""
    phase = np.arange(round(seconds * RATE)) / round(seconds * RATE)
    out = np.sin(np.pi * phase) ** 2
    return size * np.column_stack([out, 0.6 * out * np.sin(4 * np.pi * phase), 0 * phase])


def rest(seconds):
    return np.zeros((round(seconds * RATE), 3))


def wrist(*pieces):
    values = np.vstack(pieces) + [0, 0, 1]
    values += np.random.default_rng(0).normal(0, 0.01, values.shape)
    times = np.arange(len(values)) / RATE
    signal = Signal(times, values.astype(np.float32), ("acc_x", "acc_y", "acc_z"), ("g",) * 3)
    return motion_of({"wrist": signal}, {})


def counted(*pieces):
    return repetitions_in(wrist(*pieces), 0, sum(map(len, pieces)) / RATE)


@settings(max_examples=25)
@given(count=st.integers(3, 25), seconds=st.floats(0.4, 6), before=st.floats(0, 1))
def test_each_repetition_is_found_with_its_start_and_end(count, seconds, before):
    seconds, lead = len(stroke(seconds)) / RATE, rest(before * seconds)
    repetitions = counted(lead, *[stroke(seconds)] * count, lead)
    starts = len(lead) / RATE + seconds * np.arange(count)
    assert repetitions.count == count
    assert repetitions.intervals == pytest.approx(
        np.column_stack([starts, starts + seconds]), abs=0.25 * seconds + 0.1
    )
    assert repetitions.per_minute == pytest.approx(60 / seconds, rel=0.06)


def test_slowing_and_spread_are_those_of_the_true_periods():
    lengths = np.geomspace(1.5, 2.1, 13)
    repetitions, periods = counted(*map(stroke, lengths)), (lengths[1:] + lengths[:-1]) / 2
    assert repetitions.count == 13
    assert repetitions.slowing == pytest.approx(periods[-1] / periods[0] - 1, abs=0.07)
    assert repetitions.tempo_spread == pytest.approx(periods.std(ddof=1) / periods.mean(), abs=0.02)
    assert abs(counted(*[stroke(2)] * 13).slowing) < 0.03


def test_uneven_pauses_part_no_repetition_and_add_none():
    pauses = np.random.default_rng(1).uniform(0, 3, 12)
    assert counted(*(part for pause in pauses for part in (stroke(1.5), rest(pause)))).count == 12


def test_a_break_is_no_slow_tempo():
    repetitions = counted(*[stroke(2)] * 6, rest(12), *[stroke(2)] * 5)
    assert (repetitions.count, round(repetitions.per_minute)) == (11, 30)


def test_a_change_of_movement_and_tempo_within_a_span_is_followed():
    assert counted(*[stroke(3)] * 7, *[stroke(1.1)[:, ::-1]] * 12).count == 19


def wandering(seconds, smoothness):
    noise = np.random.default_rng(seconds).normal(size=(seconds * RATE, 3))
    return 0.5 * smoothness**0.5 * gaussian_filter1d(noise, smoothness, axis=0)


@pytest.mark.parametrize(
    "pieces",
    [
        [rest(20)],
        [stroke(3)],
        [stroke(0.3)],
        [stroke(4, size=0.01)] * 8,  # breathing
        [*[stroke(1)] * 4, rest(60)],  # a few strokes in a span of something else
        *([wandering(seconds, smoothness)] for seconds in (5, 30) for smoothness in (2, 15)),
    ],
)
def test_work_that_does_not_repeat_gets_no_count(pieces):
    assert counted(*pieces) is None


def test_a_skeletons_repetitions_are_counted_in_the_span_alone():
    swing = -45 + 45 * np.cos(np.arange(900) * 2 * np.pi / 75)
    table = exports.skeleton_table(exports.posed(900, right_shoulder=("y", swing)))
    times = table.pop("time") + 100
    values = np.column_stack(list(table.values())).astype(np.float32)
    signal = Signal(times, values, tuple(table), (None,) * len(table), "skeleton")
    repetitions = repetitions_in(motion_of({"suit": signal}, {}), 105, 122.5)
    assert repetitions.intervals[:, 0] == pytest.approx(105 + 2.5 * np.arange(7), abs=0.3)


def test_only_four_repetitions_a_minute_or_more_are_muscle_use():
    def every(seconds, count):
        return Repetitions(seconds * np.arange(count)[:, None] + np.array([0.0, 1.0]))

    motion = wrist(rest(100))
    assert muscle_use_frames(motion, [None, every(2, 3), every(20, 5)]) == []
    assert muscle_use_frames(motion, [every(10, 4)]) == [
        *(slice(first, first + 300) for first in (0, 300, 600)),
        slice(900, 930),
    ]
