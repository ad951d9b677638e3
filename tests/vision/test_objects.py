import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import write
from tiny_vision import see_colours, write_owl, write_scene

import harlab
from harlab.data.spec import Preparation
from harlab.data.survey import survey_of
from harlab.data.tracks import track_of
from harlab.errors import HarlabError
from harlab.nn.backbones.detection import Detector
from harlab.vision import objects, people


@pytest.fixture(scope="module")
def owl(tmp_path_factory):
    return write_owl(tmp_path_factory.mktemp("owl"))


@pytest.fixture
def shown(monkeypatch, tmp_path):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    return see_colours(monkeypatch)


def reaching(second):
    """A box lies there for 4 s, and a hand is on its way to it for the first 3."""
    box = [("red box", 112, 52)] * (second < 4)
    return box + [("hand", min(112, round(16 + 48 * second)), 52)] * (second < 3)


@pytest.fixture
def stream_of(owl, tmp_path, shown):
    def load(names="red box", more="hands: detector", rest=""):
        write(
            tmp_path / "site/dataset.yaml",
            f"objects: {{names: [{names}], detector: {owl}, {more}}}\n{rest}",
        )
        signal = (
            harlab.open_dataset(tmp_path / "site").recordings[0].streams["chest.objects"].load()
        )
        return pd.DataFrame(signal.values, signal.times, signal.channels)

    load.video = write_scene(tmp_path / "site/p1/day/chest.mp4", 8, reaching)
    return load


def test_the_stream_has_presence_place_and_distance_on_the_recordings_clock(stream_of):
    table = stream_of(
        "red box, Hex key", rest="recordings: {p1/day: {clocks: {chest: {offset: 10}}}}"
    )
    assert table.index.tolist() == pytest.approx(np.arange(10, 18, 0.5))
    assert table.red_box_present.tolist() == [1] * 8 + [0] * 8
    assert table.loc[10, ["red_box_x", "red_box_y"]].tolist() == pytest.approx(
        [0.75, 0.5], abs=0.01
    )
    gaps = np.array([88, 64, 40, 16, 0, 0]) / 200  # the picture's diagonal is 200 pixels
    assert table.red_box_hand_distance.tolist() == pytest.approx([*gaps, *[1] * 10], abs=0.01)
    assert table.hands_seen.tolist() == [1] * 6 + [0] * 10
    assert not table.hex_key_present.any()


def test_of_two_like_objects_the_stream_has_the_one_at_hand(stream_of):
    boxes = [("red box", 8, 8), ("red box", 112, 8)]
    write_scene(stream_of.video, 2, lambda t: [*boxes, ("hand", 112 if t < 1 else 8, 40)])
    assert stream_of().red_box_x.tolist() == pytest.approx([0.75, 0.75, 0.1, 0.1], abs=0.01)


def test_a_new_name_or_threshold_searches_no_frame_again(stream_of, shown):
    stream_of("green cup")
    assert len(shown) == 16
    assert stream_of("green cup, red box", "hands: detector, threshold: 0.3").red_box_present.any()
    assert len(shown) == 16


def test_an_interrupted_search_goes_on(stream_of, shown, monkeypatch):
    write_scene(stream_of.video, 24, lambda t: [("red box", 8, 8)])
    working = Detector.proposals

    def failing(self, image):
        if len(shown) == 45:
            raise KeyboardInterrupt
        return working(self, image)

    monkeypatch.setattr(Detector, "proposals", failing)
    with pytest.raises(KeyboardInterrupt):
        stream_of()
    monkeypatch.setattr(Detector, "proposals", working)
    assert stream_of().red_box_present.tolist() == [1] * 48
    assert len(shown) == 45 + 8


def test_the_followed_persons_hands_come_before_a_small_detected_one(stream_of, monkeypatch):
    palms = np.array([[[np.nan, np.nan], [0.75, 0.5]], np.full((2, 2), np.nan)])
    followed = SimpleNamespace(hands=lambda person: (np.array([0, 0.5]), palms))
    monkeypatch.setattr(people, "version", lambda: 1)
    monkeypatch.setattr(people, "people_in", lambda paths: followed)
    distances = stream_of(more="hands: pose").red_box_hand_distance
    assert distances.tolist()[:3] == pytest.approx([0, 1, 0.2], abs=0.01)


def test_a_worn_camera_that_sees_no_person_still_has_hands(stream_of, pose_weights):
    assert stream_of(more="hands: pose").hands_seen.sum() == 6


def test_without_pose_the_detector_finds_the_hands_unless_pose_is_asked_for(
    stream_of, monkeypatch, caplog
):
    def missing():
        raise HarlabError("pip install ai-edge-litert")

    monkeypatch.setattr(people, "network", missing)
    monkeypatch.setattr(people, "version", missing)
    monkeypatch.setattr(objects, "_default_hands", objects._default_hands.__wrapped__)
    monkeypatch.setattr(objects.log, "handlers", [caplog.handler])
    assert stream_of(more="").hands_seen.sum() == 6
    assert "pip install" in caplog.text
    with pytest.raises(HarlabError, match="pip install"):
        stream_of(more="hands: pose")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("box", "should be a list"),
        ("[]", "at least 1"),
        ("[hex key, Hex_key]", "each object once"),
        ("{names: [box], rate: 500}", "objects.rate"),
        (str(list(range(51))), "at most 50"),
    ],
)
def test_a_wrong_list_is_refused(stream_of, tmp_path, text, problem):
    write(tmp_path / "site/dataset.yaml", f"objects: {text}")
    with pytest.raises(HarlabError, match=problem):
        harlab.open_dataset(tmp_path / "site")


