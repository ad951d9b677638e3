import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from harlab.dsp import turns
from harlab.dsp.motion_density import MotionDensity, describe, turned, without_rotation
from harlab.dsp.mounting import OnlineMounting, Windows, distinctness, find_mounting

HALF_TURN, MIRROR = np.diag([-1.0, -1, 1]), np.diag([-1.0, 1, 1])
TILT = Rotation.from_rotvec([20, 50, -40], degrees=True).as_matrix()


def moves(seed, kinds=range(12), each=15, pace=1.0):
    """Acceleration and rotation `[window, sample, 3]`: each kind has a posture and a path."""
    random, time, windows = np.random.default_rng(seed), np.arange(48)[:, None] / 24, []
    for kind in kinds:
        gravity, first, second, axis = np.random.default_rng(kind).normal(size=(4, 3))
        for _ in range(each):
            phase = 2 * np.pi * pace * (0.9 + kind % 3 / 3) * time + random.uniform(0, 7)
            path = 0.2 * pace**2 * (first * np.sin(phase) + second * np.sin(2 * phase + 1))
            posture = gravity / np.linalg.norm(gravity) + random.normal(0, 0.05, 3)
            windows.append([posture + path, pace * axis * np.cos(phase)])
    return np.moveaxis(windows + random.normal(0, 0.01, np.shape(windows)), 1, 0)


def worn(samples, turn):
    acceleration, rotation = samples
    return describe(acceleration @ turn.T, rotation @ turn.T * np.linalg.det(turn))


def recording(descriptions):
    return Windows(descriptions, np.arange(len(descriptions)) == 0)


@pytest.fixture(scope="module")
def density():
    return MotionDensity.fitted(np.concatenate([describe(*moves(seed)) for seed in (1, 2)]), 2)


def errors(found, turn):
    return turns.degrees_between(found @ turn, np.eye(3))


@given(st.integers(0, 1000), st.sampled_from([1, -1]))
def test_a_turned_description_is_that_of_the_turned_samples(seed, sign):
    samples, turn = moves(seed, each=1), sign * Rotation.random(rng=seed).as_matrix()
    expected = worn(samples, turn)
    np.testing.assert_allclose(turned(describe(*samples), turn[None])[0], expected, atol=1e-4)


def test_the_grid_comes_near_any_turn():
    anywhere = Rotation.random(2000, rng=0).as_matrix()[:, None]
    for sign in (1, -1):
        assert turns.degrees_between(sign * anywhere, turns.GRID).min(1).max() < 45


@pytest.mark.parametrize("kept", [describe, without_rotation], ids=["gyroscope", "none"])
@pytest.mark.parametrize("turn", [np.eye(3), HALF_TURN, MIRROR, -np.eye(3)])
def test_a_turn_of_the_axes_is_undone_exactly(density, turn, kept):
    descriptions = worn(moves(0), turn)
    descriptions = descriptions if kept is describe else kept(descriptions)
    [found] = find_mounting(density, [recording(descriptions)]).turns
    np.testing.assert_array_equal(found @ turn, np.tile(np.eye(3), (180, 1, 1)))


def test_each_recording_may_have_its_own_tilt(density):
    worn_so = [TILT, np.eye(3), TILT.T @ MIRROR]
    recordings = [recording(worn(moves(3 + at), turn)) for at, turn in enumerate(worn_so)]
    for found, turn in zip(find_mounting(density, recordings).turns, worn_so, strict=True):
        assert errors(found, turn).max() < 12


def test_a_sensor_that_is_put_on_again_is_followed(density):
    descriptions = np.concatenate([describe(*moves(0)), worn(moves(3), HALF_TURN)])
    [found] = find_mounting(density, [recording(descriptions)]).turns
    assert errors(found[:179], np.eye(3)).max() < 1 > errors(found[181:], HALF_TURN).max()


def test_clips_too_short_to_tell_are_judged_together(density):
    clips = list(map(recording, np.split(worn(moves(0, each=2), HALF_TURN), 24)))
    [alone] = find_mounting(density, clips[:1]).turns
    assert errors(alone, np.eye(3)).max() < 1
    assert errors(np.concatenate(find_mounting(density, clips).turns), HALF_TURN).max() < 1


def test_hours_of_one_movement_in_a_new_posture_are_not_turned_into_a_known_one(density):
    descriptions = np.tile(worn(moves(0, kinds=[4], each=50), HALF_TURN), (80, 1))
    assert distinctness(descriptions).sum() < 2
    [found] = find_mounting(density, [recording(descriptions)]).turns
    assert errors(found, np.eye(3)).max() < 1


def test_other_work_is_left_as_it_is(density):
    [found] = find_mounting(density, [recording(describe(*moves(0, range(20, 40))))]).turns
    assert errors(found, np.eye(3)).max() < 1


@pytest.mark.parametrize("pace", [0.7, 1, 1.4])
def test_a_pace_is_measured_from_varied_work_only(density, pace):
    def briskness(kinds):
        descriptions = worn(moves(0, kinds, pace=pace), HALF_TURN)
        return find_mounting(density, [recording(descriptions)]).briskness(density)

    assert np.exp(briskness(range(12))) == pytest.approx(pace, rel=0.1)
    assert briskness([0]) is None


@pytest.mark.parametrize("turn", [np.eye(3), HALF_TURN, MIRROR])
def test_the_past_alone_finds_the_turn_after_a_few_movements(density, turn):
    search = OnlineMounting(density)
    found = np.array(list(map(search.step, worn(moves(0), turn), range(0, 360, 2))))
    assert errors(found[75:], turn).max() < 1


def test_after_a_pause_the_past_finds_a_new_turn_as_soon_as_at_the_start(density):
    def windows_needed(search, start):
        found = map(search.step, worn(moves(0), HALF_TURN), range(start, start + 360, 2))
        return np.flatnonzero(errors(np.array(list(found)), HALF_TURN) > 1).max()

    used = OnlineMounting(density)
    list(map(used.step, describe(*moves(3)), range(0, 360, 2)))
    assert windows_needed(used, 400) <= windows_needed(OnlineMounting(density), 0) + 2


def test_turns_in_words():
    assert [turns.in_words(turn) for turn in (HALF_TURN, MIRROR, -np.eye(3), TILT)] == [
        "turned by 180° about z",
        "mirrored in x, as on the other side",
        "acceleration negated",
        "turned by 65°",
    ]
