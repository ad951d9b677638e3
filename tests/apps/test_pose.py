"""`VIDEO.pose` in the commands. Closed-form sightings stand in for the network."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from browser import chromium, window
from review_client import Client, StandInAdvisor
from samples import recording_of, write, write_video, write_waves
from sightings import BLUE, LEGS, body, people_of, seen, show

import harlab
from harlab.apps.review.run import reviewing
from harlab.datasets.computed import settings_of
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.skeleton import Skeleton

TIMES = np.arange(60) / 10
REACH = np.array([body(110 * (2 <= time < 4), 30 * (2 <= time < 4)) for time in TIMES])
REACH += np.random.default_rng(0).normal(0, 0.003, REACH.shape)  # or it would count as frozen


def film(path, times=TIMES):
    return write_video(path, times, (4 * np.arange(len(times))) % 256)


@pytest.fixture
def two_people(monkeypatch):
    second = seen(TIMES[20:], body(50), x=650, size=120, track=1, colour=BLUE, rate=10)
    return show(monkeypatch, people_of(seen(TIMES, REACH, rate=10), second))


def test_the_stream_has_its_videos_clock_and_the_named_person(two_people, tmp_path):
    film(tmp_path / "p1/r1/chest.mp4")
    clock = "recordings: {p1/r1: {clocks: {chest: {offset: 7, drift_ppm: 1000}}}}"
    recording = recording_of(tmp_path, {}, f"streams: {{chest.pose: {{person: 2}}}}\n{clock}")
    assert list(recording.streams) == ["chest"] and not two_people
    stream = recording.streams["chest.pose"]
    np.testing.assert_allclose(stream.load().times, 7 + 1.001 * TIMES[20:])
    assert stream.key != recording_of(tmp_path, {}, clock).streams["chest.pose"].key


def test_the_table_reads_back_as_each_persons_skeleton(two_people, harlab_cli, tmp_path):
    video, table = film(tmp_path / "phone.mp4"), tmp_path / "p1/r1/poses.csv"
    status, output, _ = harlab_cli("pose", video, "--out", table)
    assert status == 0 and "right" in output and table.with_suffix(".people.jpg").is_file()
    assert pd.read_csv(table).person.value_counts().to_dict() == {1: 60, 2: 40}
    for description, degrees in ((None, 0), ("streams: {poses: {person: 2}}", 50)):
        signal = recording_of(tmp_path, {}, description).streams["poses"].load()
        angle = joint_angles(Skeleton.of(signal))["left_shoulder_abduction"]
        assert signal.kind == "skeleton" and angle[-1] == pytest.approx(degrees, abs=1)
    with pytest.raises(harlab.HarlabError, match="no person 3, only 1, 2"):
        recording_of(tmp_path, {}, "streams: {poses: {person: 3}}").streams["poses"].load()
    (tmp_path / "dataset.yaml").unlink()
    harlab.write_pose(video, table, person=2)
    assert "person" not in pd.read_csv(table)
    suit = write(tmp_path / "suit.csv", "time,pelvis_x\n0,1\n")
    assert "is not a table of poses" in harlab_cli("pose", video, "--out", suit)[2]


def test_each_recording_has_its_own_person_and_tilt(two_people, tmp_path):
    for name in ("r1", "r2"):
        harlab.write_pose(
            film(tmp_path / "p1" / name / "chest.mp4"), tmp_path / "p1" / name / "t.csv"
        )
    own = "{streams: {chest: {person: 2}, t: {person: 2}}}"
    text = (
        f"streams: {{chest: {{person: 1}}, chest.pose: {{tilt: 20}}}}\nrecordings: {{p1/r2: {own}}}"
    )
    write(tmp_path / "dataset.yaml", text)
    dataset = harlab.open_dataset(tmp_path)
    for stream in ("chest.pose", "t"):
        assert [len(r.streams[stream].load().times) for r in dataset.recordings] == [60, 40]
    hands = settings_of(dataset, "chest", ".objects", dataset.recordings[1])
    assert (hands.person, hands.tilt) == (2, 20)
    write(tmp_path / "dataset.yaml", "recordings: {p1/r2: {streams: {chets.pose: {person: 2}}}}")
    with pytest.raises(harlab.HarlabError, match="chets"):
        harlab.open_dataset(tmp_path)


def test_skill_follows_each_recordings_own_person(two_people, tmp_path):
    film(tmp_path / "data/p1/r/chest.mp4")
    write(tmp_path / "data/dataset.yaml", "recordings: {p1/r: {streams: {chest: {person: 2}}}}")
    notes = " ".join(harlab.assess_skill(tmp_path / "data", out=tmp_path / "run").metrics["notes"])
    assert "person 2 is followed" in notes and "{p1/r: {streams: {chest: {person: 1}}}}" in notes


def test_a_new_table_leaves_no_picture_of_other_people(two_people, monkeypatch, tmp_path):
    picture = harlab.write_pose(film(tmp_path / "a.mp4"), tmp_path / "poses.csv").portraits
    show(monkeypatch, people_of(seen(TIMES, rate=10)))
    harlab.write_pose(film(tmp_path / "b.mp4"), tmp_path / "poses.csv")
    assert picture and not picture.exists()


def test_skill_screens_a_worker_whose_legs_are_never_seen(monkeypatch, tmp_path):
    show(monkeypatch, people_of(seen(TIMES, REACH, hidden=LEGS, rate=10)))
    run = harlab.assess_skill(film(tmp_path / "anna.mp4"), out=tmp_path / "run")
    assert 2 <= run.metrics["workers"]["anna"]["worst_moments"][0]["at"] < 4
    assert any("No standing legs" in note for note in run.metrics["notes"])


def test_videos_with_and_without_legs_are_clustered_together(monkeypatch, tmp_path):
    times, random = np.arange(400) / 10, np.random.default_rng(0)
    bodies = np.array([body(100 * (time // 10 % 2)) for time in times])

    def people_in(paths):
        hidden = LEGS[2:] if paths[0].parent.name == "bench" else ()
        noise = random.normal(0, 0.005, bodies.shape)
        return people_of(seen(times, bodies + noise, hidden=hidden, rate=10))

    show(monkeypatch, None)
    monkeypatch.setattr("harlab.vision.people.people_in", people_in)
    for name in ("a", "b", "bench"):
        film(tmp_path / "data/p1" / name / "rgb.mp4", times)
    harlab.cluster(tmp_path / "data", streams=["rgb.pose"], clusters=2, out=tmp_path / "run")
    rows = pd.read_csv(tmp_path / "run/timeline.csv")
    labels = [list(part.label) for _, part in rows.groupby("recording")]
    assert len(labels[0]) == 4 and labels == [labels[0]] * 3


def test_a_long_skeleton_is_never_whole_in_memory(monkeypatch, tmp_path):
    monkeypatch.setattr("harlab.vision.people.ROWS_AT_ONCE", 512)
    peaks = []
    for frames in (2000, 12_000):
        show(monkeypatch, people_of(seen(np.arange(frames) / 30)))
        video = film(tmp_path / str(frames) / "phone.mp4")
        stream = harlab.open_dataset(video).recordings[0].streams["phone.pose"]
        tracemalloc.start()
        signal = stream.load()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(signal.times) == 12_000 and peaks[1] - peaks[0] < signal.values.nbytes / 4


def test_review_shows_the_figure_only_where_it_is_named(two_people, tmp_path):
    film(tmp_path / "data/p1/r1/chest.mp4")
    harlab.inspect(tmp_path / "data")
    for streams, kinds in (([], ["video"]), (["chest.pose"], ["skeleton", "video"])):
        options = {"streams": streams, "advisor": StandInAdvisor}
        with reviewing(tmp_path / "data", tmp_path / "labels", **options) as address:
            shown = Client(address).json("recordings/0")["streams"]
        assert [stream["kind"] for stream in shown] == kinds
        assert bool(two_people) == bool(streams)


def test_a_video_without_people_fails_alone_and_is_a_note_beside_sensors(monkeypatch, tmp_path):
    show(monkeypatch, people_of(seen(TIMES[:0])))
    video = film(write_waves(tmp_path / "data") / "p1/r/chest.mp4")
    run = harlab.assess_skill(tmp_path / "data", out=tmp_path / "run")
    assert any("Nobody was found" in note for note in run.metrics["notes"]) and len(run.scores)
    with pytest.raises(harlab.HarlabError, match=r"Nobody was found in .*Film from"):
        harlab.assess_skill(film(tmp_path / "a/b" / video.name), out=tmp_path / "other")


@pytest.mark.slow
def test_skill_replays_a_bare_video_beside_its_figure(two_people, tmp_path):
    stale = write(tmp_path / "run/replay/2.mp4", "")
    write(tmp_path / "run/metrics.json", '{"task": "skill", "notes": []}')
    run = harlab.assess_skill(film(tmp_path / "phone.mp4"), out=tmp_path / "run", overwrite=True)
    [worker] = run.metrics["workers"].values()
    assert 2 <= worker["worst_moments"][0]["at"] < 4 and not stale.exists()
    [angles] = worker["angles"].values()
    assert angles["left_shoulder_abduction"]["high"] == pytest.approx(110, abs=10)
    with chromium() as browser, window(browser) as (context, _):
        tab = context.new_page()
        tab.goto((run.folder / "report.html").as_uri())
        tab.locator("#scrubber").fill("5")
        tab.wait_for_function("() => video.readyState >= 2 && video.currentTime == 5")
        assert tab.locator("#followed").is_visible()
        tab.evaluate("() => video.addEventListener('play', () => (window.hasPlayed = true))")
        tab.locator("#moments a").first.click()
        tab.wait_for_function("() => window.hasPlayed && play.textContent == 'Play'")
        tab.wait_for_function(
            "() => video.paused && video.currentTime >= 2 && video.currentTime < 4"
        )


@pytest.mark.slow
def test_a_model_of_poses_predicts_from_a_raw_video(monkeypatch, tmp_path):
    times = np.arange(300) / 10
    show(monkeypatch, None)

    def people_in(paths):
        random = np.random.default_rng(list(paths[0].parts[-3].encode()))
        bodies = np.array([body(100 * (time // 5 % 2)) for time in times])
        return people_of(seen(times, bodies + random.normal(0, 0.01, bodies.shape), rate=10))

    monkeypatch.setattr("harlab.vision.people.people_in", people_in)
    starts = np.arange(0, 30, 5)
    for subject in ("p1", "p2", "p3"):
        folder = film(tmp_path / "data" / subject / "r/rgb.mp4", times).parent
        write(folder / "labels.csv", {"start": starts, "end": starts + 5, "label": [*"ab"] * 3})
    settings = {"data.streams": ["rgb.pose"], "trainer.max_epochs": 4, "data.epoch": 8}
    harlab.fit(tmp_path / "data", "default", settings, out=tmp_path / "run")
    timeline = harlab.load(tmp_path / "run").predict(film(tmp_path / "new/r/rgb.mp4", times))
    assert list(timeline.label) == [*"ab"] * 3
