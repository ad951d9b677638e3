"""The manual's examples run, and its tables name every setting."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
import yaml

from harlab.readers.description import Description
from harlab.workflows.recipe import Recipe
from harlab.workflows.study import Study

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.fixture
def beside_a_workshop(workshop, tmp_path, monkeypatch):
    shutil.copytree(workshop, tmp_path / "workshop")
    monkeypatch.chdir(tmp_path)


def test_the_commands_run(harlab_cli, beside_a_workshop):
    for line in blocks("training.md", "sh")[0].splitlines():
        words = shlex.split(line)[1:]
        brief = ["--trainer.max_epochs", 1, "--data.epoch", 1] * (words[0] in ("fit", "compare"))
        assert harlab_cli(*words, *brief)[0] == 0, line


def test_the_python_examples_run(beside_a_workshop):
    names = {"torch": torch}
    exec("\n".join(blocks("training.md", "python")), names)
    assert names["timeline"].end.max() == pytest.approx(70, abs=0.05)


def test_the_notebook_runs(beside_a_workshop):
    cells, names = json.loads((ROOT / "notebooks/timeline.ipynb").read_text())["cells"], {}
    exec("\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "code"), names)
    assert set(names["timeline"].subject) == {"p04"}


@pytest.mark.parametrize(("page", "schema"), [("data.md", Description), ("training.md", Study)])
def test_the_yaml_examples_are_valid(page, schema):
    assert schema.parse(yaml.safe_load(blocks(page, "yaml")[0]), page).model_fields_set


def test_the_reference_names_every_recipe_key():
    text = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    keys = {key for section in Recipe().plain().values() for key in section}
    assert {key for key in keys if not re.search(f"`{key}[`.]", text)} == set()
