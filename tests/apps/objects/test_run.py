import json

import numpy as np
import pandas as pd
import pytest
from browser import shown as shown_page
from hypothesis import given
from hypothesis.extra import numpy as arrays
from samples import write
from tiny_vision import see_colours, write_owl, write_sam, write_scene

from harlab.apps.objects import masks
from harlab.apps.objects.run import SEGMENTER
from harlab.nn.backbones.detection import Detector, Segmenter
from harlab.object_search import ObjectSearch

MARKUP = "=<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def owl(tmp_path_factory):
    return write_owl(tmp_path_factory.mktemp("owl"))


def packing(second):
    """A box for 6 s, hidden for one of them; a cup, held, for the last 2."""
    box = [("red box", 16, 24)] * (second < 6 and not 2 <= second < 3)
    return box + [("green cup", 112, 60), ("hand", 112, 60)] * (second >= 8)


@pytest.fixture
def find(harlab_cli, owl, tmp_path, monkeypatch):
    def run(*options, data=tmp_path / "site/p1/day/chest.mp4"):
        common = ["--detector", owl, "--hands", "detector", "--out", tmp_path / "out"]
        status, printed, messages = harlab_cli("objects", data, *common, *options)
        run.printed = printed
        return messages if status else pd.read_csv(tmp_path / "out/tracks.csv")

    see_colours(monkeypatch)
    write_scene(tmp_path / "site/p1/day/chest.mp4", 10, packing)
    return run


def test_the_table_has_each_track_through_its_misses(find):
    table = find("--names", "red box", "green cup", "dog")
    box, cup = (table[table.track == number] for number in (1, 2))
    assert (set(box.object), box.time.tolist()) == ({"red box"}, list(np.arange(0, 6, 0.5)))
    assert box.time[box.score.isna()].tolist() == [2, 2.5]
    corners = box[["left", "top", "right", "bottom"]].to_numpy()
    assert np.abs(corners - [0.1, 0.2, 0.2, 1 / 3]).max() < 0.011
    assert box.hand_distance.isna().all()
    assert cup.hand_distance.tolist() == [0] * 4
    assert "Never found: dog" in find.printed


def test_a_folder_has_its_names_and_clocks_and_a_video_may_have_its_own(find, tmp_path):
    write_scene(tmp_path / "site/p1/day/door.mp4", 10, packing)
    write(
        tmp_path / "site/dataset.yaml",
        "objects: [red box]\nstreams: {door: {objects: [green cup]}}\n"
        "recordings: {p1/day: {clocks: {door: {offset: 100}}}}",
    )
    firsts = find(data=tmp_path / "site").groupby("stream").first()
    assert firsts[["object", "time"]].to_numpy().tolist() == [["red box", 0], ["green cup", 108]]
    assert set(find("--overwrite").object) == {"red box"}


def test_the_page_charts_time_in_view_and_names_stay_text(find, tmp_path):
    find("--names", "green cup", "red box", MARKUP)
    script = "document.querySelector('main').append(JSON.stringify(part1.data.map(bars => bars.x)))"
    page = shown_page(tmp_path / "out/report.html", script)
    assert "[[6,2,0],[0,2,0]]" in page
    assert "red box #1" in page
    assert "data:image/jpeg" in page
    assert "<img" not in page


def test_names_may_be_typed_with_commas(find):
    assert set(find("--names", "red box,", "dog,green cup").object) == {"red box", "green cup"}


def test_a_video_without_the_objects_gives_an_empty_table(find):
    assert find("--names", "dog").empty


def test_only_earlier_tracks_are_replaced(find, tmp_path):
    assert "--names screwdriver box" in find()
    report = write(tmp_path / "out/report.html", "a run's")
    assert "is not empty" in find("--names", "dog", "--overwrite")
    report.unlink()
    find("--names", "dog")
    assert "pass --overwrite" in find("--names", "dog")


def test_each_row_gets_a_mask_once(find, tmp_path, monkeypatch):
    options = ["--names", "red box", "green cup", "--overwrite"]
    table = find(*options, "--segmenter", sam := write_sam(tmp_path / "sam"))
    lines = list(map(json.loads, (path := tmp_path / "out/masks.jsonl").read_text().splitlines()))
    assert [[line["time"], line["track"]] for line in lines] == table[
        ["time", "track"]
    ].values.tolist()
    assert {masks.decoded(line["segmentation"]).shape for line in lines} == {(120, 160)}
    monkeypatch.delattr(Segmenter, "masks")
    assert find(*options, "--segmenter", sam).equals(table)
    find(*options)
    assert not path.exists()


def test_a_mask_is_encoded_as_coco_does_it():
    mask = np.array([[1, 0, 0], [1, 1, 0]], bool)
    assert masks.encoded(mask) == {"size": [2, 3], "counts": [0, 2, 1, 1, 2]}


@given(arrays.arrays(bool, arrays.array_shapes(min_dims=2, max_dims=2)))
def test_a_mask_survives_encoding(mask):
    assert (masks.decoded(masks.encoded(mask)) == mask).all()


@pytest.mark.slow
def test_the_published_networks_find_and_outline_a_person(hub, real_data, harlab_cli, tmp_path):
    hub(Detector, ObjectSearch(names=("person",)).detector)
    hub(Segmenter, SEGMENTER)
    options = ["--names", "person", "bicycle", "--rate", "0.2", "--hands", "detector", "--masks"]
    video = real_data / "utd-mhad/s1/a03_t1/rgb.mp4"
    assert harlab_cli("objects", video, "--out", tmp_path, *options)[0] == 0
    [person] = pd.read_csv(tmp_path / "tracks.csv").itertuples()
    assert person.object == "person"
    assert 0.35 < person.left < 0.45 < 0.5 < person.right < 0.6
    mask = masks.decoded(json.loads((tmp_path / "masks.jsonl").read_text())["segmentation"])
    assert mask[110, 150] and not mask[:, :110].any() and not mask[:, 190:].any()
