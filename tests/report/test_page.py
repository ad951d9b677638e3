import html
import re
from pathlib import Path

import pandas as pd
import pytest
from browser import chromium, shown
from pages import check_on_a_phone
from samples import recording_of

from harlab.files import as_csv
from harlab.metrics.columns import _COLUMNS
from harlab.metrics.meanings import score_meanings
from harlab.recording import Segment
from harlab.report.figures import View, colours, duration, time_per_activity
from harlab.report.marks import marked_time
from harlab.report.page import render
from harlab.training.study import read_study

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


@pytest.mark.slow
def test_a_runs_report_explains_each_score_and_fits_a_phone(run):
    page = (run / "report.html").read_text(encoding="utf-8")
    explained = re.findall(r'</b> ([^<]+)<p class="hint">\w', page) + re.findall("<dt>(.*?)<", page)
    scores = ["macro F1 (test)", "macro F1, no null", "accuracy", "segment F1@50", "edit"]
    scores += ["per span", "calibration error", "null", "Precision", "Recall", "F1"]
    assert set(scores) <= set(explained)
    with chromium() as browser:
        check_on_a_phone(browser, run / "report.html")


def test_every_score_of_a_task_or_a_shipped_study_has_a_meaning():
    studies = (Path(__file__).parents[2] / "configs/studies").glob("*.yaml")
    for headings in [*_COLUMNS.values(), *(read_study(study).scores for study in studies)]:
        assert list(score_meanings(headings)) == list(headings.values())


def test_a_duration_has_the_unit_that_suits_it():
    texts = {0: "0 s", 0.04: "0.04 s", 2.64: "2.6 s", 24.2: "24 s", 119.7: "2 min", 270: "4.5 min"}
    assert {seconds: duration(seconds) for seconds in texts} == texts
    for seconds, unit, length in [(24, "seconds", 24), (600, "minutes", 10), (36000, "hours", 10)]:
        figure = time_per_activity({"true": {"sand": seconds}})
        assert (figure["layout"]["xaxis"]["title"]["text"], figure["data"][0]["x"]) == (
            unit,
            [length],
        )
