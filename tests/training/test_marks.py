"""What becomes of the timeline's `unknown` and `not worn`, and of the input's corrections."""

import html
import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from browser import shown
from samples import write, write_ramps

import harlab
from harlab.data.truth import segments_of
from harlab.datasets import open_dataset

pytestmark = pytest.mark.slow
ROWS = [(0, 20, "tighten", 0.9), (20, 30, "unknown", 0.6), (30, 50, "not worn", 1.0)]
ROWS += [(50, 60, "tighten", 0.7)]
NOTE = "<i>turned</i>"


@pytest.fixture
def marked(monkeypatch):
    """Every recording gets `ROWS`, and the wrists of p04 and p05 a note."""
    read = harlab.Predictor.read

    def timeline(predictor, recordings, outputs, choices=None):
        rows = [(recordings[i].subject, recordings[i].name, *row) for i in outputs for row in ROWS]
        columns = ["subject", "recording", "start", "end", predictor.model.COLUMN, "confidence"]
        return pd.DataFrame(rows, columns=columns).astype({"start": float, "end": float})

    def read_with_notes(predictor, recordings, *arguments, **options):
        tracks = read(predictor, recordings, *arguments, **options)
        for recording, by_stream in zip(recordings, tracks, strict=True):
            if recording.subject >= "p04":
                by_stream["wrist"] = replace(by_stream["wrist"], notes=(NOTE,))
        return tracks

    monkeypatch.setattr(harlab.Predictor, "timeline", timeline)
    monkeypatch.setattr(harlab.Predictor, "read", read_with_notes)


def test_evaluate_scores_and_draws_marks_and_corrections(
    marked, harlab_cli, run, workshop, tmp_path
):
    subjects = ["--subjects", "p03", "p04", "p05", "--streams", "wrist"]
    _, out, _ = harlab_cli("evaluate", run, workshop, *subjects, "--out", tmp_path / "run")
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["seconds_unknown"], metrics["seconds_not_worn"]) == (30, 60)
    assert f"Calibration error: {metrics['calibration_error']:.3f}" in out
    assert f"wrist: {NOTE}" in out

    fills = """for (const bars of document.querySelectorAll("#timeline .trace.bars"))
        document.querySelector("main").append(`[${bars.__data__[0].trace.name}: ` +
            `${bars.querySelector("path").style.fill.startsWith("url") ? "pattern" : "plain"}]`)"""
    body = shown(tmp_path / "run/report.html", fills)
    assert set(re.findall(r"\[([\w ]+): pattern\]", body)) == {"unknown", "not worn"}
    assert "[tighten: plain]" in body
    assert {"reliability", "kept"} <= set(re.findall(r'id="(\w+)" class="js-plotly-plot"', body))
    table = body[body.index("Corrections of the input") :]
    cells = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>([^<]*)</td>", table)]
    assert cells[-4:] == ["p04/monday", f"wrist: {NOTE}", "p05/monday", f"wrist: {NOTE}"]


def test_unworn_time_is_missed_where_unlabelled_time_is_null(run, workshop, tmp_path, monkeypatch):
    read = harlab.Predictor.read

    def taken_off_after_40_s(predictor, *arguments):
        changes = {"covered": [(0.0, 40.0)], "unworn": ((40.0, 70.0),)}
        return [
            {name: replace(track, **changes) for name, track in by_stream.items()}
            for by_stream in read(predictor, *arguments)
        ]

    monkeypatch.setattr(harlab.Predictor, "read", taken_off_after_40_s)
    data = shutil.copytree(workshop / "p05", tmp_path / "data/p05").parent
    write(data / "p05/monday/labels.csv", "start,end,label\n0,10,tighten\n")
    write(data / "dataset.yaml", "unlabelled: as-null")
    metrics = harlab.evaluate(run, data, streams=["wrist"], out=tmp_path / "run").metrics
    assert (metrics["seconds"], metrics["seconds_not_worn"]) == (70, 30)


def test_predict_sums_up_the_marks_and_subtitles_them(marked, harlab_cli, run, workshop, tmp_path):
    _, _, messages = harlab_cli("predict", run, workshop / "p05", "--subtitles", tmp_path / "a.vtt")
    assert '10 s (16.7%) is "unknown" and 20 s (33.3%) is "not worn"' in messages
    assert "00:00:30.000 --> 00:00:50.000\nnot worn" in (tmp_path / "a.vtt").read_text()


