import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from harlab.dsp.faults import duration, within
from harlab.dsp.seconds import seconds_of
from harlab.dsp.wear import unworn_clips, unworn_stretches


def resting(seconds, rate=50, noise=0.003, breath=0.0, seed=0):
    random, times = np.random.default_rng(seed), np.arange(seconds * rate) / rate
    values = random.normal(Rotation.random(rng=random).apply([0, 0, 1]), noise, (len(times), 3))
    values[:, 0] += breath * np.sin(2 * np.pi * 0.25 * times)
    return times, values


def unworn(times, values, longest_worn=0):
    stretches = unworn_stretches(seconds_of(times, values), longest_worn)
    return within(stretches, [(0, round(times[-1]))])


@given(st.sampled_from([20, 50, 200]), st.floats(0.0005, 0.015), st.integers(0, 99))
def test_a_table_is_found_at_any_tilt_rate_and_noise(rate, noise, seed):
    assert duration(unworn(*resting(90, rate, noise, seed=seed))) == 90


@given(st.integers(0, 99))
def test_a_breath_below_the_noise_is_a_person(seed):
    assert unworn(*resting(900, breath=0.002, seed=seed)) == []


@given(st.floats(20, 100), st.floats(65, 200))
def test_a_sensor_that_is_taken_off_is_unworn_for_that_time(start, length):
    times, values = resting(330)
    is_worn = (times < start) | (times > start + length)
    values[is_worn] += np.random.default_rng(1).normal(0, 0.2, (is_worn.sum(), 3))
    assert unworn(times, values) == [pytest.approx((start, start + length), abs=1.1)]


def test_a_short_pause_and_the_training_peoples_stillness_are_not_overruled():
    times, values = resting(200)
    assert unworn(times, values, longest_worn=300) == []
    values[times > 45] += np.sin(times[times > 45, None])
    assert unworn(times, values) == []


def test_a_sensor_too_coarse_to_show_breathing_needs_an_hour():
    for seconds, expected in ((1800, 0), (3700, 3700)):
        times, values = resting(seconds, rate=20)
        assert duration(unworn(times, np.full_like(values, 0.576))) == expected


def test_clips_are_judged_together():
    for breath, expected in ((0, True), (0.003, False)):
        times, values = resting(60, breath=breath)
        clips = [seconds_of(times[:150], part) for part in np.split(values, 20)]
        assert unworn_clips(clips) == [expected] * 20
