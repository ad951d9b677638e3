import json
import shutil

import numpy as np
import pandas as pd
import pytest
from samples import swings, write, write_waves
from scipy.stats import ttest_rel

import harlab
from harlab.models.recipes import shipped
from harlab.recording import Dataset
from harlab.simulation import write_workshop
from harlab.training import latex
from harlab.training.paired import against_baselines
from harlab.training.study import Study

BRIEF = ["--trainer.max_epochs", 1, "--data.epoch", 1, "--data.batch_size", 4]
HEADLINES = {
    "classifier": "macro_f1",
    "forest": "macro_f1",
    "captioner": "cosine",
    "aligner": "recall_at_1",
}


def metrics_of(task="classifier", retrieval=None, **scores):
    """What `metrics.json` has of a run that gave these subjects these headline scores."""
    key = HEADLINES[task]
    per_subject = {name: {} if score is None else {key: score} for name, score in scores.items()}
    return {
        "task": task,
        "headline": key,
        key: 0,
        "per_subject": per_subject,
        "retrieval": retrieval,
    }


def difference_of(runs, baseline_runs, same_person=()):
    rows = {("old", ""): baseline_runs, ("new", ""): runs}
    [difference] = against_baselines(rows, Dataset("data", (), same_person)).values()
    return difference


@pytest.mark.parametrize("people", [2, 3, 12])
def test_the_interval_is_that_of_the_paired_t_test_on_means_over_seeds(people):
    new, old = np.random.default_rng(people).random((2, 3, people))
    runs, baseline_runs = (
        [metrics_of(**{f"p{person}": score}) for (_, person), score in np.ndenumerate(scores)]
        for scores in (new, old)
    )
    difference = difference_of(runs, baseline_runs[::-1])
    interval = ttest_rel(new.mean(0), old.mean(0)).confidence_interval(0.95)
    assert (difference.low, difference.high) == pytest.approx(interval)
    assert (difference.mean, difference.people) == pytest.approx(((new - old).mean(), people))


def test_ids_of_one_person_count_once_and_only_people_that_both_scored_count():
    difference = difference_of(
        [metrics_of("forest", a=0.9, a2=0.5, a3=0.4, b=0.8, c=0.1, d=0.2)],
        [metrics_of(a3=0.5, b=0.5, d=None, e=0.9)],
        same_person=(("a", "a2"), ("a2", "a3")),
    )
    interval = ttest_rel([0.6, 0.8], [0.5, 0.5]).confidence_interval()
    assert (difference.people, difference.low, difference.high) == pytest.approx((2, *interval))


def test_equal_rows_differ_by_zero():
    runs = [metrics_of(a=0.9, b=0.5)]
    assert str(difference_of(runs, runs)) == (
        "new against old: macro F1 +0.000 (95% interval +0.000 to +0.000, 2 people)."
    )


@pytest.mark.parametrize(
    ("run", "baseline", "mean", "reason"),
    [
        (metrics_of(a=0.75, b=0.1), metrics_of(a=0.5), 0.25, "only one person"),
        (metrics_of(a=0.75), metrics_of(b=0.5), None, "no person"),
        (metrics_of("captioner", a=1, b=0), metrics_of(a=0, b=0), None, "cosine and macro F1"),
        (
            metrics_of("aligner", [{"to": "wrist"}], a=1, b=0),
            metrics_of("aligner", [{"to": "wrist"}, {"to": "(text)"}], a=0, b=0),
            None,
            "R@1 between streams and R@1 are different",
        ),
    ],
)
def test_what_cannot_be_estimated_is_left_out_with_the_reason(run, baseline, mean, reason):
    difference = difference_of([run], [baseline])
    assert (difference.mean, difference.low, difference.high) == (mean, None, None)
    assert reason in str(difference)
    assert reason in " ".join(difference.cells())


def test_the_baseline_is_the_first_of_the_column_or_else_of_the_study():
    rows = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "y"), ("", "z")]
    runs = {row: [metrics_of(p=0.5)] for row in rows}
    differences = against_baselines(runs, Dataset("data", ())).values()
    assert {difference.row: difference.baseline for difference in differences} == {
        "b, x": "a, x",
        "b, y": "a, y",
        "z": "a, x",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("R&D_1: 50% #2 $3", r"R\&D\_1: 50\% \#2 \$3"),
        (r"\textbf{a}", r"\textbackslash{}textbf\{a\}"),
        ("a^b~c", r"a\textasciicircum{}b\textasciitilde{}c"),
        ("<|>", r"\textless{}\textbar{}\textgreater{}"),
        ("[1] *", "{[}1{]} {*}"),
        ("two\n\nparagraphs\x00", "two paragraphs"),
        ("--seed k-1", "-{}-seed k-1"),
        ("-0.5 ± 0.1", r"$-$0.5 $\pm$ 0.1"),
        ("Gro\u0308ße λ", r"Größe \unicodechar{λ}{03BB}"),
    ],
)
def test_text_stays_text_in_latex(text, expected):
    assert latex.escape(text) == expected


