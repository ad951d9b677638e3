"""The manual's examples run, and its tables name every setting."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

import harlab
from harlab.readers.description import Description
from harlab.tasks.catalogue import TASKS
from harlab.workflows.recipe import schema_of
from harlab.workflows.study import Study

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def beside_a_workshop(workshop, tmp_path, monkeypatch):
    shutil.copytree(workshop, tmp_path / "workshop")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["training.md", "language.md"])
def test_the_examples_run(harlab_cli, beside_a_workshop, language_weights, page):
    for line in blocks(page, "sh")[0].splitlines():
        words = shlex.split(line)[1:]
        brief = ["--trainer.max_epochs", 1, "--data.epoch", 1] * (words[0] in ("fit", "compare"))
        assert harlab_cli(*words, *brief)[0] == 0, line
    names = {"torch": torch, "harlab": harlab}
    exec("\n".join(blocks(page, "python")), names)
    assert any(isinstance(own, pd.DataFrame) and len(own) for own in names.values())


def test_the_notebook_runs(beside_a_workshop):
    cells, names = json.loads((ROOT / "notebooks/timeline.ipynb").read_text())["cells"], {}
    exec("\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "code"), names)
    assert set(names["timeline"].subject) == {"p04"}


@pytest.mark.parametrize(("page", "schema"), [("data.md", Description), ("training.md", Study)])
def test_the_yaml_examples_are_valid(page, schema):
    assert schema.parse(yaml.safe_load(blocks(page, "yaml")[0]), page).model_fields_set


def test_the_reference_names_every_recipe_key():
    text = "".join(
        (ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("recipes", "synthesis")
    )
    keys = {
        key
        for task in TASKS
        for section in ("data", "synthesis", "model", "trainer")
        for key in schema_of(task)().plain()[section]
    }
    assert {key for key in keys if not re.search(f"`{key}[`.]", text)} == set()
