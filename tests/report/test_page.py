import html
import re

import pandas as pd
import pytest
from browser import shown
from samples import recording_of

from harlab.files import as_csv
from harlab.recording import Segment
from harlab.report.figures import View, colours
from harlab.report.marks import marked_time
from harlab.report.page import render

AWKWARD = [
    "</script><img src=x>",
    "<b>bold</b>",
    "=1+1",
    "-fast",
    "'=quoted",
    'say "a, b"',
    "50%{x}",
]


@pytest.mark.slow
def test_a_browser_draws_every_figure_of_a_runs_report(run):
    body = shown(run / "report.html")
    assert re.findall(r'id="(\w+)"[^>]* class="js-plotly-plot"', body) == [
        "timeline",
        "confusion",
        "reliability",
        "kept",
        "time",
        "curves",
    ]
    assert {"true", "predicted", "wrist", "tighten"} <= set(
        re.findall(r">([^<]+)</(?:text|button)>", body)
    )


@pytest.mark.slow
def test_labels_stay_text_in_the_page(tmp_path):
    segments = [Segment(i, i + 1, (label,)) for i, label in enumerate(AWKWARD)]
    page = tmp_path / "page.html"
    page.write_text(render(AWKWARD[0], {}, [], [View(AWKWARD[1], segments)]), encoding="utf-8")
    body = shown(page)
    assert set(AWKWARD) <= {
        html.unescape(text) for text in re.findall(r">([^<]+)</(?:text|button)>", body)
    }
    assert "<img" not in re.sub(r'"[^"]*"', "", body)


def test_labels_stay_text_in_a_spreadsheet_and_read_back_unchanged(tmp_path):
    text = as_csv(pd.DataFrame({"start": -1.0, "end": 1.0, "label": AWKWARD}))
    assert not re.search(r",\"?[-=+@][^\d]", text)
    spans = recording_of(tmp_path, {"a.csv": "time,a\n-1,0\n1,0\n", "labels.csv": text}).spans()
    assert [span.values["label"] for span in spans] == AWKWARD


@pytest.mark.slow
def test_predict_writes_the_page_for_unlabelled_recordings(harlab_cli, run, workshop, tmp_path):
    harlab_cli("predict", run, workshop / "p05", "--out", tmp_path / "day.csv", "--report")
    page = (tmp_path / "day.html").read_text(encoding="utf-8")
    assert "Time per activity" in page
    assert "Per person" not in page
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page[: page.index("<script>")])


def test_no_class_gets_the_colour_of_a_mark():
    for count in (3, 12, 200):
        names = [f"class {number}" for number in range(count)]
        plain, marked = colours(names), colours(["Not worn", "unknown", *names])
        assert plain == marked
        assert len(set(marked.values())) == count + 3


def test_marked_time_counts_concurrent_rows_once():
    rows = [(0, 30, "a"), (10, 30, "b"), (30, 40, "unknown")]
    timeline = pd.DataFrame([("p", name, *row, 0.9) for name in "rs" for row in rows])
    assert marked_time(timeline) == (
        'Of the timeline\'s 80 s, 20 s (25.0%) is "unknown" and none is "not worn".'
    )
