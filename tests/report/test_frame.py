"""The frame that all pages share, in a browser: Back, a phone's width and the keyboard."""

import numpy as np
import pytest
from browser import chromium
from pages import (
    PHONE,
    check_on_a_phone,
    keyboard_faults,
    layout_faults,
    leave_and_come_back,
    opened,
    settled,
    swipe,
)
from playwright.sync_api import expect

from harlab.apps.synthesis.figures import real_against_synthetic
from harlab.recording import Segment
from harlab.report import figures, learning
from harlab.report.figures import Trace, View
from harlab.report.page import Choices, Link, render, sections

pytestmark = pytest.mark.slow

NAMES = ["p01/monday", "p02/a  b&c=d#e", "p03/50% später"]
STEPS = [f"attach the shipping label to box number {number}" for number in range(20)]


def view_of(number):
    """Each has an activity that the others lack."""
    times = np.linspace(0, 100, 50)
    trace = Trace("right_wrist_accelerometer", ["x"], times, np.sin(times)[:, None])
    labels = [f"only in {number}", *STEPS[:19]]
    segments = [Segment(5 * at, 5 * at + 5, (label,)) for at, label in enumerate(labels)]
    return View(NAMES[number], segments, segments, [trace])


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    views, folder = list(map(view_of, range(3))), tmp_path_factory.mktemp("pages")
    colour = figures.colours([*STEPS, *(f"only in {number}" for number in range(3))])
    timelines = Choices({view.name: figures.timeline(view, colour) for view in views})
    advice = "The right knee bends less than the reference's, and the step takes longer"
    parts = {
        "Advice": [["worker", "activity", "score", "at", "differences"]]
        + [["p02", STEPS[0], 0.5, Link("12 s", {"recording": NAMES[1]}), advice]] * 40,
        "Scores": [["model", *"abcdefgh"], ["default", *["0.912 ± 0.021"] * 8]],
        "Recording": timelines,
        "Again": timelines,
        "Confusion": figures.confusion(STEPS, np.eye(20).tolist()),
        "Attention": learning.attention({"model": {f"epoch {n}": [[1, 0]] for n in range(3)}}),
    }
    rows = {"real": (np.sin(np.arange(120.0)).reshape(60, 2), np.arange(60) % 6)}
    spectra = {"real": (np.arange(3), np.ones((3, 2)))}
    boxes = [*real_against_synthetic(rows, spectra, ["x", "y"], STEPS[:6]).values()][1]
    parts["Boxes"] = boxes
    facts = {"Data": "/a/very/long/path" * 6}
    texts = {"sections": sections("t", facts, [], parts), "report": render("t", facts, [], views)}
    for name, text in texts.items():
        (folder / f"{name}.html").write_text(text, encoding="utf-8")
    return {name: folder / f"{name}.html" for name in texts}


def assert_shows(tab, number):
    for menu in tab.locator("select").all():
        expect(menu).to_have_value(NAMES[number])
    drawn = """[...document.querySelectorAll(".js-plotly-plot[tabindex]")].map(
        (plot) => plot.data.find((trace) => trace.name.startsWith("only")).name)"""
    assert set(tab.evaluate(drawn)) == {f"only in {number}"}


def time_shown(tab):
    return tab.evaluate("part3.layout.xaxis.range")


@pytest.mark.parametrize("kind", ["report", "sections"])
def test_menu_and_plot_agree_after_back_a_reload_and_a_shared_address(browser, pages, kind):
    with opened(browser, pages[kind]) as tab:
        tab.locator("select").first.select_option(index=1)
        assert_shows(leave_and_come_back(tab), 1)
        tab.locator("select").last.select_option(index=2)
        tab.reload()
        assert_shows(settled(tab), 2)
        state = tab.evaluate("location.hash")
    with opened(browser, pages[kind], state=state) as tab:
        assert_shows(tab, 2)
        tab.evaluate("location.hash = 'recording=deleted'")
        assert_shows(tab, 0)


def test_a_link_in_a_table_changes_its_part_of_the_state_and_back_undoes_it(browser, pages):
    with opened(browser, pages["sections"]) as tab:
        linked, other = tab.locator("select").all()
        linked.select_option(index=2)
        tab.get_by_role("link").first.press("Enter")
        assert [linked.input_value(), other.input_value()] == NAMES[1:]
        tab.go_back()
        assert_shows(tab, 2)


@pytest.mark.parametrize("kind", ["report", "sections"])
def test_a_phone_shows_everything_and_a_swipe_on_a_chart_scrolls(browser, pages, kind):
    check_on_a_phone(browser, pages[kind])


def test_a_finger_zooms_by_the_buttons_and_scrolls_a_wide_plot(browser, pages):
    with opened(browser, pages["sections"], PHONE) as tab:
        expect(tab.get_by_text("double-click").first).to_be_hidden()
        tab.get_by_label("Zoom in").first.tap()
        assert time_shown(tab) == pytest.approx([25, 75], abs=1)
        wide = tab.locator(".viewport:has(#part5)")
        expect(tab.get_by_text("scroll it sideways").locator("visible=true")).to_have_count(1)
        swipe(tab, wide, right=-120, down=0)
        assert wide.evaluate("viewport => viewport.scrollLeft") > 50


def test_keys_zoom_and_move_in_time_and_a_narrower_window_keeps_the_view(browser, pages):
    with opened(browser, pages["sections"]) as tab:
        assert keyboard_faults(tab) == layout_faults(tab) == []
        expect(tab.get_by_text("+ and − zoom").first).to_be_visible()  # noqa: RUF001
        tab.locator("#part3 .nsewdrag").first.click()
        for keys, expected in [
            (["+"], [25, 75]),
            (["ArrowRight"], [37.5, 87.5]),
            (["ArrowRight"] * 3, [50, 100]),
            (["0", "-", "ArrowLeft"], [0, 100]),
            (["+", "+", "ArrowLeft"], [31.25, 56.25]),
        ]:
            for key in keys:
                tab.keyboard.press(key)
            assert time_shown(tab) == pytest.approx(expected, abs=1)
        tab.set_viewport_size(PHONE["viewport"])
        tab.wait_for_function("() => part6.layout.width < 390")
        assert time_shown(settled(tab)) == pytest.approx(expected, abs=1)
        assert layout_faults(tab) == []


def test_keys_open_a_long_table_and_hide_a_class(browser, pages):
    with opened(browser, pages["sections"]) as tab:
        advice = tab.locator("section").first
        expect(advice).to_contain_text("The first 12 of 40 rows")
        expect(advice.locator("tbody tr:visible")).to_have_count(12)
        advice.get_by_role("button").press("Enter")
        expect(advice.locator("tbody tr:visible")).to_have_count(40)
        tab.get_by_role("button", name="only in 0").first.press("Space")
        hidden = "part3.data.filter((trace) => trace.visible === false).map((trace) => trace.name)"
        assert tab.evaluate(hidden) == ["only in 0"]
