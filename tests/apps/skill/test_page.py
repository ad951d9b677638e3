"""The trainer's page in a browser."""

import re
from pathlib import Path

import numpy as np
import pytest
from browser import chromium
from pages import (
    PHONE,
    check_on_a_phone,
    keyboard_faults,
    leave_and_come_back,
    opened,
    settled,
    swipe,
)
from playwright.sync_api import expect
from shifts import LIFT

import harlab

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser, assessed):
    with opened(browser, assessed.folder / "report.html") as page:
        yield page


def section(tab, heading):
    return tab.locator("section", has=tab.get_by_role("heading", name=heading, exact=True))


def clock(tab):
    return float(tab.locator("#now").inner_text().split(" s")[0])


def picture(tab, name):
    return settled(tab).locator(f"#{name}").evaluate("canvas => canvas.toDataURL()")


def played(tab, press):
    """Every time that the clock showed, from `press` until the replay stopped."""
    tab.evaluate("""() => {
      window.times = [];
      const note = (changes) => times.push(...changes.map((c) => parseFloat(c.addedNodes[0].data)));
      (window.observer ??= new MutationObserver(note)).observe(now, { childList: true });
    }""")
    press()
    tab.wait_for_function("() => times.length > 2 && play.textContent == 'Play'")
    return tab.evaluate("times")


def test_the_readings_follow_the_scrubber_and_labels_stay_text(tab):
    tab.select_option("#played", "new/tue")
    tab.select_option("#curve", label="left arm lifts forwards")
    angles = []
    for time in ("0", "1", "4"):
        tab.locator("#scrubber").fill(time)
        texts = tab.locator("#reading, #reference-reading").all_inner_texts()
        angles.append([int(re.search(r"(-?\d+)°", text)[1]) for text in texts])
    np.testing.assert_allclose(angles, [[0, 0], [90, 60], [0, 0]], atol=6)
    assert f"{LIFT}: Score" in tab.locator("#says").inner_text()
    assert tab.locator("main b", has_text=re.compile("^lift$")).count() == 0
    assert tab.locator(".js-plotly-plot").count() == 5
    groups = tab.locator("#played optgroup").evaluate_all("all => all.map((one) => one.label)")
    assert groups == ["new", "ref1 (reference)", "ref2 (reference)"]
    assert re.match(
        r"new: .*lift.*lowest score \d+", tab.locator("#played option").first.inner_text()
    )


def test_advice_plays_its_whole_span_and_stays_with_the_reference(tab, assessed):
    span = assessed.metrics["workers"]["new"]["activities"][LIFT]["example"]
    link = section(tab, "What to work on").get_by_role("link")
    for press in (link.click, tab.locator("#play").click):
        times = played(tab, press)
        assert (min(times), max(times), times[-1]) == (span["start"], span["end"], span["end"])
        expect(tab.locator("#says")).to_be_in_viewport()
        for caption in ("#why", "#says"):
            expect(tab.locator(caption)).to_contain_text("The left arm lifts forwards")
        expect(tab.locator("#reference-reading")).to_have_text(re.compile(r"reference: -?\d+°"))
    assert tab.locator("#played").input_value() == f"new/{span['recording']}"


def test_a_posture_has_one_level_in_the_table_the_caption_and_the_curve(tab, assessed):
    row = section(tab, "Worst postures").locator("tbody tr").first
    worker, moment, _, level, _ = row.locator("td").all_inner_texts()
    times = played(tab, row.get_by_role("link").click)
    assert max(times) - min(times) == pytest.approx(2) and moment.endswith(f" {clock(tab)} s")
    for caption in ("#why", "#now"):
        expect(tab.locator(caption)).to_contain_text(f"RULA {level[0]} of 7: investigate")
    assert tab.locator("#curve").input_value() == "RULA"
    expect(tab.locator("#reading")).to_have_text(f"{worker}: {level[0]}")
    expect(tab.locator("#meaning")).to_contain_text("from 1 to 7")


def test_back_returns_to_the_table_and_the_menu_agrees_with_the_replay(tab):
    tab.select_option("#played", "ref2/mon")
    leave_and_come_back(tab)
    assert tab.locator("#played").input_value() == "ref2/mon"
    expect(tab.locator("#reading")).to_contain_text("ref2:")

    link = section(tab, "What to work on").get_by_role("link")
    link.click()
    expect(tab.locator("#reading")).to_contain_text("new:")
    expect(link).not_to_be_in_viewport()
    tab.go_back()
    expect(link).to_be_in_viewport()
    expect(link).to_be_focused()
    expect(tab.locator("#reading")).to_contain_text("ref2:")
    assert tab.locator("#played").input_value() == "ref2/mon"
    tab.go_forward()
    tab.reload()
    expect(tab.locator("#why")).to_contain_text("new averages")
    expect(tab.locator("#play")).to_have_text("Play")


def test_the_keyboard_plays_steps_pans_zooms_and_turns(tab):
    assert keyboard_faults(tab) == []
    tab.select_option("#played", "new/tue")
    tab.locator("#scrubber").fill("8")
    tab.locator("#track").focus()
    for key, time in (("ArrowRight", 8.1), ("ArrowLeft", 8), ("PageDown", 11), ("PageUp", 8)):
        tab.keyboard.press(key)
        assert clock(tab) == time
    views = [picture(tab, "track")]
    for key in ("+", "Shift+ArrowRight", "0"):
        tab.keyboard.press(key)
        views.append(picture(tab, "track"))
    assert len(set(views)) == 4 and clock(tab) == 8
    assert played(tab, lambda: tab.keyboard.press("Space"))[-1] == 10
    tab.locator("#bodies").focus()
    views = [picture(tab, "bodies")]
    for key in ("ArrowRight", "ArrowDown"):
        tab.keyboard.press(key)
        views.append(picture(tab, "bodies"))
    assert len(set(views)) == 3 and clock(tab) == 10


def test_a_phone_shows_everything_and_a_finger_turns_and_scrubs(browser, assessed):
    check_on_a_phone(browser, assessed.folder / "report.html")
    with opened(browser, assessed.folder / "report.html", PHONE) as tab:
        played(tab, tab.locator(".tile a").first.tap)
        for name in ("why", "bodies", "says", "play"):
            expect(tab.locator(f"#{name}")).to_be_in_viewport(ratio=1)
        figures, time = picture(tab, "bodies"), clock(tab)
        swipe(tab, tab.locator("#track"))
        assert clock(tab) == time
        swipe(tab, tab.locator("#bodies"), right=90, down=0)
        assert picture(tab, "bodies") != figures
        swipe(tab, tab.locator("#track"), right=-90, down=0)
        assert clock(tab) < time


def test_references_of_format_1_play(browser, plant, tmp_path):
    saved = Path(__file__).with_name("format1") / "references.npz"
    harlab.assess_skill(plant / "new", model=saved, out=tmp_path)
    with opened(browser, tmp_path / "report.html") as tab:
        expect(tab.locator("#reference-reading")).to_have_text(re.compile(r"reference: -?\d+°"))
