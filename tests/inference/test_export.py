import json
import shutil

import numpy as np
import pandas as pd
import pytest
import tiny_models
import torch

import harlab
from harlab.simulation import write_workshop

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.slow


def test_onnx_equals_torch_on_real_windows_of_any_number(harlab_cli, run, workshop, tmp_path):
    assert harlab_cli("export", run, "--out", tmp_path / "model.onnx")[0] == 0
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), harlab.load(run).model
    metadata = json.loads(session.get_modelmeta().custom_metadata_map["harlab"])
    assert metadata["spec"]["classes"] == list(model.spec.classes)
    data = harlab.WindowDataModule(workshop, test=["p05"], run=70)
    [(inputs, present, *_)] = data.test_dataloader()
    for count in (1, 3, 32, 70):
        windows = {name: x[:1, :count] for name, x in inputs.items()}
        masks = {name: mask[:1, :count] for name, mask in present.items()}
        feed = {name: x[0].numpy() for name, x in windows.items()}
        feed |= {f"{name}:present": mask[0].numpy() for name, mask in masks.items()}
        with torch.no_grad():
            expected = model.eval()(windows, masks)[0]
        np.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-4)


def test_onnx_gives_the_distances_where_they_are_asked_for(harlab_cli, run, workshop, tmp_path):
    assert harlab_cli("export", run, "--out", tmp_path / "model.onnx", "--distances")[0] == 0
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), harlab.load(run).model
    metadata = json.loads(session.get_modelmeta().custom_metadata_map["harlab"])
    [(inputs, present, *_)] = harlab.WindowDataModule(
        workshop, test=["p05"], run=70
    ).test_dataloader()
    feed = {name: x[0].numpy() for name, x in inputs.items()}
    feed |= {f"{name}:present": mask[0].numpy() for name, mask in present.items()}
    limit = metadata["calibration"]["familiarity"]["limit"]
    assert limit == model.calibration.familiarity.limit
    upside_down = feed | {name: -feed[name] for name in inputs}
    as_worn, negated = (session.run(["distances"], windows)[0] for windows in (feed, upside_down))
    with torch.no_grad():
        expected = model.eval().in_detail(inputs, present)["distances"][0]
    np.testing.assert_allclose(as_worn, expected, atol=1e-4)
    assert np.median(as_worn.min(1)) < min(limit, np.median(negated.min(1)))


def test_a_bundle_predicts_where_its_weights_cannot_be_had(
    harlab_cli, vit, encodec_folder, tmp_path, monkeypatch
):
    write_workshop(tmp_path / "data", workers=3, seconds=12)
    home = shutil.copytree(encodec_folder, tmp_path / "home/encodec").parent
    settings = {
        "data.streams": ["chest", "room"],
        "data.video.backbone": str(shutil.copy(vit, home)),
        "data.audio.backbone": str(home / "encodec"),
        "model.text_encoder": str(tiny_models.write_gtr(home / "gtr")),
        "data.epoch": 1,
        "trainer.max_epochs": 1,
    }
    run = harlab.fit(tmp_path / "data", "align", settings, out=tmp_path / "run")
    arguments = {"data": tmp_path / "data/p01", "sentences": tiny_models.SENTENCES}
    expected = harlab.load(run.folder).predict(**arguments)
    assert harlab_cli("export", run.folder, "--bundle", "--out", tmp_path / "packed")[0] == 0
    shutil.rmtree(home)
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "empty"))
    moved = (tmp_path / "packed").rename(tmp_path / "site")
    pd.testing.assert_frame_equal(harlab.load(moved).predict(**arguments), expected)
