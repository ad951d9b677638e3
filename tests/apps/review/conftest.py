import wave
from contextlib import ExitStack

import bodies
import numpy as np
import pytest
from browser import chromium, window
from review_client import review_of
from review_page import Tab
from samples import write, write_ramps, write_video

CLOCKS = """
recordings:
  p3/filmed:
    clocks: {front: {offset: 5}, side: {offset: -2}, room: {offset: 3}}
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def data(tmp_path):
    return write_ramps(tmp_path / "data", people=3, seconds=20)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "labels"


@pytest.fixture(scope="session")
def plant(tmp_path_factory):
    """Three recordings of 50 s. The first has labels, and the last every kind of stream.

    The wrist reads the time, with a gap from 20 to 25 s. A frame's brightness is ten times its
    second in the file.
    """
    root, time = tmp_path_factory.mktemp("plant"), np.arange(5000) / 100
    time = time[(time < 20) | (time >= 25)]
    for name in ("p1/day", "p2/day", "p3/filmed"):
        write(root / name / "wrist.csv", {"time": time, "acc_x": time, "acc_y": 0, "acc_z": 1})
    write(root / "p1/day/labels.csv", "start,end,label,rating\n10,20,saw,3\n20,30,sand,\n")
    filmed, frames = root / "p3/filmed", np.arange(200) / 10
    write_video(filmed / "front.mp4", frames, 10 * frames, clicks=(0, np.zeros(20 * 22_050)))
    write_video(filmed / "side.avi", frames, 10 * frames)
    write(filmed / "body.csv", bodies.table_of(bodies.waving(30)).to_csv(index=False))
    with wave.open(str(filmed / "room.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(np.int16(8000 * np.sin(np.arange(30 * 8000) / 3)).tobytes())
    write(root / "dataset.yaml", CLOCKS)
    return root


@pytest.fixture
def new_tab(browser, plant, tmp_path):
    """Makes a `Tab` on a new server, whose `client` and stand-in `advisor` it carries."""
    with ExitStack() as stack:

        def make(data=plant, **window_options):
            client = stack.enter_context(review_of(data, tmp_path / "labels"))
            options = {"viewport": {"width": 1280, "height": 800}, **window_options}
            context, errors = stack.enter_context(window(browser, **options))
            tab = Tab(context, errors, str(client.base_url), tmp_path / "labels")
            tab.client, tab.advisor = client, client.advisor
            return tab

        yield make


@pytest.fixture
def tab(new_tab):
    """On `p1/day`, where `saw` is from 10 to 20 s and `sand` to 30 s. Key 1 is sand, and 2 saw."""
    return new_tab().open()
