import json

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import write, write_video
from scipy.io import wavfile

from harlab.data.spec import Preparation
from harlab.data.streams import AudioSettings, VideoSettings, preparation_for
from harlab.data.tracks import track_of
from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.io import media


def streams_in(path):
    return open_dataset(path).recordings[0].streams


def prepared_track(stream):
    video = VideoSettings(backbone=None)
    return track_of(stream, preparation_for(stream.medium, 48, 1, video, AudioSettings()))


def write_flac(path, samples, rate):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("flac", rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(
            np.int16(samples * 32767).reshape(1, -1), "s16", "stereo"
        )
        frame.sample_rate = rate
        container.mux(stream.encode(frame) + stream.encode())


def tone(rate, channels, seconds=2):
    return np.tile(
        0.3 * np.sin(2 * np.pi * 1000 * np.arange(seconds * rate) / rate), (channels, 1)
    ).T


def test_a_video_has_an_audio_stream_only_if_it_has_sound(tmp_path):
    write_video(tmp_path / "Chest.MP4", np.arange(10) / 10, [0] * 10, (0, np.zeros(22_050)))
    write_video(tmp_path / "mute.mp4", np.arange(10) / 10, [0] * 10)
    assert sorted(streams_in(tmp_path)) == ["chest", "chest.audio", "mute"]


def test_sound_gives_the_same_features_at_any_rate_channel_count_and_format(tmp_path):
    wavfile.write(tmp_path / "a.wav", 16_000, np.int16(32767 * tone(16_000, 1)))
    wavfile.write(tmp_path / "b.wav", 48_000, np.float32(tone(48_000, 6)))
    write_flac(tmp_path / "c.flac", tone(44_100, 2), 44_100)
    for stream in streams_in(tmp_path).values():
        track = prepared_track(stream)
        middle = track.entry.rows(64)[25]
        assert (track.length, track.covered) == (50, [(0, 2)])
        # 1000 Hz is 1000 mel, of 2840 at 8 kHz; and the power of the tone under a Hann window.
        assert middle.argmax() == round(1000 / 2840 * 65) - 1
        assert np.exp(middle).sum() == pytest.approx(0.3**2 * 512**2 * 3 / 32, rel=0.02)


def test_a_rotated_video_comes_out_upright(tmp_path):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:, :32] = 255  # stored with its left half white
    with av.open(str(tmp_path / "phone.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", 10, width=64, height=32)
        stream.set_display_rotation(-90)  # players turn it clockwise
        container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")) + stream.encode())
    [(_, frame)] = streams_in(tmp_path)["phone"].load().pictures(0)
    grey = frame.square(16, colour=False)
    assert grey[:7].min() > 200
    assert grey[9:].max() < 50


@pytest.mark.parametrize("name", ["end.mp4", "fast.mp4", "v.mkv", "a.wav", "a.flac", "noise.mp4"])
def test_a_truncated_or_undecodable_file_is_named_with_its_remedy(tmp_path, name):
    path = tmp_path / name
    if name == "a.wav":
        wavfile.write(path, 8000, np.float32(tone(8000, 1, 4)))
    elif name == "a.flac":
        write_flac(path, tone(8000, 2, 20), 8000)
    elif name == "noise.mp4":
        write(path, np.random.default_rng(0).bytes(5000))
    else:
        options = {"movflags": "faststart"} if name == "fast.mp4" else {}
        write_video(path, np.arange(600) / 10, np.arange(600) * 7 % 255, **options)
    write(path, path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(HarlabError, match=f"{name} is cut short or cannot be decoded.*ffmpeg"):
        prepared_track(*streams_in(tmp_path).values())


def test_a_playlist_named_like_a_video_opens_no_other_file(tmp_path):
    write_video(tmp_path / "real.mp4", np.arange(10) / 10, [0] * 10)
    write(tmp_path / "list.mp4", "ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(HarlabError, match=r"list\.mp4"):
        track_of(streams_in(tmp_path)["list"], Preparation(medium="video", rate=3, motion=True))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bbb_2ch_44kHz.wav", {"audio": (0, 1)}),
        ("sample_wav_format_extensible.wav", {"audio": (0, 0.512)}),
        ("bt601.mov", {"video": (0, 1.02), "audio": (0.044, 1.063)}),
        (
            "internal_emulator_transformer_output_270_rotated.mp4",
            {"video": (0, 4.97), "audio": (0, 4.97)},
        ),
        ("sample_edit_list.mp4", {"video": (0, 2.55), "audio": (0, 2.55)}),
        ("sample_shorter_audio.mp4", {"video": (0, 1.2), "audio": (0, 0.766)}),
    ],
)
@pytest.mark.slow
def test_awkward_real_files_cover_what_their_headers_declare(real_data, harlab_cli, name, expected):
    path = real_data / "formats" / "media" / name
    tracks = {track.kind: track for track in map(prepared_track, streams_in(path).values())}
    assert tracks.keys() == expected.keys()
    for kind, track in tracks.items():
        assert track.covered[0] == pytest.approx(expected[kind], abs=0.03)
        rows = track.entry.rows(len(track.channels))
        assert len(rows) == track.length
        assert np.isfinite(rows).all()
    listed = json.loads(harlab_cli("inspect", path, "--json")[1])["streams"]
    assert {stream["kind"] for stream in listed} == expected.keys()


@given(
    st.lists(st.integers(0, 3000), min_size=1, unique=True).map(sorted),
    st.lists(st.integers(-100, 3100), min_size=1),
)
def test_the_player_gives_the_last_frame_that_has_begun(frames, asked):
    """Times are in hundredths of a second, and every fifth frame is a key frame."""
    starts = []

    def pictures(start):
        starts.append(start)
        first = max((n for n in range(0, len(frames), 5) if frames[n] / 100 <= start), default=0)
        return ((frame / 100, frame) for frame in frames[first:])

    player = media.Player(pictures, "a.mp4")
    for time in asked:
        shown = max((frame for frame in frames if frame <= time), default=frames[0])
        assert player.picture_at(time / 100) == shown
    starts.clear()
    for second in range(-2, 33):
        player.picture_at(second)
    assert starts == [-2]
