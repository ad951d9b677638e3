"""The manual's examples run, and its tables name every setting."""

import io
import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from samples import recording_of

import harlab
from harlab.apps.clustering import imbalance
from harlab.cli.arguments import parse
from harlab.io import devices
from harlab.io.description import Description
from harlab.models.architecture import build_encoder
from harlab.models.catalogue import TASKS
from harlab.models.recipes import shipped
from harlab.nn.encoders import base
from harlab.simulation import write_workshop
from harlab.training.recipe import schema_of
from harlab.training.study import Study

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    text = (ROOT / ("docs" if page[0].islower() else "") / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture(scope="module")
def desk(workshop, full_workshop, run, tmp_path_factory, language_weights):
    """What the manual takes for granted: a workshop, a second site, and two trained models."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(workshop, folder / "workshop")
    write_workshop(other := tmp_path_factory.mktemp("other"), workers=2, seconds=210, seed=1)
    for subject, source in (("p08", "p01"), ("p09", "p02")):
        (recording := folder / "new-site" / subject / "day").mkdir(parents=True)
        for name in ("wrist.csv", "labels.csv"):
            shutil.copy(other / source / "monday" / name, recording)
    shutil.copytree(run, folder / "run")
    brief = {
        "data.streams": ["wrist"],
        "trainer.max_epochs": 1,
        "data.epoch": 1,
        "data.batch_size": 8,
    }
    harlab.fit(workshop, "align", brief, out=folder / "aligner")
    return folder


class Verbs:
    """Stands in for the language model, whose own tests are in tests/labelling."""

    name, identity, at_once = "verbs", "verbs", 8

    def __init__(self, name):
        pass

    def answer(self, task, questions):
        return [
            next((verb for verb in ("sand", "polish") if verb in text), "none")
            for text in questions
        ]


PAGES = [
    "README.md",
    *sorted(path.name for path in ROOT.glob("docs/*.md") if blocks(path.name, "sh")),
]
PAGES += ["python.md"]
BRIEF = "--trainer.max_epochs 1 --data.epoch 1 --data.batch_size 8 --model.paces [1]"


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_the_commands_run(harlab_cli, desk, full_workshop, tmp_path, monkeypatch, page):
    """Those for several machines are only parsed."""
    text = "".join(blocks(page, "sh"))
    monkeypatch.chdir(tmp_path)
    for path in desk.iterdir() if page != "tutorial.md" else []:
        if not re.search(f"--out {path.name}\\s", text) or page == "finetuning.md":
            (tmp_path / path.name).symlink_to(path)
    for program in re.findall(r'(?m)^python -c "(.*)"', text):
        exec(program, {})
    if page == "labels.md":
        (tmp_path / "workshop").unlink()
        shutil.copytree(
            full_workshop, "workshop", ignore=shutil.ignore_patterns("*.mp4", "labels.csv")
        )
        heard = [(0, 30, "I sand it"), (30, 60, "I polish it")]
        monkeypatch.setattr("harlab.apps.labelling.speech.transcribe", lambda *_: heard)
        monkeypatch.setattr("harlab.apps.labelling.run.LocalModel", Verbs)
    for name in imbalance.MODELS.keys() - {"Ward"}:
        monkeypatch.delitem(imbalance.MODELS, name)
    for before, line in re.findall(r"(?m)^(.*?)\bharlab ([a-z].*)", text):
        line, _, source = line.partition(" < ")
        words = shlex.split(line, comments=True)
        if before:
            assert parse(words).command == words[0]
            continue
        words += BRIEF.split() * (words[0] in ("fit", "finetune", "compare"))
        words += BRIEF.split()[:4] * (words[0] == "pretrain")
        words += ["--synthesis.epochs", "1"] * ("ctgan" in words)
        rows = Path(source).read_bytes()[:20_000].rpartition(b"\n")[0] if source else b""
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(rows)))
        status, _, messages = harlab_cli(*words)
        assert status == 0, f"{line}: {messages}"
    if page in ("pretraining.md", "trust.md"):
        exec("\n".join(blocks(page, "python")), {"harlab": harlab})
    if page in ("python.md", "language.md"):
        exec("\n".join(blocks(page, "python")), names := {"torch": torch, "harlab": harlab})
        assert any(isinstance(x, pd.DataFrame) and len(x) for x in names.values())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["timeline", "models", "language", "finetuning"])
def test_a_notebook_runs_and_is_stored_without_outputs(
    language_weights, tmp_path, monkeypatch, name
):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / f"notebooks/{name}.ipynb").read_text())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    exec("\n".join("".join(cell["source"]) for cell in code), names := {})
    assert names["result"].subject.nunique() == 1
    assert not any(cell["outputs"] for cell in code)


def test_the_contributors_examples_work(tmp_path, monkeypatch):
    device, encoder = blocks("CONTRIBUTING.md", "python")
    monkeypatch.setattr(devices, "DEVICES", (eval(device, vars(devices).copy()),))
    signal = (
        recording_of(tmp_path, {"a.csv": "Tick,AX,AY,AZ,Batt\n900,1,2,3,4\n920,1,2,3,4\n"})
        .streams["a"]
        .load()
    )
    assert (signal.times.tolist(), signal.channels[0], signal.units) == (
        [0, 0.02],
        "acc_x",
        ("mg",) * 3,
    )
    monkeypatch.setitem(base.ENCODERS, "mean", None)
    exec(encoder, vars(base).copy())
    built = build_encoder({"name": "mean", "dropout": 0.2}, base.Shape(48, 6, 6, 16), trust=False)
    assert built(torch.zeros(2, 3, 48, 6), None).shape == (2, 3, 1, 16)


@pytest.mark.parametrize("name", ["commands", "api"])
def test_a_generated_page_is_current(name):
    stored = (ROOT / f"docs/{name}.md").read_text("utf-8")
    page = runpy.run_path(ROOT / f"docs/{name}.py")["page"]()
    assert page == stored, f"run python docs/{name}.py"


def test_the_python_reference_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text("utf-8")
    assert set(re.findall(r"(?m)^### (\w+)$", text)) == set(harlab.__all__)


def test_the_readme_links_every_page():
    linked = re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8"))
    assert set(linked) == {path.name for path in ROOT.glob("docs/*.md")}


def anchors_in(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_paths_lead_somewhere():
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("checkpoints/*.md")]:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
            target = path.parent / name if name else path
            assert target.exists(), f"{path.name}: {name}"
            assert not anchor or anchor in anchors_in(target), f"{path.name}: {name}#{anchor}"
    for path in re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs/papers.md").read_text("utf-8"))[1:]:
        assert (ROOT / "harlab" / path).exists(), path


@pytest.mark.parametrize(
    ("page", "schema"),
    [
        ("data.md", Description),
        ("dataset-yaml.md", Description),
        ("devices.md", Description),
        ("objects.md", Description),
        ("sync.md", Description),
        ("comparing.md", Study),
    ],
)
def test_the_yaml_examples_are_valid(page, schema):
    for block in blocks(page, "yaml")[: 2 if page == "objects.md" else 1]:
        assert schema.parse(yaml.safe_load(block), page).model_fields_set


def test_the_reference_names_every_recipe_and_key():
    text = "".join(
        (ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("recipes", "synthesis")
    )
    keys = {
        key
        for task in TASKS
        for section in ("data", "synthesis", "model", "trainer")
        for key in schema_of(task)().plain()[section]
    }
    assert {key for key in [*keys, *shipped()] if not re.search(f"`{key}[`.]", text)} == set()
