import sys

import numpy as np
import pytest
import torch
from samples import write, write_ramps, write_video
from scipy.io import wavfile

from harlab import HarlabError, WindowDataModule
from harlab.data import corpus, features, track_rows, tracks
from harlab.data.streams import AudioSettings, VideoSettings, preparation_for
from harlab.datasets import open_dataset
from harlab.dsp import flow
from harlab.io import media
from harlab.nn.backbones import backbone


def prepared(medium, name):
    return preparation_for(
        medium, 48, 1, VideoSettings(backbone=name), AudioSettings(backbone=name)
    )


def rows_of(path, name):
    [stream] = open_dataset(path).recordings[0].streams.values()
    track = tracks.track_of(stream, prepared(stream.medium, str(name)))
    return np.array(track.entry.rows(len(track.channels)))


@pytest.mark.slow
def test_a_flash_a_click_and_a_spike_land_in_one_window(tmp_path, vit):
    """The camera starts late and varies its rate, and its clock is wrong too."""
    offset = 4
    instants, folder = np.array([7.5, 133.5]), tmp_path / "p1" / "r0"

    def near(times, width):
        return np.abs(times[:, None] - instants).min(1) < width

    def clicks(start, rate):
        return near(start + np.arange(int((140 - start) * rate)) / rate, 0.01) * 0.9

    write_ramps(tmp_path, people=2, seconds=10)
    frames = 5.3 + np.cumsum(np.random.default_rng(0).choice([0.04, 0.1, 0.2], 1300))
    frames = frames[frames < 140]
    sound = (
        6.1 - offset,
        clicks(6.1, 22_050) * np.resize([1, 1, -1, -1], len(clicks(6.1, 22_050))),
    )
    write_video(folder / "chest.mp4", frames - offset, 250 * near(frames + 0.1, 0.2), sound)
    wavfile.write(folder / "room.wav", 8000, np.float32(clicks(0, 8000)))
    times = np.arange(0.7, 140, 1 / 104)
    write(folder / "clock.csv", {"time": times, "now": near(times, 0.03) * 1.0, "who": 0})
    write(
        tmp_path / "dataset.yaml",
        f"recordings: {{p1/r0: {{clocks: {{chest: {{offset: {offset}}}}}}}}}",
    )
    write(folder / "labels.csv", "start,end,label\n0,70,a\n70,140,b\n")

    video = {"backbone": str(vit), "motion": False}
    data = WindowDataModule(
        tmp_path,
        val=["p2"],
        video=video,
        augment=None,
        run=1,
        epoch="pass",
        balance=0,
        batch_size=140,
    )
    [batch] = data.train_dataloader()
    assert sorted(batch.inputs) == ["chest", "chest.audio", "clock", "room"]
    for name, x in batch.inputs.items():
        x, windows = x[batch.present[name]], batch.ids[batch.present[name]][:, 1]
        surprise = (x - x.flatten(0, 1).median(0).values).abs().sum(-1).amax(-1)
        assert sorted(windows[surprise.topk(2).indices].tolist()) == [7, 133], name


def test_motion_features_tell_where_and_which_way():
    frames = np.zeros((2, flow.SIDE, flow.SIDE), np.uint8)
    frames[0, 4:8, 21:23] = frames[1, 4:8, 22:24] = 200
    right, left, *_ = flow.displacement(frames).reshape(4, flow.CELLS, flow.CELLS)
    assert np.unravel_index(right.argmax(), right.shape) == (1, 5)
    assert right.sum() > 5 * left.sum()


def test_an_interrupted_video_goes_on_where_it_stopped_and_is_then_never_decoded(
    tmp_path, vit, monkeypatch
):
    monkeypatch.setattr(track_rows, "CHUNK_SECONDS", 8)
    for name in ("a.mp4", "b.mp4"):
        write_video(tmp_path / name, np.arange(300) / 10, np.arange(300) * 7 % 255)
    whole, decode, starts = rows_of(tmp_path / "a.mp4", vit), media.pictures, []

    def watched(path, start):
        starts.append(start)
        for time, picture in decode(path, start):
            if time > 23 and len(starts) == 1:
                raise KeyboardInterrupt
            yield time, picture

    monkeypatch.setattr(media, "pictures", watched)
    with pytest.raises(KeyboardInterrupt):
        rows_of(tmp_path / "b.mp4", vit)
    for _ in range(2):
        np.testing.assert_allclose(rows_of(tmp_path / "b.mp4", vit), whole, atol=0.05)
    assert starts == [0, 16]


