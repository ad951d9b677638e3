"""BlazePose itself, on real people in staged scenes."""

from fractions import Fraction

import av
import numpy as np
import pytest
from samples import write_video

from harlab.io.media import pictures
from harlab.vision import chunks, people

pytestmark = pytest.mark.usefixtures("pose_weights")


def film(path, frames, times, rotation=0):
    with av.open(str(path), "w") as container:
        height, width = frames[0].shape[:2]
        stream = container.add_stream("libx264", 15, {"crf": "14"}, width=width, height=height)
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        stream.set_display_rotation(rotation)
        for pixels, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def room(real_data):
    """Someone who stands in the middle, with their head a third of the way down."""
    return next(pictures(real_data / "utd-mhad/s1/a01_t1/rgb.mp4", 0))[1].upright(320, 240)


def test_plain_frames_show_nobody(tmp_path):
    video = write_video(tmp_path / "wall.mp4", [0, 0.1, 0.2], [90] * 3)
    with pytest.raises(people.NobodyInView):
        people.people_in([video]).rows_of(None)


def test_turned_chapters_of_uneven_frames_give_upright_heads_at_their_times(room, tmp_path):
    times = [0, 0.05, 0.2, 0.25, 0.5]
    paths = [film(tmp_path / f"{n}.mp4", [np.rot90(room, -1)] * 5, times, 90) for n in (1, 2)]
    everybody = people.people_in(paths)
    found, boxes, _ = everybody.heads(0, 9)
    np.testing.assert_allclose([found[:5], found[5:] - found[5]], [times] * 2, atol=1e-3)
    assert found[5] > 0.5 and everybody.size == (320, 240) and set(everybody.persons) == {1}
    assert np.abs((boxes[:, :2] + boxes[:, 2:]) / 2 - [0.49, 0.32]).max() < 0.07


def test_an_interrupted_run_goes_on_and_knows_who_comes_back(room, tmp_path, monkeypatch):
    frames = [room] * 5 + [np.full_like(room, 128)] * 5 + [np.roll(room, 80, 1)] * 5
    video = film(tmp_path / "away.mp4", frames, np.arange(15) / 5)
    track_chunk, starts = people.track_chunk, []

    def fails_once(network, frames, file, before):
        starts.append(before.get("frames", 0))
        if starts == [0, 5, 10]:
            raise KeyboardInterrupt
        return track_chunk(network, frames, file, before)

    monkeypatch.setattr(chunks, "CHUNK_SECONDS", 1)
    monkeypatch.setattr(people, "track_chunk", fails_once)
    with pytest.raises(KeyboardInterrupt):
        people.people_in([video])
    people.people_in([video])
    everybody = people.people_in([video])
    assert starts == [0, 5, 10, 10]
    assert everybody.sightings["frame"][everybody.rows_of(1)].tolist() == [
        *range(5),
        *range(10, 15),
    ]


@pytest.mark.slow
def test_two_people_keep_their_numbers_when_one_passes_behind_the_other(real_data, tmp_path):
    scene = next(pictures(real_data / "people-on-video/two/cam02.mp4", 0))[1].upright(362, 640)
    in_white, in_shorts = scene[200:560, 0:110], scene[120:480, 125:235]
    frames = np.full((45, 360, 480, 3), 150, np.uint8)
    for number, frame in enumerate(frames):
        frame[:, 360 - 8 * number :][:, :110] = in_shorts
        frame[:, 8 * number :][:, :110] = in_white
    everybody = people.people_in([film(tmp_path / "crossing.mp4", frames, np.arange(45) / 15)])
    sightings, numbers = everybody.sightings, []
    for frame in (2, 42):
        rows = np.flatnonzero(sightings["frame"] == frame)
        numbers.append(everybody.persons[rows[sightings["pixels"][rows, 0, 0].argsort()]].tolist())
    assert sorted(numbers[0]) == [1, 2] and numbers[1] == numbers[0][::-1]
