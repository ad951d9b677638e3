"""`review --list` and the advisor, on the simulated workshop."""

import io
import shutil
import subprocess
import sys
import time
from contextlib import closing

import pandas as pd
import pytest

import harlab
from harlab.apps.review.advisor import Advisor
from harlab.errors import HarlabError
from harlab.training import label_folder


@pytest.fixture(scope="module")
def unlabelled(workshop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unlabelled") / "workshop"
    shutil.copytree(workshop, folder, ignore=shutil.ignore_patterns("labels.csv", "dataset.yaml"))
    return folder


@pytest.fixture
def listed(harlab_cli):
    def call(*words):
        status, output, messages = harlab_cli("review", *words)
        assert status == 0, messages
        return pd.read_csv(io.StringIO(output)), messages

    return call


def truth_of(workshop):
    return {str(r): r.spans() for r in harlab.open_dataset(workshop).recordings}


def labels_in(moments, truth):
    return {
        span.values["label"]
        for row in moments.itertuples()
        for span in truth[f"{row.subject}/{row.recording}"]
        if span.start <= (row.start + row.end) / 2 < span.end
    }


def test_a_short_list_shows_every_class_and_lasts_as_long_as_asked(workshop, unlabelled, listed):
    moments, _ = listed(unlabelled, "--list", 42.5)
    assert list(moments) == ["subject", "recording", "start", "end"]
    assert (moments.end - moments.start).sum() == pytest.approx(42.5)
    truth = truth_of(workshop)
    assert labels_in(moments, truth) == {s.values["label"] for row in truth.values() for s in row}
    assert listed(unlabelled, "--list", 42.5)[0].equals(moments)


def test_a_list_longer_than_the_data_has_each_second_once(unlabelled, listed):
    moments, messages = listed(unlabelled / "p01", "--list", 600)
    moments = moments.sort_values("start")
    assert moments.start.tolist()[1:] == moments.end.tolist()[:-1]
    assert (moments.end - moments.start).sum() == pytest.approx(70, abs=0.5)
    assert "only 70 s" in messages


def test_labelled_time_is_listed_only_when_no_other_is_left(unlabelled, tmp_path, listed):
    shutil.copytree(unlabelled / "p01", data := tmp_path / "data/p01")
    (data / "monday/labels.csv").write_text("start,end,label\n0,50,sand\n")
    assert listed(data, "--list", 16)[0].start.min() >= 50
    moments, messages = listed(data, "--list", 30)
    assert (moments.end - moments.start).sum() == pytest.approx(30)
    assert "labelled moments follow" in messages


def test_a_list_past_the_limit_is_refused(unlabelled, harlab_cli):
    status, output, messages = harlab_cli("review", unlabelled, "--list", 7201)
    assert status and not output and "at most 7200" in messages


def test_sound_alone_is_enough(full_workshop, listed):
    moments, _ = listed(full_workshop / "p01/monday/room.wav", "--list", 8)
    assert (moments.end - moments.start).sum() == pytest.approx(8)


def settled(advisor):
    for _ in range(6000):
        if (status := advisor.status()).activity == "idle":
            return status
        time.sleep(0.1)
    raise AssertionError(advisor.status())


def share_right(advisor, name, spans):
    rows = advisor.timeline(name)
    right = sum(
        max(0, min(row.end, span.end) - max(row.start, span.start))
        for row in rows
        for span in spans
        if row.label == span.values["label"]
    )
    return right / sum(span.end - span.start for span in spans)


def test_suggestions_follow_two_workers_labels_to_a_third(workshop, unlabelled, tmp_path):
    truth, dataset = truth_of(workshop), harlab.open_dataset(unlabelled)
    with closing(Advisor(dataset, unlabelled, tmp_path, {})) as advisor:
        before = settled(advisor)
        assert advisor.timeline("p03/monday") == [] and len(advisor.moments(5)) == 5
        with pytest.raises(HarlabError, match="two classes"):
            advisor.retrain()
        with pytest.raises(HarlabError, match="no signal"):
            advisor.similar("p01/monday", 500, 504, 3)
        for name in ("p01/monday", "p02/monday"):
            advisor.labels_changed(name, truth[name])
        assert settled(advisor).version > before.version
        assert share_right(advisor, "p05/monday", truth["p05/monday"]) > 0.8


def test_with_a_model_the_timeline_is_that_of_predict(run, unlabelled, tmp_path):
    data, predictor = unlabelled / "p05", harlab.load(run)
    with closing(Advisor(harlab.open_dataset(data), data, tmp_path, {}, str(run))) as advisor:
        assert settled(advisor).classes == predictor.spec.classes
        expected = predictor.predict(data)[["start", "end", "label", "confidence"]]
        assert advisor.timeline("p05/monday") == list(expected.itertuples(index=False))


def test_a_model_that_does_not_fit_is_a_problem_and_the_rest_goes_on(run, full_workshop, tmp_path):
    data = full_workshop / "p01/monday/room.wav"
    with closing(Advisor(harlab.open_dataset(data), data, tmp_path, {}, str(run))) as advisor:
        assert "The model reads" in settled(advisor).problem and advisor.moments(1)


def test_a_broken_recording_is_named_and_the_others_get_advice(run, unlabelled, tmp_path):
    data = shutil.copytree(unlabelled, tmp_path / "data")
    (data / "p02/monday/wrist.csv").write_text("")
    with closing(Advisor(harlab.open_dataset(data), data, tmp_path, {}, str(run))) as advisor:
        assert "Left out: p02/monday" in settled(advisor).problem
        assert advisor.timeline("p05/monday") and not advisor.timeline("p02/monday")
        assert "p02/monday" not in {moment.recording for moment in advisor.moments(50)}


def test_a_models_rows_take_the_new_name_of_a_class(run, unlabelled, tmp_path):
    data = unlabelled / "p05"
    with closing(Advisor(harlab.open_dataset(data), data, tmp_path, {}, str(run))) as advisor:
        version = settled(advisor).version
        before = [row.label for row in advisor.timeline("p05/monday")]
        advisor.classes_renamed({"sand": "Smoothing"})
        while advisor.status().version == version:
            time.sleep(0.05)
        after = [row.label for row in advisor.timeline("p05/monday")]
    assert "sand" in before and after == [name.replace("sand", "Smoothing") for name in before]


@pytest.mark.slow
@pytest.mark.parametrize(("labelled", "score"), [("p05", "the same people"), ("p01", "no score")])
def test_retraining_keeps_a_models_classes_and_scores_nothing_that_it_was_trained_on(
    run, workshop, unlabelled, tmp_path, labelled, score
):
    name, data = f"{labelled}/monday", unlabelled / labelled
    corrections = [span for span in truth_of(workshop)[name] if span.values["label"] != "sand"]
    spans, dataset = {name: corrections}, harlab.open_dataset(data)
    label_folder.write(tmp_path, dataset, spans)
    with closing(Advisor(dataset, data, tmp_path, spans, str(run))) as advisor:
        settled(advisor)
        advisor.retrain()
        advisor.stop_retraining()
        assert not settled(advisor).score and not list(tmp_path.glob("models/*"))
        advisor.retrain()
        status = settled(advisor)
    assert not status.problem and score in status.score
    assert harlab.load(status.model).spec.classes == harlab.load(run).spec.classes
    with closing(Advisor(dataset, data, tmp_path, spans, str(run))) as restarted:
        assert settled(restarted).score == status.score


def test_with_a_full_cache_the_advice_needs_no_torch(run, unlabelled, listed):
    words = ["review", str(unlabelled / "p05"), "--list", "8", "--model", str(run)]
    expected, _ = listed(*words[1:])
    program = f"import sys, harlab.cli; harlab.cli.main({words}); sys.exit('torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert pd.read_csv(io.StringIO(output)).equals(expected)


def test_under_as_null_the_pauses_are_suggested_as_null(workshop, tmp_path):
    truth = truth_of(workshop) | {"p05/monday": []}
    with closing(Advisor(harlab.open_dataset(workshop), workshop, tmp_path, truth)) as advisor:
        settled(advisor)
        assert "null" in {row.label for row in advisor.timeline("p05/monday")}