@pytest.mark.slow
def test_every_output_has_the_difference_and_keeps_the_users_text(tmp_path):
    data = write_waves(tmp_path / "data")
    shutil.copytree(data / "p3", data / "p4")
    write(data / "dataset.yaml", "same_person: [[p3, p4]]")
    study = Study(
        title="R&D",
        rows=[
            {"name": "one_tree", "config": "forest", "set": {"model.statistics": ["median"]}},
            {"name": "100% <b>", "config": "forest"},
        ],
        set={"model.trees": 1},
        scores={"accuracy": "#right"},
    )
    comparison = harlab.compare(data, study, folds="person", out=(out := tmp_path / "out"))
    old, new = (
        [
            np.mean([scores["macro_f1"] for scores in metrics["per_subject"].values()])
            for metrics in (json.loads((out / run / "metrics.json").read_text()) for run in runs)
        ]
        for _, runs in pd.read_csv(out / "runs.csv").groupby("name", sort=False).run
    )
    low, high = ttest_rel(new, old).confidence_interval()
    results = pd.read_csv(out / "results.csv")
    before = ["name", "column", "accuracy", "accuracy_std", "parameters", "macs", "runs"]
    assert list(results)[:7] == before
    assert results.iloc[0, 7:].isna().all()
    assert results.iloc[1, 7:].to_dict() == pytest.approx(
        {
            "baseline": "one_tree",
            "difference_of": "macro F1",
            "difference": np.mean(new) - np.mean(old),
            "difference_low": low,
            "difference_high": high,
            "people": 3,
        },
        abs=1e-4,
    )
    interval = f"{low:+.3f} to {high:+.3f}"
    assert interval in comparison.notes[0]
    page = (out / "report.html").read_text("utf-8")
    assert interval in page
    assert all(f"<dt>{term}</dt>" in page for term in ("#right", "MACs", "95% interval"))
    tex = (out / "results.tex").read_text("utf-8")
    assert r"\caption{R\&D}" in tex
    assert "\\toprule\n" r"model & \#right & parameters & MACs & runs \\" "\n\\midrule\n" in tex
    assert r"100\% \textless{}b\textgreater{} & one\_tree & macro F1 & " in tex


@pytest.mark.slow
def test_a_single_row_gets_its_latex_table_and_no_difference(tmp_path):
    study = Study(rows=[{"name": "forest", "config": "forest", "set": {"model.trees": 1}}])
    data, out = write_waves(tmp_path / "data"), tmp_path / "out"
    assert harlab.compare(data, study, {"data.test": ["p3"]}, out=out).notes == []
    assert (out / "results.tex").read_text("utf-8").count(r"\begin{tabular}") == 1
    assert pd.read_csv(out / "results.csv").difference.isna().all()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    write_workshop(folder, workers=2, seconds=10)
    return folder


OPENMARCIE = [name for name in shipped("study") if "marcie" in name]


@pytest.mark.slow
@pytest.mark.parametrize(("study", "rows"), list(zip(OPENMARCIE, (2, 4, 4, 7, 7, 7), strict=True)))
def test_every_openmarcie_study_writes_its_table(
    harlab_cli, tiny, vit, encodec_folder, tmp_path, language_weights, study, rows
):
    # As on a site without internet: the recipes' weights are found by name in one folder.
    shutil.copytree(encodec_folder, language_weights / "encodec", dirs_exist_ok=True)
    split = ["--test", "p02", "--val", "p03", "--data.video.backbone", vit]
    data = shutil.copytree(tiny, tmp_path / "data")
    write_workshop(tmp_path / "site", workers=1, seconds=30, seed=1)
    (tmp_path / "site/p01").rename(data / "p03")
    status, out, err = harlab_cli(
        "compare", data, "--study", study, *split, *BRIEF, "--out", tmp_path
    )
    assert status == 0, err
    results = pd.read_csv(tmp_path / "results.csv")
    assert len(results) == rows
    assert results.parameters.nunique() > 1
    assert (results.macs > 0).all()
    assert out.count("no interval, as only one person") == rows - 1


@pytest.mark.slow
def test_compare_crosses_subsets_folds_and_seeds_and_goes_on_where_it_stopped(
    harlab_cli, workshop, tmp_path
):
    options = "--streams wrist wrist+waist --folds 2 --seeds 0 1"
    options += " --model.paces [1] --model.encoder.kernels 0"
    arguments = ["compare", workshop, *options.split(), *BRIEF, "--out", tmp_path]
    _, table, _ = harlab_cli(*arguments)
    runs, results = (pd.read_csv(tmp_path / name) for name in ("runs.csv", "results.csv"))
    assert results.name.tolist() == ["default: wrist", "default: wrist + waist"]
    assert sorted(set(runs.test)) == ["p01 p03 p05", "p02 p04"]
    scores = runs.macro_f1[:4]
    assert (results.macro_f1[0], results.macro_f1_std[0]) == pytest.approx(
        (scores.mean(), scores.std()), abs=1e-4
    )
    assert "±" in table
    assert "default: wrist + waist against default: wrist: macro F1" in table
    assert "5 people" in table

    (tmp_path / runs.run[5] / "metrics.json").unlink()
    _, again, messages = harlab_cli(*arguments)
    assert (again, messages.count("Run "), "Run 6 of 8" in messages) == (table, 1, True)


@pytest.mark.slow
def test_python_compares_recipes_by_name_and_other_arrays_are_trained_anew(tmp_path):
    X, y, groups = swings(each=6)
    brief = {"data.test": ["p4"], "data.epoch": 1, "data.batch_size": 8, "trainer.max_epochs": 1}
    for examples, runs in ((X, 2), (X.copy(), 2), (2 * X, 4)):
        data = harlab.WindowDataModule.from_arrays(examples, y, groups, rate=50).dataset
        comparison = harlab.compare(data, ["default", "deepconvlstm"], brief, out=tmp_path)
        assert comparison.summary["name"].tolist() == ["default", "deepconvlstm"]
        assert len(list(tmp_path.glob("runs/*"))) == runs
