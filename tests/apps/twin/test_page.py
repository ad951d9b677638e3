import math

import pandas as pd
import pytest
from browser import chromium, window
from mvn_sender import poses_of, table_of, working
from pages import DESKTOP, PHONE, keyboard_faults, layout_faults, leave_and_come_back, swipe
from playwright.sync_api import expect
from samples import write

import harlab
from harlab.apps.twin.run import twinning

pytestmark = pytest.mark.slow
WATCH = "() => figure.addEventListener('drawn', (event) => (window.drawn = event.detail))"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_the_page_follows_the_suit_and_says_when_the_signal_is_gone(browser, sender):
    with window(browser, **DESKTOP) as (context, errors):
        with twinning(listen=0) as twin, sender(twin) as send:
            tab = context.new_page()
            tab.goto(twin.address)
            expect(tab.locator("#status")).to_have_text("Waiting for the first signal")
            tab.evaluate(WATCH)
            send(poses_of(60, right_shoulder=("x", -150)))
            expect(tab.locator("#rula")).to_contain_text("4 of 7")
            expect(tab.locator("#parts li", has_text="Right upper arm")).to_contain_text("5 of 6")
            figure = tab.evaluate("window.drawn.figure")
            heights = {
                name: z for name, (_, _, z) in zip(figure["joints"], figure["points"], strict=True)
            }
            assert heights["right_wrist"] > heights["head"] > heights["left_wrist"]
            expect(tab.locator("#status")).to_contain_text("No signal for")

            yaw = tab.evaluate("window.drawn.camera.yaw")
            tab.locator("#figure").press("ArrowRight")
            tab.wait_for_function(f"() => window.drawn.camera.yaw > {yaw}")
            assert keyboard_faults(tab) == []
            leave_and_come_back(tab)
            send(poses_of(60), 60)
            expect(tab.locator("#rula")).to_contain_text("2 of 7")
        expect(tab.locator("#status")).to_have_text("No connection to harlab")
        tab.close()
        errors[:] = [error for error in errors if "ERR_CONNECTION_REFUSED" not in error]


def test_a_phone_shows_scores_and_advice_and_a_replay_plays_again(browser, tmp_path):
    label = "<b>lift</b> & hold"
    for seed, (subject, reach) in enumerate({"p1": 110, "p2": 110, "new": 60}.items()):
        poses, spans = working([("lift", 8), ("idle", 2)] * 3, seed, reach, rate=20)
        write(
            tmp_path / f"data/{subject}/r/body.csv",
            pd.DataFrame(table_of(poses, 20)).to_csv(index=False),
        )
        labels = pd.DataFrame(spans, columns=["start", "end", "label"]).replace("lift", label)
        write(tmp_path / f"data/{subject}/r/labels.csv", labels.to_csv(index=False))
    harlab.assess_skill(tmp_path / "data", ["p1", "p2"], out=tmp_path / "skill")
    options = {
        "replay": tmp_path / "data/new/r",
        "reference": tmp_path / "skill",
        "speed": math.inf,
    }
    with twinning(**options) as twin, window(browser, **PHONE) as (context, _):
        tab = context.new_page()
        tab.goto(twin.address)
        expect(tab.locator("#status")).to_have_text("Ended")
        expect(tab.locator("#finished li b")).to_have_text([label] * 3)
        expect(tab.locator("#finished li").first).to_contain_text("4 repetitions at 30 a minute")
        expect(tab.locator("#finished .score").first).to_contain_text("far off")
        expect(tab.locator("#finished .advice").first).to_contain_text("less")
        expect(tab.locator("#cycle b")).to_have_text("10 s")
        assert layout_faults(tab) == []
        swipe(tab, tab.locator("#figure"))
        tab.wait_for_function("() => scrollY > 0")
        first_pass = twin.engine.shift
        with tab.expect_response("**/again"):
            tab.get_by_role("button", name="Play again").click()
        while twin.engine.shift is first_pass:
            tab.wait_for_timeout(20)
        expect(tab.locator("#finished li")).to_have_count(3)
