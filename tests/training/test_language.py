import io
import json
import shutil

import lightning as L
import numpy as np
import pandas as pd
import pytest
import torch
from building import QUIET
from samples import write, write_ramps
from tiny_models import SENTENCES

import harlab
from harlab.nn.caption_decoder import CaptionDecoder
from harlab.report.subtitles import webvtt

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("language_weights")]
BRIEF = {"data.epoch": 1, "trainer.max_epochs": 1}


def fit(workshop, folder, recipe, **more):
    settings = {"data.test": ["p05"], "data.epoch": 15, "trainer.max_epochs": 4, **more}
    return harlab.fit(workshop, recipe, settings | {"data.batch_size": 128}, out=folder)


@pytest.fixture(scope="module")
def captioner(workshop, language_weights, tmp_path_factory):
    return fit(workshop, tmp_path_factory.mktemp("caption"), "caption")


@pytest.fixture(scope="module")
def aligner(workshop, language_weights, tmp_path_factory):
    return fit(workshop, tmp_path_factory.mktemp("align"), "align")


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def label_at(workshop, row):
    spans = pd.read_csv(workshop / row.subject / row.recording / "labels.csv")
    middle = (row.start + row.end) / 2
    return spans.label[(spans.start <= middle) & (spans.end > middle)].item()


def test_a_captioner_learns_and_beats_always_answering_the_mean(captioner):
    metrics = captioner.metrics
    assert metrics["span_accuracy"] > 0.85
    assert metrics["cosine"] > (1 + metrics["cosine_of_mean"]) / 2
    assert metrics["cosine_no_null"] != metrics["cosine"]
    assert list(captioner.timeline) == [
        "subject",
        "recording",
        "start",
        "end",
        "text",
        "confidence",
    ]
    assert set(captioner.timeline.text) == {*SENTENCES[:4], "null"}


@pytest.mark.parametrize("task", ["captioner", "aligner"])
def test_a_checkpoint_predicts_without_its_sentence_encoder(request, workshop, monkeypatch, task):
    run = request.getfixturevalue(task)
    for name in ("model.ckpt", "last.ckpt"):
        assert torch.load(run.folder / name, weights_only=True)["harlab"]["task"] == task
    monkeypatch.setattr(harlab.nn.backbones.frozen, "load", None)
    pd.testing.assert_frame_equal(harlab.load(run.folder).predict(workshop / "p05"), run.timeline)


def test_predict_chooses_among_the_users_sentences_and_writes_subtitles(
    harlab_cli, captioner, workshop, tmp_path
):
    sentences = write(tmp_path / "list.txt", "\r\n\r\n".join(SENTENCES[:2]).encode("utf-16"))
    arguments = ["predict", captioner.folder, workshop / "p05", "--sentences", sentences]
    timeline = table(harlab_cli(*arguments, "--subtitles", tmp_path / "day.vtt")[1])
    assert set(timeline.text) == set(SENTENCES[:2])
    assert (tmp_path / "day.vtt").read_text().count(" --> ") == len(timeline)
    harlab_cli("predict", captioner.folder, workshop, "--subtitles", tmp_path / "all")
    assert len(list(tmp_path.glob("all/p0?/monday.vtt"))) == 5


def test_subtitles_are_webvtt():
    cues = [(-2, -1, "early"), (0.25, 3661.5, "a <b> --> c\n\nd"), (3661.5, 3700, "null")]
    assert webvtt(cues) == "WEBVTT\n\n00:00:00.250 --> 01:01:01.500\na &lt;b&gt; --&gt; c d\n"


@pytest.mark.parametrize("recipe", ["caption-free", "anymal"])
def test_a_frozen_language_model_learns_to_word_the_timeline(
    workshop, tmp_path, monkeypatch, recipe
):
    run = fit(workshop, tmp_path, recipe, **{"data.streams": ["wrist"], "data.epoch": 30})
    assert run.metrics["span_accuracy"] > 0.8
    stored = torch.load(tmp_path / "model.ckpt")
    assert not any("layers.0.self_attn" in name for name in stored["state_dict"])

    # Where the decoder says nothing, the timeline keeps the retrieved caption; so ask the decoder.
    model = harlab.load(tmp_path).model.eval()
    data = harlab.WindowDataModule(workshop, test=["p05"])
    outputs = torch.cat(L.Trainer(**QUIET).predict(model, data)).numpy()
    windows = data.predicted_windows()
    labels = pd.read_csv(workshop / "p05/monday/labels.csv")
    means = [
        outputs[windows.start.between(s.start, s.end - 1)].mean(0) for s in labels.itertuples()
    ]
    assert (labels.text == model.write(np.stack(means))).mean() > 0.8

    monkeypatch.setattr(CaptionDecoder, "write", lambda _, x, model: ["its words"] * len(x))
    assert set(harlab.load(tmp_path).predict(workshop / "p05").text) - {"null"} == {"its words"}


def test_captions_of_held_out_people_never_enter_the_bank(tmp_path):
    write_ramps(tmp_path, people=5, seconds=10)
    for person in range(1, 6):
        rows = f"start,end,Caption\n0,5,sand {person}\n5,10,drive {person}\n"
        write(tmp_path / f"p{person}/r0/labels.csv", rows)
    data = harlab.WindowDataModule(tmp_path, test=["p5"], val=["p4"], epoch=1)
    model = harlab.Captioner()
    trainer = L.Trainer(max_epochs=1, logger=False, enable_checkpointing=False)
    trainer.fit(model, data)
    assert {text[-1] for text in model.spec.classes} == set("123")
    assert trainer.callback_metrics["val/cosine"] > 0


