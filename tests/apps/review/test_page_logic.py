"""Properties of the page's pure modules, which run in the browser."""

from itertools import pairwise

import pytest
from browser import window
from hypothesis import given
from hypothesis import strategies as st
from review_client import review_of


@pytest.fixture(scope="module")
def call(browser, plant, tmp_path_factory):
    """`call("time.ticks", ...)` calls that function of `time.js`."""
    script = """async ([name, parameters]) => {
      const [module, exported] = name.split(".");
      return (await import(`./static/${module}.js`))[exported](...parameters);
    }"""
    with review_of(plant, tmp_path_factory.mktemp("labels")) as client, window(browser) as opened:
        page = opened[0].new_page()
        page.goto(str(client.base_url))
        yield lambda name, *parameters: page.evaluate(script, [name, list(parameters)])


def span(start, end, label, **values):
    return {"start": start, "end": end, "values": {"label": label, **values}}


def seconds_of(text):
    parts = text.lstrip("\N{MINUS SIGN}").split(":")
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
    return -seconds if text.startswith("\N{MINUS SIGN}") else seconds


def covered(spans):
    return [second for row in spans for second in range(row["start"], row["end"])]


SPANS = st.lists(
    st.builds(
        lambda start, length, label: span(start, start + length, label),
        st.integers(0, 30),
        st.integers(1, 8),
        st.sampled_from("ab"),
    ),
    max_size=5,
    unique_by=str,
).map(lambda spans: sorted(spans, key=lambda row: (row["start"], row["end"])))


@given(st.floats(-100, 100_000), st.floats(-2.6, 6), st.integers(5, 15))
def test_ticks_are_few_and_in_view_and_each_reads_as_its_time(call, start, exponent, count):
    end = start + 10**exponent
    ticks = call("time.ticks", {"start": start, "end": end}, count)
    assert 1 <= len(ticks) <= count + 1
    for tick in ticks:
        assert start - 1e-9 <= tick["time"] <= end + 1e-9
        assert seconds_of(tick["text"]) == pytest.approx(tick["time"], abs=1e-7)


def test_the_clock_carries_what_it_rounds(call):
    texts = [call("time.clockText", seconds) for seconds in (59.97, 3599.96, -0.01, 28_743.2)]
    assert texts == ["1:00.0", "1:00:00.0", "0:00.0", "7:59:03.2"]


@given(SPANS)
def test_spans_take_as_many_lanes_as_overlap_at_once(call, spans):
    placed, seconds = call("spans.inLanes", spans), covered(spans)
    lanes = {place["lane"] for place in placed}
    assert len(lanes) == max(map(seconds.count, seconds), default=0)
    for lane in lanes:
        neighbours = pairwise(place["span"] for place in placed if place["lane"] == lane)
        assert all(first["end"] <= second["start"] for first, second in neighbours)


@given(SPANS)
def test_accepting_fills_exactly_the_free_seconds(call, spans):
    rows = [{"start": 0, "end": 10, "label": "unknown"}, {"start": 10, "end": 50, "label": "c"}]
    edit = call("spans.accepted", spans, rows, {"start": 5, "end": 45})
    assert covered(edit["added"]) == sorted({*range(10, 45)} - {*covered(spans)})
    assert not edit["removed"]


@given(SPANS, SPANS, SPANS, st.data())
def test_replaying_keeps_all_of_theirs_and_loses_none_of_mine(call, older, mine, theirs, data):
    mine = [span(row["start"], row["end"], "mine") for row in mine]
    theirs = [span(row["start"], row["end"], "theirs") for row in theirs]
    newer = [row for row in older if data.draw(st.booleans())] + theirs
    replaced = [[row] if data.draw(st.booleans()) else [] for row in older] + [[]] * len(mine)
    edits = [{"removed": old, "added": [new]} for old, new in zip(replaced, mine, strict=False)]
    replayed, spans = call("replay.replay", older, edits, newer), newer
    for edit in replayed["edits"]:
        assert call("spans.canApply", spans, edit)
        assert not {*covered(edit["added"])} & {*covered(theirs)}
        spans = call("spans.applied", spans, edit)
    waiting = replayed["conflict"]["added"] if replayed["conflict"] else []
    assert all(row in spans for row in theirs)
    assert all(row in spans + waiting for row in mine)


def test_joining_keeps_both_captions_and_refuses_to_lose_a_rating(call):
    first = span(0, 2, "saw", text="left", rating="3")
    second = span(3, 5, "Saw", text="right", model_labelled="label by review")
    with pytest.raises(Exception, match="differ in their rating"):
        call("spans.joined", [first, span(3, 5, "saw", rating="4")], first)
    assert call("spans.joined", [first, second], first)["added"] == [
        span(0, 5, "saw", text="left right", rating="3", model_labelled="label by review")
    ]
