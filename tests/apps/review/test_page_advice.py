"""The model's part of the page, with a stand-in for the advisor."""

from playwright.sync_api import expect

from harlab.apps.review.advice import Disagreement, Moment, Status, Suggestion

TIMELINE = [
    Suggestion(0, 4, "unknown", 0.2),
    Suggestion(4, 36, "drill", 0.9),
    Suggestion(36, 40, "not worn", 1.0),
    Suggestion(40, 50, "saw", 0.6),
]
MOMENTS = [Moment("p2/day", 5, 9, "new"), Moment("p1/day", 41, 45, "doubtful")]
MOMENTS.append(Moment("p2/day", 30, 34, "new"))


def advised(tab):
    tab.advisor.timeline = lambda recording: TIMELINE
    tab.advisor.moments = lambda count: MOMENTS[:count]
    tab.open().until(lambda: tab.state("suggestions.length"))
    return tab


def expect_moment(tab, recording, start):
    expect(tab["#selection"]).to_contain_text(f"Moment 0:{start:02}.0")
    expect(tab["#recording"]).to_contain_text(recording)


def test_accepting_spares_the_users_spans_and_the_marks(new_tab):
    tab = advised(new_tab())
    tab.press("a")
    tab.says("“unknown” is not a class")
    tab.drag(1, 44, "#suggestions")
    assert not (tab.out / "p1").exists(), "a suggestion is no label until it is accepted"
    tab.press("a")
    by_model = "label by review"
    assert tab.saved(columns=["label", "model_labelled"]) == [
        (4, 10, "drill", by_model),
        (10, 20, "saw", ""),
        (20, 30, "sand", ""),
        (30, 36, "drill", by_model),
        (40, 44, "saw", by_model),
    ]
    expect(tab["#selection"]).to_contain_text("from the model")
    tab.press("1")
    assert tab.saved(columns=["label", "model_labelled"])[0] == (4, 10, "sand", "")
    tab.press("Home", "Shift+ArrowDown", "Shift+ArrowDown", "2")
    assert tab.saved()[4] == (36, 40, "saw")


def test_one_key_labels_a_moment_and_a_skipped_one_comes_last(new_tab):
    tab = advised(new_tab())
    tab.press("n")
    expect_moment(tab, "p2/day", 5)
    expect(tab["#play"]).to_have_text("Pause")
    tab.press("n")
    expect_moment(tab, "p1/day", 41)
    tab.press("1")
    expect_moment(tab, "p2/day", 30)
    assert tab.saved()[-1] == (41, 45, "sand")
    tab.press("Control+z")
    expect_moment(tab, "p1/day", 41)
    tab.press("2")
    expect_moment(tab, "p2/day", 30)
    expect(tab["#selection"]).to_contain_text("the model says drill (90%)")
    tab.press("a")
    expect_moment(tab, "p2/day", 5)
    tab.press("2")
    tab.says("No unlabelled moment is left")
    assert tab.saved("p2/day") == [(5, 9, "saw"), (30, 34, "drill")]
    assert tab.saved()[-1] == (41, 45, "saw")


def test_more_like_this_and_disagreements_lead_to_their_moments(new_tab):
    tab = new_tab()
    tab.advisor.disagreements = lambda count: [Disagreement("p1/day", 22, 26, "sand", "saw", 0.9)]
    tab.advisor.similar = lambda recording, start, end, count: [
        Moment("p2/day", start + shift, end + shift, "alike") for shift in (1, 21)
    ]
    tab.open().click(15)
    tab.press("m")
    expect_moment(tab, "p2/day", 11)
    tab.press("2")
    expect_moment(tab, "p2/day", 31)
    expect(tab["#guide"]).to_contain_text("Alike (2 of 2)")
    tab.page.get_by_text("1 label to check").click()
    tab["#disagreements button"].click()
    tab.says("says “saw”")
    tab.press("2")
    assert tab.saved() == [(10, 20, "saw"), (20, 30, "saw")]


def test_retraining_shows_its_progress_and_then_the_score_and_the_new_timeline(new_tab):
    tab = new_tab(permissions=["clipboard-read", "clipboard-write"]).open()
    tab.button("Retrain").click()
    tab.button("Stop retraining").click()
    tab.button("Retrain").click()
    expect(tab["#activity"]).to_have_text("Retraining: 0%")
    tab.advisor.current = Status(3, "retraining", 0.4)
    expect(tab["#activity"]).to_have_text("Retraining: 40%")
    tab.advisor.timeline = lambda recording: TIMELINE
    tab.advisor.current = Status(4, "idle", score="A score.", problem="A problem.")
    expect(tab["#model-panel [role=status]"]).to_have_text("A problem.A score.")
    tab.until(lambda: tab.state("suggestions.length") == len(TIMELINE))
    tab.page.get_by_text("Train from the terminal").click()
    tab.button("Copy the command").click()
    tab.says("copied")
    copied = tab.page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("harlab fit ") and str(tab.out) in copied
