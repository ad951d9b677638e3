"""One clock for all streams, zooming, the address, and the layout."""

import pytest
from playwright.sync_api import expect
from samples import write

FILMED = "recording=p3/filmed"
OFFSETS = {"front": 5, "side": -2, "room": 3}
SHOWN_SECOND = """video => {
  if (video.seeking || video.readyState < 2) return NaN;
  const context = new OffscreenCanvas(1, 1).getContext("2d");
  context.drawImage(video, 0, 0, 1, 1);
  return context.getImageData(0, 0, 1, 1).data[1] / 10;
}"""
PLAYERS = """[...document.querySelectorAll("video, audio")].map((node) =>
  [node.ariaLabel, node.paused || node.seeking ? NaN : time - node.currentTime, !node.muted])"""
INKED = """(canvas, share) => [...canvas.getContext("2d")
  .getImageData(share * canvas.width, 0, 1, canvas.height).data].some((byte) => byte && byte < 130)
"""


def picture(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_videos_show_the_playheads_frame_with_their_offsets(new_tab):
    tab = new_tab().open(f"{FILMED}&at=12")
    front, side = tab["video[aria-label=front]"], tab["video[aria-label=side]"]
    for video, second in ((front, 7), (side, 14)):
        tab.until(lambda: abs(video.evaluate(SHOWN_SECOND) - second) < 0.35)  # noqa: B023
    tab.press(".", ".", ",")
    expect(tab["#clock"]).to_have_text("0:12.10")
    assert front.evaluate("video => video.currentTime") == pytest.approx(7.1, abs=0.005)
    tab.click(3, "#axis")
    expect(tab[".cover:visible"]).to_have_text("This video starts at 0:05.0.")
    tab.until(lambda: abs(side.evaluate(SHOWN_SECOND) - 5) < 0.35)


def test_a_video_shows_its_frames_while_it_is_being_converted(new_tab, monkeypatch):
    converting = {"ready": False, "progress": 0.25, "error": None}
    monkeypatch.setattr("harlab.apps.review.playback.Conversions.status", lambda *_: converting)
    tab = new_tab().open(f"{FILMED}&at=12")
    still = tab["img[alt=side]"]
    expect(tab[".cover:visible"].last).to_contain_text("25%")
    shown = SHOWN_SECOND.replace("video.seeking || video.readyState < 2", "!video.complete")
    tab.until(lambda: abs(still.evaluate(shown) - 14) < 0.35)
    tab.click(3, "#axis")
    tab.until(lambda: abs(still.evaluate(shown) - 5) < 0.35)


def test_videos_and_sound_play_in_step_and_a_selection_loops(new_tab):
    tab = new_tab().open(FILMED)
    tab.drag(8, 12)
    tab.press("p")

    def are_in_step():
        players = tab.state(PLAYERS)
        return all(abs(offset - OFFSETS[name]) < 0.1 for name, offset, _ in players) and players

    assert {name: heard for name, _, heard in tab.until(are_in_step)} == {
        "front": True,
        "side": False,
        "room": False,
    }
    tab["#sound"].select_option("room")
    assert [name for name, _, heard in tab.until(are_in_step) if heard] == ["room"]
    tab["#speed"].select_option("4")
    jumps = tab.state("jumps")
    tab.until(lambda: tab.state("jumps") > jumps)
    assert tab.state("playing && selection.start <= time + 0.05 && time <= selection.end")
    tab.button("Loop").click()
    expect(tab["#play"]).to_have_text("Play")
    assert tab.state("time === selection.end")


def test_the_figure_follows_the_playhead_and_turns_by_keyboard(new_tab):
    tab = new_tab().open(f"{FILMED}&at=12")
    figure = tab["#stage canvas"]
    tab.until(lambda: figure.evaluate(INKED, 0.45) and tab.state("size"))
    pictures = [picture(figure)]
    tab.press("ArrowRight")
    pictures.append(picture(figure))
    figure.press("ArrowRight")
    assert len({*pictures, picture(figure)}) == 3
    assert tab.state("time") == pytest.approx(13, abs=0.1)


def test_zooming_goes_from_an_envelope_to_single_samples_and_leaves_gaps_empty(tab):
    plot = tab["#plots canvas"]
    expect(plot).to_have_attribute("data-shows", "envelope")
    assert [plot.evaluate(INKED, second / 50) for second in (17, 22.5, 27)] == [True, False, True]
    tab.click(33, "#axis")
    tab.press(*["+"] * 9, ".")
    expect(plot).to_have_attribute("data-shows", "samples")
    expect(tab[".value"]).to_have_text(["33", "0", "1"])
    assert tab.state("view.end - view.start") == pytest.approx(50 / 2**9)
    tab.press("Shift+Z")
    tab.page.mouse.move(*(point := tab.point(40, "#plots canvas")))
    tab.page.mouse.wheel(0, -200)
    tab.until(lambda: tab.state("view.end - view.start") < 40)
    assert tab.point(40, "#plots canvas") == pytest.approx(point, abs=2)


def test_reload_and_back_return_to_the_recording_and_the_view(tab):
    tab.click(33, "#axis")
    tab.press("+", "+")
    place = tab.state("[view.start, view.end, time]")
    tab.press("r")
    tab.type("p2")
    tab.until(lambda: "p2/day" in tab.page.url)
    tab.page.go_back()
    for _ in ("after Back", "after a reload"):
        expect(tab["#recording"]).to_contain_text("p1/day")
        assert tab.ready().state("[view.start, view.end, time]") == pytest.approx(place, abs=1e-4)
        tab.page.reload()


def test_the_menu_copes_with_many_recordings_and_an_unreadable_one(new_tab, tmp_path):
    for number in range(250):
        write(tmp_path / f"data/p{number:03}/day/wrist.csv", "time,a\n0,1\n1,2\n2,0\n")
    write(tmp_path / "data/p249/day/wrist.csv", "time,a\n")
    tab = new_tab(tmp_path / "data").open()
    tab.press("r")
    expect(tab["#picker li"]).to_have_count(250)
    tab.type("249 day")
    expect(tab["#opening"]).to_contain_text("p249/day cannot be opened")
    tab.press("PageUp")
    tab.until(lambda: tab.state("recording.id") == "p248/day")
    tab.allow_failed_requests()


def test_a_hidden_stream_stays_hidden_after_a_reload(new_tab):
    tab = new_tab().open(FILMED)
    tab.press("v")
    tab.page.get_by_role("checkbox", name="side").uncheck()
    tab.page.reload()
    expect(tab.ready()["figcaption"]).to_have_text(["front", "body"])


def test_at_every_width_nothing_scrolls_sideways_and_the_labels_are_in_view(new_tab):
    tab = new_tab(has_touch=True)
    tab.client.save([(5, 30, "a very long name " * 8), (6, 9, "b"), (7, 9, "c")], recording=2)
    tab.open(FILMED).press("ArrowDown")
    for width, height in ((1440, 900), (1280, 800), (1024, 768), (820, 1180)):
        tab.page.set_viewport_size({"width": width, "height": height})
        extent = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
        assert tab.page.evaluate(extent) == [width, height]
        for part in ("#labels", "#suggestions", "#saving", "#classes li >> nth=0", "#retrain"):
            expect(tab[part]).to_be_in_viewport(ratio=0.99)
        for button in tab["header button, .bar button"].all():
            expect(button).to_be_in_viewport(ratio=0.99)
        boxes = [tab[row].first.bounding_box() for row in ("#axis", "#labels", "#plots canvas")]
        assert len({(box["x"], box["width"]) for box in boxes}) == 1
