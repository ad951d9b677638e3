"""A cluster can be named from its typical moments."""

import re

import numpy as np
import pytest
from browser import chromium
from pages import PHONE, layout_faults, leave_and_come_back, opened
from playwright.sync_api import expect
from samples import write

import harlab
from harlab.apps.clustering.moments import spanning, stretches_of
from harlab.decoding.outputs import Outputs
from harlab.decoding.timeline import TimelineRow


def moments_of(*recordings):
    """Each recording is one bout, given as the point of each half second."""
    windows = [
        Outputs(np.arange(len(points)), np.array(points, float)[:, None], 0.5, [])
        for points in recordings
    ]
    bouts = [(n, TimelineRow(0, len(points) / 2, "a", 1)) for n, points in enumerate(recordings)]
    return spanning(stretches_of(bouts, windows))


@pytest.mark.parametrize("length", [1, 50])
def test_each_kind_of_movement_gets_a_moment_however_rare(length):
    moments = moments_of(np.repeat([0, 3, 0, 7], np.multiply([200, 60, 100, 40], length)))
    assert [set(stretch.points.flat) for stretch, _ in moments] == [{0}, {3}, {7}]
    assert [share for _, share in moments] == pytest.approx([0.75, 0.15, 0.1], abs=0.02)


def test_moments_come_from_several_recordings_where_those_are_as_typical():
    day = np.repeat([0, 3], 100)
    assert {stretch.recording for stretch, _ in moments_of(day, day)} == {0, 1}


def test_a_cluster_shorter_than_a_moment_is_shown_whole():
    [(stretch, share)] = moments_of([1, 1])
    assert (stretch.start, stretch.end, share) == (0, 1, 1)


@pytest.fixture(scope="module")
def clustered(tmp_path_factory):
    """The ankle tells nothing. The worker rests, then shakes, and last leans by 0.5 rad."""
    folder, time = tmp_path_factory.mktemp("clusters"), np.arange(0, 120, 0.04)
    noise = np.random.default_rng(0).normal(0, 0.01, (3, 3, len(time)))
    shaking, lean = (time >= 60) & (time < 100), 0.5 * (time >= 100)
    streams = {
        "ankle": (0, 0, 1),
        "torso": (np.sin(lean), 0.2 * shaking * np.sin(9 * time), np.cos(lean)),
        "wrist": (0.5 * shaking * np.sin(9 * time), 0, 1),
    }
    for (name, axes), errors in zip(streams.items(), noise, strict=True):
        columns = {f"acc_{a}": 9.81 * (g + e) for a, g, e in zip("xyz", axes, errors, strict=True)}
        write(folder / f"data/p/mon/{name}.csv", {"time": time, **columns})
    return harlab.cluster(folder / "data", 3, out=folder / "run")


def test_a_cluster_is_shown_in_the_streams_that_set_it_apart(clustered):
    resting, shaking, leaning = clustered.metrics["clusters"]
    assert set(shaking["set_apart_by"]) == {"wrist acceleration", "torso acceleration"}
    assert resting["set_apart_by"][0] == leaning["set_apart_by"][0] == "torso acceleration"
    degrees = re.search(r"cluster 1: torso .*? differs by (\d+)°", leaning["description"])[1]
    assert int(degrees) == pytest.approx(np.degrees(0.5), abs=1)


@pytest.mark.slow
def test_a_clusters_name_leads_to_its_moments_with_names_and_units(clustered):
    with chromium() as browser, opened(browser, clustered.folder / "report.html", PHONE) as tab:
        tab.get_by_role("link", name="p cluster 2").tap()
        expect(tab.get_by_label("Typical moments")).to_be_in_viewport()
        expect(leave_and_come_back(tab).get_by_label("Typical moments")).to_have_value(
            "p cluster 2"
        )
        expect(tab.locator(".caption")).to_have_text(
            clustered.metrics["clusters"][1]["description"]
        )
        expect(tab.locator("#part2")).to_contain_text(re.compile(r"wrist acceleration ?\(m/s²\)"))
        assert layout_faults(tab) == []