def test_nothing_is_searched_unless_named_and_names_are_needed(
    stream_of, shown, harlab_cli, tmp_path
):
    write(stream_of.video.with_name("labels.csv"), "start,end,label\n0,4,a\n4,8,b\n")
    status, _, message = harlab_cli("fit", tmp_path / "site", "--streams", "chest.objects")
    assert status and "`objects: [screwdriver, box]`" in message
    write(tmp_path / "site/dataset.yaml", "objects: {names: [box], detector: /no/such/folder}")
    assert harlab_cli("inspect", tmp_path / "site")[0] == 0
    assert not shown


def test_the_stream_ends_with_its_video(stream_of):
    stream_of(more="hands: detector, rate: 0.3")
    stream = harlab.open_dataset(stream_of.video).recordings[0].streams["chest.objects"]
    assert track_of(stream, Preparation(rate=10)).covered == [(0, 8)]


def test_a_copied_video_is_known_by_its_objects_stream(stream_of):
    streams = harlab.open_dataset(stream_of.video).recordings[0].streams
    assert survey_of(streams["chest.objects"]).digest == survey_of(streams["chest"]).digest


def working(person, first):
    """A hand is at the box and at the cup in turn, for 5 s each."""

    def squares(second):
        box, cup = ("red box", 10 + 4 * person, 30), ("green cup", 120, 60 + 4 * person)
        return [box, cup, ("hand", *[box, cup][int(second // 5 + first) % 2][1:])]

    return squares


def test_cluster_and_review_read_objects(owl, shown, harlab_cli, tmp_path):
    site, named = tmp_path / "site", ("--streams", "chest.objects")
    for day in range(3):
        write_scene(site / f"p1/day{day}/chest.mp4", 20, working(0, day))
    status, _, message = harlab_cli("cluster", site, *named)
    assert status and "`objects: [screwdriver, box]`" in message
    search = f"{{names: [red box, green cup], detector: {owl}, hands: detector}}"
    write(site / "dataset.yaml", f"objects: {search}")
    assert harlab_cli("cluster", site, *named, "--clusters", 2, "--out", tmp_path / "run")[0] == 0
    rows = pd.read_csv(tmp_path / "run/timeline.csv").query("recording == 'day0'")
    np.testing.assert_allclose(rows.start, [0, 5, 10, 15], atol=1)
    status, moments, _ = harlab_cli("review", site, *named, "--list", 10)
    assert status == 0 and "p1,day" in moments


def test_a_model_learns_from_objects_and_keeps_its_search(owl, shown, harlab_cli, tmp_path):
    site, run, detector = tmp_path / "site", tmp_path / "run", tmp_path / "detector"
    shutil.copytree(owl, detector)
    write(
        site / "dataset.yaml",
        f"objects: {{names: [red box, green cup], detector: {detector}, hands: detector}}",
    )
    for person in range(4):
        write_scene(site / f"p{person}/day/chest.mp4", 30, working(person, person))
        labels = [["pack", "drink"][(n + person) % 2] for n in range(6)]
        spans = {"start": range(0, 30, 5), "end": range(5, 35, 5), "label": labels}
        write(site / f"p{person}/day/labels.csv", spans)
    brief = "--streams chest.objects --test p3 --trainer.max_epochs 4"
    brief += " --data.epoch 8 --data.batch_size 8"
    status, _, messages = harlab_cli("fit", site, "--out", run, *brief.split())
    assert status == 0, messages

    new = write_scene(tmp_path / "new/chest.mp4", 20, working(5, 1))
    timeline = harlab.load(run).predict(new)
    at = [timeline.label[timeline.start <= second].iloc[-1] for second in (2, 7, 12, 17)]
    assert at == ["drink", "pack", "drink", "pack"]
    write(tmp_path / "other.yaml", "objects: {names: [hand], detector: /gone, hands: detector}")
    assert harlab.load(run).predict(new, dataset=tmp_path / "other.yaml").equals(timeline)

    assert harlab_cli("export", run, "--bundle", "--out", tmp_path / "bundle")[0] == 0
    write_owl(detector, seed=1)
    later = write_scene(tmp_path / "later/chest.mp4", 20, working(5, 1))
    with pytest.raises(HarlabError, match="not those that the model was trained with"):
        harlab.load(run).predict(later)
    assert list(harlab.load(tmp_path / "bundle").predict(later).label) == list(timeline.label)
    (site / "dataset.yaml").unlink()
    status, _, messages = harlab_cli(
        "evaluate", tmp_path / "bundle", site / "p3", "--out", tmp_path / "scores"
    )
    assert status == 0, messages
