"""No edit is lost: with a slow or lost server, and with two tabs."""

from urllib.parse import urlsplit

from browser import window
from playwright.sync_api import expect
from review_client import review_of
from review_page import Tab

BEFORE = [(10, 20, "saw"), (20, 30, "sand")]


def hold_saves(tab):
    """The list of the saves that the tab has sent. Each waits for its `continue_`."""
    held = []
    tab.page.route(
        "**/labels",
        lambda route: held.append(route) if route.request.method == "PUT" else route.continue_(),
    )
    return held


def is_leaving_questioned(tab):
    return tab.page.evaluate("!dispatchEvent(new Event('beforeunload', {cancelable: true}))")


def test_saved_shows_only_after_the_answer_and_edits_keep_their_order(tab):
    held = hold_saves(tab)
    tab.drag(2, 6)
    tab.press("1")
    tab.until(lambda: held)
    tab.press("2")
    expect(tab["#saving"]).to_have_text("Saving…")
    assert is_leaving_questioned(tab) and len(held) == 1
    held[0].continue_()
    tab.until(lambda: len(held) == 2)
    expect(tab["#saving"]).to_have_text("Saving…")
    held[1].continue_()
    assert tab.saved() == [(2, 6, "saw"), *BEFORE]
    assert not is_leaving_questioned(tab)


def test_a_save_whose_answer_was_lost_is_retried_and_not_doubled(tab):
    held = hold_saves(tab)
    tab.drag(2, 6)
    tab.press("1")
    tab.until(lambda: held)[0].fetch()
    tab.press("2")
    held[0].abort()
    expect(tab["#saving"]).to_have_text("Not saved")
    expect(tab["#trouble"]).to_contain_text("2 edits are not saved")
    tab.page.unroute("**/labels")
    assert tab.saved() == [(2, 6, "saw"), *BEFORE]
    expect(tab["#trouble"]).to_be_hidden()
    tab.allow_failed_requests()


def test_an_edit_that_the_server_refuses_is_explained_and_can_be_undone(tab):
    tab.click(15)
    tab.press("t")
    tab.type("a bell\x07")
    expect(tab["#trouble"]).to_contain_text("control characters")
    tab.press("Control+z")
    expect(tab["#saving"]).to_have_text("Saved")
    tab.allow_failed_requests()


def test_two_tabs_keep_both_edits_and_notice_each_other(tab):
    other, held = tab.another().open(), hold_saves(tab)
    tab.drag(2, 6)
    tab.press("1")
    other.drag(34, 38)
    other.press("2")
    assert other.saved() == [*BEFORE, (34, 38, "saw")]
    tab.until(lambda: held)
    tab.page.unroute("**/labels")
    assert tab.saved() == [(2, 6, "sand"), *BEFORE, (34, 38, "saw")]
    other.until(lambda: other.state("spans.length") == 4)
    tab.allow_failed_requests()


def test_an_edit_that_collides_with_another_tabs_waits_for_the_user(tab):
    other, held = tab.another().open(), hold_saves(tab)
    tab.click(15)
    tab.press("1")
    tab.drag(2, 6)
    tab.press("2")
    other.drag(10, 12)
    theirs = [(12, 20, "saw"), BEFORE[1]]
    assert other.saved() == theirs
    tab.until(lambda: held)
    tab.page.unroute("**/labels")
    expect(tab["#conflicts"]).to_contain_text("It has “saw” there, and you have “sand”")
    tab.until(lambda: not tab.state("unsaved"))
    expect(tab["#saving"]).to_have_text("Not saved")
    assert other.saved() == [(2, 6, "saw"), *theirs] and is_leaving_questioned(tab)
    tab.button("Use mine").click()
    assert tab.saved() == [(2, 6, "saw"), (10, 20, "sand"), BEFORE[1]]
    tab.press("Control+z")
    assert tab.saved() == [(2, 6, "saw"), *theirs]
    tab.allow_failed_requests()


def test_edits_made_while_the_server_is_gone_are_saved_after_its_restart(browser, plant, tmp_path):
    with window(browser) as (context, errors):
        with review_of(plant, tmp_path) as client:
            tab = Tab(context, errors, str(client.base_url), tmp_path).open()
        expect(tab["#trouble"]).to_contain_text("does not answer")  # which moves the timeline
        tab.drag(2, 6)
        tab.press("1")
        port = urlsplit(tab.address).port
        expect(tab["#trouble"]).to_contain_text("does not answer, and 1 edit is not saved")
        expect(tab["#trouble"]).to_contain_text(f"--port {port}")
        expect(tab["#saving"]).to_have_text("Not saved")
        with review_of(plant, tmp_path, port=port) as client:
            newer = tab.another(str(client.base_url)).open()
            newer.says("recovered")
            assert newer.saved() == [(2, 6, "sand"), *BEFORE]
            tab.says("taken over")
            assert not is_leaving_questioned(tab)
            tab.page.close()
            newer.allow_failed_requests()
            newer.page.close()
