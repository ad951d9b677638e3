import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mvn_sender import RATE, SEGMENTS, datagrams, working

from harlab.io.mocap import mvn_stream
from harlab.io.mocap.mvn_stream import Receiver

POSES = working([("lift", 4)])[0]


def received(sent, receiver=None):
    """`sent` has each datagram with its arrival. Gives the times, and the poses' frames."""
    receiver, poses = receiver or Receiver(), []
    for arrival, datagram, *host in sorted(sent, key=lambda one: one[0]):
        poses += receiver.take(datagram, host[0] if host else "here", arrival)
    poses += receiver.due(np.inf)
    nearest = (np.abs(POSES[..., :3] - pose.positions).sum((1, 2)) for _, pose in poses)
    frames = [int(errors.argmin()) if errors.min() < 1e-3 else None for errors in nearest]
    return [time for time, _ in poses], frames


def steady(frames, first_counter=0, start=0.0, **options):
    return [
        (start + place / RATE, datagram)
        for place, frame in enumerate(frames)
        for datagram in datagrams(POSES[frame], first_counter + place, **options)
    ]


@pytest.mark.parametrize("scale", [1, 100])
def test_a_datagram_gives_its_segments_in_metres(scale):
    [datagram] = datagrams(POSES[40], 7, scale=scale)
    [(time, pose)] = Receiver().take(datagram, "here", 5.0)
    assert (time, len(datagram), mvn_stream.SEGMENTS) == (0, 24 + 24 * 32, SEGMENTS)
    np.testing.assert_allclose(np.hstack([pose.positions, pose.orientations]), POSES[40], atol=1e-6)


@given(
    seed=st.integers(0, 10**6),
    parts=st.integers(1, 4),
    first_counter=st.sampled_from([0, 123_456, 2**32 - 20, round(2**32 * 0.06) - 20]),
)
def test_lost_late_repeated_and_split_datagrams_leave_the_whole_samples_in_order(
    seed, parts, first_counter
):
    random, sent, whole = np.random.default_rng(seed), [], []
    for frame in range(60):
        pieces = steady([frame], first_counter + frame, frame / RATE, parts=parts)
        kept = [piece for piece in pieces if not frame or random.random() > 0.05]
        whole += [frame] * (len(kept) == parts)
        sent += [(at + bool(frame) * random.uniform(0, 0.07), datagram) for at, datagram in kept]
        sent += [(at + random.uniform(0, 0.4), datagram) for at, datagram in kept[::3]]
    times, frames = received(sent)
    assert frames == whole
    assert times == pytest.approx(np.array(whole) / RATE, abs=0.001)


@given(
    st.lists(st.binary(max_size=80) | st.binary(min_size=18, max_size=900).map(b"MXTP02".__add__))
)
def test_foreign_and_damaged_datagrams_change_nothing(foreign):
    [whole] = datagrams(POSES[0], 10)
    foreign += [
        whole[:30],
        whole[:-1],
        *datagrams(POSES[0] * np.nan, 10),
        *datagrams(0 * POSES[0], 10),
    ]
    foreign += datagrams(POSES[0], 10, kind=b"20") + datagrams(POSES[0], 9_000_000)
    noise = [(0.1, datagram) for datagram in foreign]
    assert received(steady(range(20)) + noise)[1] == list(range(20))


def test_one_character_of_one_computer_is_followed():
    second = steady(range(100, 120), character=1, start=-0.001)
    elsewhere = [(*one, "there") for one in steady(range(200, 220), start=0.001)]
    sent, receiver = steady(range(20)) + second + elsewhere, Receiver()
    assert received(sent, receiver)[1] == list(range(20))
    assert receiver.ignored == {"of character 2": 19, "from another computer": 20}
    assert received(sent, Receiver(1))[1] == list(range(100, 120))
    assert received(second)[1] == list(range(104, 120))


@pytest.mark.parametrize("first_counter", [0, 5_000_000])
@pytest.mark.parametrize("pause", [0, 30])
def test_after_a_restart_the_time_goes_on_past_a_gap(first_counter, pause):
    after = steady(range(100, 130), first_counter, start=0.5 + pause)
    times, frames = received(steady(range(30), 600) + after)
    assert frames == [*range(30), *range(100, 130)]
    assert times[30] - times[29] == pytest.approx(max(0.6, pause + 1 / RATE), abs=0.002)
    assert np.diff(times[30:]) == pytest.approx(1 / RATE, abs=0.001)


def test_a_restart_within_a_second_is_told_from_repeats_by_its_poses():
    times, frames = received(steady(range(30)) + steady(range(100, 160), start=0.5))
    assert frames == [*range(30), *range(100, 160)]
    assert times[30] - times[29] == pytest.approx(0.6)


def test_an_outage_is_a_gap_and_stale_datagrams_are_no_restart():
    stale = [(at + 1.9, datagram) for at, datagram in steady(range(3))]
    sent = steady(range(30)) + steady(range(100, 200), 100, 100 / RATE) + stale
    times, frames = received(sent)
    assert frames == [*range(30), *range(100, 200)]
    assert times == pytest.approx(np.array(frames) / RATE, abs=0.001)


def test_a_backlog_that_is_read_at_once_keeps_its_times_past_a_hole():
    sent = [(at / 1000, datagram) for at, datagram in steady(range(240))]
    times, frames = received(sent[:7] + sent[8:])
    assert frames == [*range(7), *range(8, 240)]
    assert times == pytest.approx(np.array(frames) / RATE, abs=0.001)


def test_a_sender_without_a_clock_is_timed_by_arrival():
    times, _ = received(steady(range(30), milliseconds=0))
    assert times == pytest.approx(np.arange(30) / RATE)


def test_the_newest_pose_does_not_wait_for_a_missing_one():
    receiver = Receiver()
    first, _, third = steady(range(3))
    receiver.take(first[1], "here", 0)
    assert receiver.take(third[1], "here", 0.03) == receiver.due(0.1) == []
    assert receiver.newest.counter == 2
    assert [pose.counter for _, pose in receiver.due(0.14)] == [2]
