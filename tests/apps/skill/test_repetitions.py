import exports
import numpy as np
import pandas as pd
import pytest
from browser import chromium
from pages import opened
from playwright.sync_api import expect
from samples import write

import harlab


@pytest.fixture(scope="module")
def sawing(tmp_path_factory):
    """The elbows swing by 16 degrees every 2 s for 16 s, and are then held still as long."""
    root, time = tmp_path_factory.mktemp("sawing"), np.arange(32 * 30) / 30
    elbow = 70 + 16 * np.sin(np.pi * time.clip(max=16) / 2) ** 2
    pose = exports.posed(len(time), right_elbow=("y", -elbow), left_elbow=("y", -elbow))
    write(root / "data/p1/r/skeleton.csv", exports.skeleton_table(pose))
    write(root / "data/p1/r/labels.csv", "start,end,label\n0,16,saw\n16,32,hold\n")
    return harlab.assess_skill(root / "data", load=5, out=root / "run")


def test_repetitions_are_written_as_whole_numbers_with_their_times(sawing):
    spans = pd.read_csv(sawing.folder / "spans.csv", dtype={"repetitions": str})
    assert spans.repetitions.fillna("").tolist() == ["8", ""]
    tempo = spans[["per_minute", "tempo_spread", "slowing"]].to_numpy()
    np.testing.assert_allclose(tempo, [[30, 0, 0], [np.nan] * 3], rtol=0.03, atol=0.05)
    each = pd.read_csv(sawing.folder / "repetitions.csv")
    assert each.repetition.tolist() == list(range(1, 9)) and set(each.label) == {"saw"}
    np.testing.assert_allclose((each.start + each.end) / 2, np.arange(1, 16, 2), atol=0.3)
    activities = sawing.metrics["workers"]["p1"]["activities"]
    counts = {label: (a["spans"], a["repetitions"]) for label, a in activities.items()}
    assert counts == {"saw": (1, 8), "hold": (1, None)}


def test_counted_repetitions_too_small_to_be_swings_are_muscle_use(sawing):
    activities = sawing.metrics["workers"]["p1"]["activities"]
    assert activities["saw"]["rula"] > activities["hold"]["rula"] + 0.5


@pytest.mark.slow
def test_the_replay_counts_along(sawing):
    with chromium() as browser, opened(browser, sawing.folder / "report.html") as tab:
        tab.locator("section:has(h2:text-is('Repetitions')) a").click()
        tab.locator("#play").click()
        tab.locator("#scrubber").fill("5")
        expect(tab.locator("#now")).to_contain_text("repetition 3 of 8")