def test_an_aligner_learns_and_states_gallery_and_chance(aligner):
    metrics = aligner.metrics
    assert metrics["top_1"] > 0.8
    assert (metrics["gallery"], metrics["chance_at_1"]) == pytest.approx((5, 0.2))
    pairs = {(row["from"], row["to"]): row for row in metrics["retrieval"]}
    assert {("wrist", "waist"), ("waist", "wrist"), ("(text)", "wrist")} <= pairs.keys()
    assert pairs["wrist", "waist"]["recall_at_5"] > 2 * pairs["wrist", "waist"]["chance_at_5"]


def test_class_descriptions_give_a_zero_shot_timeline(harlab_cli, aligner, workshop, tmp_path):
    sentences = write(tmp_path / "c.yaml", f"sand: {SENTENCES[2]}\ntighten: {SENTENCES[1]}\n")
    out = harlab_cli("predict", aligner.folder, workshop / "p05", "--sentences", sentences)[1]
    assert set(table(out).label) == {"sand", "tighten"}
    harlab_cli("evaluate", aligner.folder, workshop, "--sentences", sentences, "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["span_accuracy"] == 1
    assert set(metrics["per_stream"]) == {"wrist", "waist"}


def test_without_text_an_aligner_reads_no_labels(harlab_cli, workshop, tmp_path):
    data = shutil.copytree(workshop, tmp_path / "data", ignore=shutil.ignore_patterns("labels.csv"))
    metrics = fit(data, tmp_path / "run", "align").metrics
    assert metrics["recall_at_5"] > 2 * metrics["chance_at_5"]
    assert "top_1" not in metrics
    assert "trained without text" in harlab_cli("predict", tmp_path / "run", data)[2]
    assert (
        len(table(harlab_cli("search", tmp_path / "run", data, "--like", "p01/monday:1-3")[1]))
        == 10
    )


def test_excluded_classes_are_not_even_seen_unlabelled(tmp_path):
    write_ramps(tmp_path, people=3, seconds=30)
    for person in (1, 2, 3):
        rows = "start,end,label,text\n0,9,a,sand\n10,20,b,drive\n21,25,c,fetch\n"
        write(tmp_path / f"p{person}/r0/labels.csv", rows)
    quiet = {"noise": 0, "amplitude": 0}
    data = harlab.WindowDataModule(tmp_path, exclude_labels=["B"], augment=quiet, epoch=5)
    harlab.Aligner().build_for(data)
    now = torch.cat([batch.inputs["clock"][..., 0].flatten() for batch in data.train_dataloader()])
    assert (data.spec.classes, list(data.spec.descriptions)) == (("fetch", "sand"), ["a", "c"])
    assert not ((now > 10.05) & (now < 19.95)).any()
    assert (now > 26).any()


@pytest.mark.parametrize("task", ["captioner", "aligner"])
def test_search_finds_moments_by_sentence_and_by_example(request, harlab_cli, workshop, task):
    model = request.getfixturevalue(task).folder
    moments = table(harlab_cli("search", model, workshop, SENTENCES[2], "--top", 6)[1])
    assert list(moments) == ["subject", "recording", "start", "end", "score"]
    assert moments.score.is_monotonic_decreasing
    assert [label_at(workshop, row) for row in moments.itertuples()] == ["sand"] * 6
    best = moments.iloc[0]
    moment = f"{best.subject}/monday:{best.start}-{best.end}"
    alike = table(harlab_cli("search", model, workshop, "--like", moment, "--top", 5)[1])
    assert [label_at(workshop, row) for row in alike.itertuples()] == ["sand"] * 5
    assert alike.query("subject == @best.subject and start < @best.end and end > @best.start").empty


def test_a_second_search_runs_no_network_until_a_file_changes(
    aligner, workshop, tmp_path, monkeypatch
):
    data = shutil.copytree(workshop / "p01", tmp_path / "p01")
    first = harlab.Index(aligner.folder, data)
    with monkeypatch.context() as patch:
        patch.setattr(harlab.Predictor, "outputs", None)
        np.testing.assert_array_equal(harlab.Index(aligner.folder, data).points, first.points)
    shutil.copy(workshop / "p02/monday/wrist.csv", data / "monday")
    assert not np.allclose(harlab.Index(aligner.folder, data).points, first.points)


@pytest.mark.parametrize(
    ("labels", "arguments", "message"),
    [
        ("label\n0,5,a", "fit {data} --config caption", "filled column 'text'"),
        ("label,text\n0,5,a, ", "fit {data} --config caption", "filled column 'text'"),
        ("text\n0,5,sand", "fit {data} --config caption", "needs two captions"),
        ("label\n0,5,a", "fit {data} --config align", "has only clock"),
        (
            "text\n0,5,a\n5,9,b",
            "fit {data} --config anymal --model.language_model /no",
            "/no cannot",
        ),
        ("text", "fit {data} --config align --model.context bidirectional", "gives the pair away"),
        ("text", "search {run} {workshop} sand", "needs an aligner or a captioner"),
        ("text", "search {aligner} {workshop} --like p01/monday:90-95", "runs from 0 to 70"),
        ("text", "predict {run} {workshop} --sentences a b", "never learnt from text"),
        ("text", "predict {aligner} {workshop} --sentences a A", "two different sentences"),
    ],
)
def test_a_mistake_is_named(
    harlab_cli, run, aligner, workshop, tmp_path, labels, arguments, message
):
    for path in write_ramps(tmp_path, people=3, seconds=10).rglob("labels.csv"):
        write(path, f"start,end,{labels}\n")
    names = {"data": tmp_path, "run": run, "aligner": aligner.folder, "workshop": workshop}
    status, _, err = harlab_cli(*arguments.format(**names).split())
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