def test_marks_are_no_work_for_skill(marked, run, workshop, tmp_path):
    data = shutil.copytree(workshop, tmp_path / "data", ignore=shutil.ignore_patterns("labels.csv"))
    predicted = harlab.assess_skill(data, ["p01", "p02"], run, out=tmp_path / "predicted")
    assert any(f"wrist: {NOTE}" in note for note in predicted.metrics["notes"])
    assert "Corrections of the model" in (predicted.folder / "report.html").read_text()
    harlab.load(run).predict(data).to_csv(data / "labels.csv", index=False)
    read_back = harlab.assess_skill(data, ["p01", "p02"], out=tmp_path / "read back")
    for skill in (predicted, read_back):
        worker = skill.metrics["workers"]["p05"]
        assert set(pd.read_csv(skill.folder / "spans.csv").label) == {"tighten"}
        assert b"worn" not in (skill.folder / "references.npz").read_bytes()
        assert (worker["cycles"], worker["cycle_times"]) == (2, [])
        seconds = {use: share * worker["seconds"] for use, share in worker["shares"].items()}
        assert [seconds[use] for use in ("active", "unknown", "not worn")] == pytest.approx(
            [30, 10, 20], abs=0.01
        )
        assert skill.tables["Time"][0][-2:] == ["unknown", "not worn"]


@pytest.fixture(scope="module", params=["caption", "align"])
def text_model(request, language_weights, workshop, tmp_path_factory):
    settings = {"data.test": ["p05"], "data.epoch": 1, "trainer.max_epochs": 1}
    return harlab.fit(workshop, request.param, settings, out=tmp_path_factory.mktemp("text")).folder


def take_off(monkeypatch, subject):
    """As for sensors that were never worn, the subject's recordings get no windows."""
    outputs = harlab.Predictor.outputs

    def worn_outputs(predictor, recordings, tracks):
        return {
            index: out._replace(steps=out.steps[:0], values=out.values[:0], covered=[])
            if recordings[index].subject == subject
            else out
            for index, out in outputs(predictor, recordings, tracks).items()
        }

    monkeypatch.setattr(harlab.Predictor, "outputs", worn_outputs)


@pytest.mark.parametrize("has_windows", [True, False])
def test_marks_are_misses_for_a_text_model(
    text_model, marked, workshop, tmp_path, monkeypatch, has_windows
):
    monkeypatch.setitem(globals(), "ROWS", ROWS[1:3])
    if not has_windows:
        take_off(monkeypatch, "p05")
    metrics = harlab.evaluate(text_model, workshop, streams=["wrist"], out=tmp_path).metrics
    keys = ["cosine", "cosine_of_caption", "accuracy"] if "accuracy" in metrics else ["top_1"]
    assert {metrics[key] for key in keys} == {0}
    assert (metrics["seconds_unknown"], metrics["seconds_not_worn"]) == (10, 20)


def test_search_passes_over_a_recording_that_was_never_worn(text_model, workshop, monkeypatch):
    take_off(monkeypatch, "p02")
    index = harlab.Index(text_model, workshop)
    assert set(index.search("sanding", top=1000).subject) == {"p01", "p03", "p04", "p05"}
    with pytest.raises(harlab.HarlabError, match="nor at any time"):
        index.like("p02/monday", 1, 3)
    with pytest.raises(harlab.HarlabError, match="no sensor was worn"):
        harlab.Index(text_model, workshop / "p02")


@pytest.mark.parametrize(
    ("column", "labels"),
    [("confidence", ["a", "null"]), ("other", ["a", "unknown", "not worn", "null"])],
)
def test_the_marks_of_a_timeline_read_back_are_unlabelled_time(tmp_path, column, labels):
    write_ramps(tmp_path, people=1)
    rows = f"start,end,label,{column}\n0,5,a,1\n5,9,unknown,1\n9,20,not worn,1\n"
    write(tmp_path / "p1/r0/labels.csv", rows)
    segments = segments_of(open_dataset(tmp_path).recordings[0].spans(), "label", (), [(0, 60)])
    assert [segment.labels[0] for segment in segments] == labels
    assert segments[-1].start == 20
