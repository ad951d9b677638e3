"""Edits in the browser, checked against the label table on disk."""

from playwright.sync_api import expect
from samples import write

BEFORE = [(10, 20, "saw"), (20, 30, "sand")]
HOSTILE = "<img src=x onerror=console.error(1)>"


def test_the_keyboard_alone_draws_splits_moves_joins_and_deletes(tab):
    second = ["ArrowRight"]  # a fiftieth of the view
    tab.press(*second * 2, "i", *second * 4, "o", "2")
    assert tab.saved() == [(2, 6, "saw"), *BEFORE]
    tab.press("ArrowLeft", "s", "1")
    assert tab.saved()[:2] == [(2, 5, "saw"), (5, 6, "sand")]
    tab.press(*second * 3, "Shift+O", "Alt+ArrowRight", "Alt+ArrowRight")
    assert tab.saved()[:2] == [(2, 5, "saw"), (6, 9, "sand")]
    tab.press("ArrowUp", "j")
    tab.says("same class")
    tab.press("1", "j")
    assert tab.saved() == [(2, 9, "sand"), *BEFORE]
    tab.press("Delete", "End", "g", "1")
    assert tab.saved() == [*BEFORE, (30, 50, "sand")]


def test_a_class_key_ends_a_stretch_that_was_begun(tab):
    tab.press("1")
    tab.says("Select a stretch first")
    tab.press("i", "ArrowRight", "ArrowRight", "1")
    assert tab.saved() == [(0, 2, "sand"), *BEFORE]


def test_the_mouse_draws_moves_and_resizes_and_other_columns_stay(tab):
    tab.drag(40, 34)
    tab.page.get_by_title("Label the selection as “saw”").click()
    tab.drag(37, 41)
    tab.drag(44, 47)
    assert tab.saved() == [*BEFORE, (38, 47, "saw")]
    tab.drag(38, 30.2)
    assert tab.rows()[2]["start"] == tab.rows()[1]["end"], "it snaps to its neighbour"
    tab.drag(20, 16)
    assert tab.saved(columns=["rating"])[:2] == [(10, 16, "3"), (16, 30, "")]
    tab.click(13)
    tab.button("Split").click()
    assert tab.saved(columns=["rating"])[:2] == [(10, 13, "3"), (13, 16, "3")]
    tab.press("Space")  # plays, and does not press the button again
    expect(tab["#play"]).to_have_text("Pause")
    assert len(tab.rows()) == 4


def test_overlapping_spans_take_a_lane_each_and_have_captions(tab):
    height = tab["#labels"].bounding_box()["height"]
    tab.drag(15, 25, "#plots canvas")
    tab.press("t")
    tab.page.keyboard.type("1 s, then  j")  # these are no commands here
    tab.press("Enter")
    assert tab.saved(columns=["label", "text"])[1] == (15, 25, "", "1 s, then j")
    assert tab["#labels"].bounding_box()["height"] > 1.5 * height
    tab.click(17)
    expect(tab["#selection b"]).to_have_text("saw")
    tab.page.mouse.click(*tab.point(17, down=50))
    expect(tab["#selection"]).to_contain_text("“1 s, then j”")


def test_fingers_draw_and_pinch_and_move_only_the_selected_span(new_tab):
    tab = new_tab(has_touch=True, viewport={"width": 820, "height": 1180}).open()
    tab.swipe((tab.point(34), tab.point(44)))
    tab.page.get_by_title("Label the selection as “sand”").tap()
    tab.swipe((tab.point(15), tab.point(5)))
    assert tab.saved() == [*BEFORE, (34, 44, "sand")]
    tab.page.touchscreen.tap(*tab.point(15))
    tab.swipe((tab.point(15), tab.point(7)))
    assert tab.saved()[0] == (2, 12, "saw")
    on_plot = [tab.point(seconds, "#plots canvas") for seconds in (20, 10, 30, 40)]
    tab.swipe(on_plot[:2], on_plot[2:])
    assert round(tab.state("view.end - view.start")) == 17
    assert len(tab.rows()) == 3


def test_undo_goes_back_through_other_recordings_renames_and_merges(tab):
    tab.click(25)
    tab.press("Delete", "PageDown")
    tab.ready().drag(5, 9)
    tab.press("1")
    tab.button("Rename sand").click()
    tab.type("grind")
    tab.says("Renamed")
    assert tab.saved("p2/day") == [(5, 9, "grind")]
    tab.button("Rename saw").click()
    tab.type("Grind")
    tab.button("Merge").click()
    tab.says("Merged")
    assert tab.saved() == [(10, 20, "grind")]

    tab.press("Control+z")
    tab.says("Undone: Merged")
    assert (tab.saved(), tab.saved("p2/day")) == ([(10, 20, "saw")], [(5, 9, "grind")])
    tab.press(*["Control+z"] * 3)
    tab.says("Undone: Deleted")
    assert (tab.saved(), tab.saved("p2/day")) == (BEFORE, [])
    expect(tab["#recording"]).to_contain_text("p1/day")
    tab.press(*["Control+y"] * 3)
    tab.says("Redone: Renamed")
    assert (tab.saved(), tab.saved("p2/day")) == ([(10, 20, "saw")], [(5, 9, "grind")])


def test_a_class_beyond_the_number_keys_is_found_by_typing(new_tab):
    tab = new_tab()
    for number in range(25):
        tab.client.post("api/classes", json={"name": f"step {number} of the job"})
    tab.open().drag(2, 6)
    tab.press("0")
    tab.click(15)
    tab.press("c")
    tab.type("job 21")
    assert tab.saved()[:2] == [(2, 6, "step 7 of the job"), (10, 20, "step 21 of the job")]


def test_a_name_within_another_is_a_new_class_and_its_beginning_is_not(new_tab, tmp_path):
    write(tmp_path / "data/p/r/a.csv", {"time": range(61), "x": range(61)})
    tab = new_tab(tmp_path / "data").open()
    for number, typed in enumerate(["back squat", "squat", "bac", "crunch", "run"]):
        tab.drag(5 + 10 * number, 10 + 10 * number)
        tab.press("c")
        tab.type(typed)
        tab.until(lambda done=number: tab.state("history.undo.length") > done)
    labels = [label for *_, label in tab.saved("p/r")]
    assert labels == ["back squat", "squat", "back squat", "crunch", "run"]


def test_labels_and_file_names_stay_text(new_tab, tmp_path):
    write(tmp_path / "data" / HOSTILE / "<b>/<i>.csv", {"time": range(51), "<u>": range(51)})
    tab = new_tab(tmp_path / "data").open()
    tab.drag(5, 15)
    tab.press("c")
    tab.type(f"={HOSTILE}")
    tab.says("Labelled")
    tab.press("t")
    tab.type('</p>, "a"')
    assert tab.saved(f"{HOSTILE}/<b>", ["label", "text"]) == [(5, 15, f"'={HOSTILE}", '</p>, "a"')]
    tab.page.reload()
    tab.ready().press("ArrowDown", "r")
    expect(tab["#selection b"]).to_have_text(f"={HOSTILE}")
    expect(tab["#classes .text"]).to_have_text(f"={HOSTILE}")
    expect(tab["#picker .text"]).to_have_text(f"{HOSTILE}/<b>")
    expect(tab["#plots b"]).to_have_text("<i>")
    assert tab["img, i, u"].count() == 0
