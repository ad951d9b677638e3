import io

import numpy as np
import pandas as pd
import pytest
import yaml
from samples import write, write_video
from scipy.io import wavfile

from harlab import open_dataset
from harlab.apps.sync.matching import match
from harlab.dsp.motion_energy import motion_energy
from harlab.recording import Signal

EPOCH = 1_700_000_000


def bumps(times, events, width=0.04):
    return sum(np.exp(-(((times - at) / width) ** 2)) for at in events)


def imu(times, events, seed, size=20):
    values = np.random.default_rng(seed).normal(0, 0.3, (len(times), 3)) + (0, 0, 9.8)
    values[:, 2] += size * bumps(times, events)
    return dict(zip(("acc_x", "acc_y", "acc_z"), values.T, strict=True))


def energy(times, table):
    return motion_energy(
        "imu", Signal(times, np.column_stack([*table.values()]), tuple(table), (None,) * 3)
    )


JUMPS = 5 + 0.55 * np.arange(10)


@pytest.mark.parametrize(("events", "ppm"), [([*JUMPS, *JUMPS + 580], 300), (JUMPS, 0)])
def test_jumps_give_the_offset_and_at_both_ends_the_drift(events, ppm):
    true = np.arange(30_000) / 50
    shown = true * (1 + ppm * 1e-6) + 41.3
    correction = match(energy(true, imu(true, events, 0)), energy(shown, imu(true, events, 1)), 60)
    assert np.abs(correction(shown) - true).max() < 0.03
    assert bool(correction.drift) == bool(ppm)


@pytest.mark.parametrize("kind", ["noise", "other events", "one beat", "flat"])
def test_unrelated_signals_get_no_number(kind):
    times, tables = np.arange(6000) / 50, []
    for seed in (0, 1):
        events = {
            "other events": np.random.default_rng(seed).uniform(0, 120, 30),
            "one beat": np.arange(0, 120, 0.6),
        }
        tables.append(
            {
                n: axis * (kind != "flat")
                for n, axis in imu(times, events.get(kind, []), seed).items()
            }
        )
    assert match(*(energy(times, table) for table in tables), 60) is None


def test_the_printed_lines_bring_imus_sound_and_video_onto_one_clock(harlab_cli, tmp_path):
    claps, folder, times = (
        np.array([6, 7.3, 9.9, 10.6, 21]),
        tmp_path / "data/p/r",
        np.arange(1500) / 50,
    )
    write(folder / "waist.csv", {"time": EPOCH + times, **imu(times, claps, 0)})
    write(folder / "wrist.csv", {"time": EPOCH + times - 3, **imu(times, claps, 1)})  # it sets zero
    write(folder / "other.csv", {"time": EPOCH + times, **imu(times, [], 2)})
    noise = np.random.default_rng(0).normal(0, 0.01, 200_000)
    wavfile.write(
        folder / "room.wav",
        8000,
        np.float32(noise * (1 + 30 * bumps(np.arange(200_000) / 8000 + 2.5, claps))),
    )
    frames = np.arange(600) / 25
    write_video(folder / "chest.mp4", frames, 200 * (np.searchsorted(claps, frames + 4) % 2))
    status, out, _ = harlab_cli(
        "sync", folder, "--reference", "waist", "--out", tmp_path / "page.html"
    )
    assert (status, "other: no reliable match" in out) == (0, True)
    write(tmp_path / "data/dataset.yaml", out)
    streams = open_dataset(tmp_path / "data").recordings[0].streams
    starts = [streams[n].load().times[0] for n in ("waist", "wrist")] + [
        streams[n].load().start for n in ("room", "chest")
    ]
    assert starts == pytest.approx([0, 0, 2.5, 4], abs=0.045)
    again = harlab_cli("sync", folder, "--out", tmp_path / "page.html")[1]
    assert (yaml.safe_load(again), again.count("in step")) == (None, 3)


@pytest.mark.slow
def test_two_real_devices_are_matched(harlab_cli, real_data, tmp_path):
    out = harlab_cli(
        "sync", real_data / "formats/opensignals/two-devices", "--out", tmp_path / "a.html"
    )[1]
    [clocks] = yaml.safe_load(out)["recordings"].values()
    assert clocks["clocks"]["sync_acc_2"]["offset"] == pytest.approx(
        21.9 - 4.3, abs=0.1
    )  # when each starts to shake


@pytest.mark.parametrize(
    ("method", "expected"), [("onsets", [[20, 50], [60, 100]]), ("jumps", [[20, 50], [60, 105]])]
)
def test_tasks_are_cut_and_can_be_trained_on(harlab_cli, tmp_path, method, expected):
    times = np.arange(5250) / 50
    table = imu(times, [*JUMPS, *[55] * (method == "jumps")], 0, 25)
    table = {
        name: axis.mean() + (axis - axis.mean()) * np.where(np.abs(axis - axis.mean()) > 2, 1, 0.05)
        for name, axis in table.items()
    }
    table["acc_z"] += (
        2 * np.sin(12 * times) * (((times > 20) & (times < 50)) | ((times > 60) & (times < 100)))
    )
    write(tmp_path / "data/p/r/chest.csv", {"time": times, **table})
    write(tmp_path / "data/q/r/room.csv", {"time": times, "temperature": times})
    out = harlab_cli("segment", tmp_path / "data", "--method", method, "--out", tmp_path / "tasks")[
        1
    ]
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out))[["start", "end"]], expected, atol=0.7)
    recording, _ = open_dataset(tmp_path / "data", tmp_path / "tasks/dataset.yaml").recordings
    assert [span.values["label"] for span in recording.spans()] == ["task 1", "task 2"]