def test_encodec_hears_24_khz_and_gives_its_continuous_output(tmp_path, encodec_folder):
    def chirp(rate):
        return np.float32(0.5 * np.sin(2 * np.pi * 300 * (np.arange(2 * rate) / rate) ** 2))

    wavfile.write(tmp_path / "room.wav", 16_000, chirp(16_000))
    model = sys.modules["encodec"].EncodecModel.encodec_model_24khz(pretrained=False)
    model.load_state_dict(torch.load(*encodec_folder.iterdir()))
    with torch.no_grad():
        expected = model.encoder(torch.from_numpy(chirp(24_000))[None, None])[0].T.reshape(
            50, 3, 128
        )
    expected = expected.mean(1).numpy()[20:48]
    rows = rows_of(tmp_path / "room.wav", encodec_folder)[20:48]
    assert np.abs(rows - expected).mean() < 0.1 * expected.std(0).mean()


def test_sound_features_do_not_depend_on_the_size_of_blocks(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).normal(0, 0.1, 40_000).astype(np.float32)
    for name in ("a.wav", "b.wav"):
        wavfile.write(tmp_path / name, 16_000, noise)
    whole = rows_of(tmp_path / "a.wav", "log-mel")
    monkeypatch.setattr(features, "AUDIO_STEPS_AT_ONCE", 7)
    np.testing.assert_allclose(rows_of(tmp_path / "b.wav", "log-mel"), whole, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("video", "no_such_model"),
        ("video", "missing.safetensors"),
        ("audio", "no/folder"),
        ("audio", "encodec"),
    ],
)
def test_weights_that_cannot_be_had_are_never_replaced_by_random_ones(
    monkeypatch, encodec_folder, kind, name
):
    def offline(*_, **__):
        raise OSError("no route to host")

    monkeypatch.setattr(torch.hub, "load_state_dict_from_url", offline)
    monkeypatch.delenv("HARLAB_WEIGHTS")  # other tests put weights there
    with pytest.raises(
        HarlabError, match=f"weights of {name} cannot be had.*--data.{kind}.backbone"
    ):
        backbone(kind, name)


def test_any_other_sensor_needs_no_new_code(tmp_path):
    write_ramps(tmp_path, people=2, seconds=20)
    for person in ("p1", "p2"):
        folder = tmp_path / person / "r0"
        write(
            folder / "barometer.csv",
            {"time": np.arange(0, 20, 2), "pressure (hPa)": 1000 + np.arange(10)},
        )
        write(
            folder / "thermal.csv",
            {"time": np.arange(80) / 4, **{f"px{i}": 20 + i for i in range(64)}},
        )
        write(folder / "scanner.csv", "time,item\n2.5,A-1\n11.2,B-7\n11.2,B-8\n17.5,A-1\n")
    [batch] = WindowDataModule(tmp_path, val=["p2"]).val_dataloader()
    assert batch.inputs["barometer"][0, 5, 0, 0] == pytest.approx(1002.5)
    assert batch.inputs["thermal"].shape[-1] == 64
    scans = batch.inputs["scanner"][0].amax((1, 2)) * batch.present["scanner"][0]
    assert {window: count for window, count in enumerate(scans.tolist()) if count} == {
        2: 1,
        11: 2,
        17: 1,
    }


def test_a_stream_whose_presence_gives_the_class_away_is_no_default(tmp_path):
    write_ramps(tmp_path, people=3, seconds=5, recordings=4)
    for path in [*tmp_path.glob("*/r0/clock.csv"), *tmp_path.glob("*/r2/clock.csv")]:
        write(path.with_name("extra.csv"), path.read_text())
    for path in tmp_path.glob("p1/*/clock.csv"):
        write(path.with_name("rare.csv"), path.read_text())
    data = WindowDataModule(tmp_path, val=["p3"])
    data.setup()
    assert data.spec.streams == ["clock", "rare"]


@pytest.mark.slow
def test_clips_read_side_by_side_keep_their_own_features(tmp_path, vit, monkeypatch):
    for number in range(6):
        write_video(tmp_path / f"data/p/r{number}/cam.mp4", np.arange(20) / 10, [40 * number] * 20)
    recordings, name = open_dataset(tmp_path / "data").recordings, str(vit)
    together = corpus.read_tracks(recordings, {"cam": prepared("video", name)})
    rows = [np.array(by_stream["cam"].rows(0, 99)) for by_stream in together]
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    for number, actual in enumerate(rows):
        np.testing.assert_allclose(actual, rows_of(tmp_path / f"data/p/r{number}", name), atol=0.02)
    assert np.abs(rows[1] - rows[4]).max() > 0.1
