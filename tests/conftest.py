import gc
import os
import shutil
from pathlib import Path

import mvn_sender
import pandas as pd
import pytest
import timm
import tiny_models
import torch
from hypothesis import HealthCheck, Phase, settings
from threadpoolctl import threadpool_limits

import harlab
from harlab import HarlabError
from harlab.cli import main
from harlab.nn.backbones import frozen
from harlab.simulation import write_workshop

os.environ["OMP_NUM_THREADS"] = "1"  # the tests share the cores among themselves
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import onnxruntime themselves
torch.set_num_threads(1)
_POSE_WEIGHTS = Path(os.environ.get("HARLAB_WEIGHTS", ""), "pose_landmarker_full.task").absolute()
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    phases=[Phase.explicit, Phase.generate],  # shrinking a failure would take minutes
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left alone with one at the end."""
    slowest = ("test_docs", "test_multimodal", "test_export", "test_distributed", "test_synthesis")
    items.sort(key=lambda item: item.path.stem not in slowest)


def pytest_collection_finish():
    threadpool_limits(1)
    gc.freeze()  # what torch imports would otherwise be walked through again and again
    gc.set_threshold(20_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no NVIDIA card")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HARLAB_WEIGHTS", str(tmp_path_factory.mktemp("weights")))
        patch.setattr("harlab.vision.weights.ADDRESS", "nowhere")  # no test asks the publisher
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def pose_weights(private_cache):
    """Puts BlazePose into the tests' HARLAB_WEIGHTS, from the one that pytest was started with."""
    pytest.importorskip("ai_edge_litert")
    if not _POSE_WEIGHTS.is_file():
        pytest.skip(f"HARLAB_WEIGHTS has no {_POSE_WEIGHTS.name}")
    return Path(shutil.copy(_POSE_WEIGHTS, os.environ["HARLAB_WEIGHTS"]))


@pytest.fixture(scope="session")
def full_workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full") / "workshop"
    write_workshop(folder, workers=5, seconds=70)
    return folder


@pytest.fixture(scope="session")
def workshop(full_workshop, tmp_path_factory):
    """The IMUs alone, with the classes that they cannot tell apart joined."""
    folder = tmp_path_factory.mktemp("data") / "workshop"
    shutil.copytree(full_workshop, folder, ignore=shutil.ignore_patterns("*.mp4", "*.wav"))
    for path in folder.rglob("labels.csv"):
        path.write_text(path.read_text().replace("polish", "sand").replace("tools", "parts"))
    return folder


@pytest.fixture(scope="session")
def vit(tmp_path_factory):
    """A weights file of timm's smallest ViT, random, named after its architecture."""
    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("vit") / "test_vit.pth"
    torch.save(timm.create_model("test_vit").state_dict(), path)
    return path


@pytest.fixture(scope="session")
def encodec_folder(tmp_path_factory):
    """The real 24 kHz architecture with random weights, under the published file name."""
    torch.manual_seed(0)
    model = pytest.importorskip("encodec").EncodecModel.encodec_model_24khz(pretrained=False)
    folder = tmp_path_factory.mktemp("encodec")
    torch.save(model.state_dict(), folder / "encodec_24khz-d7cc33bc.th")
    return folder


@pytest.fixture(scope="session")
def language_weights(private_cache):
    """Tiny networks of the real architectures, where the recipes' own names find them."""
    folder = Path(os.environ["HARLAB_WEIGHTS"])
    tiny_models.write_bert(folder / "all-MiniLM-L6-v2")
    tiny_models.write_gtr(folder / "gtr-t5-base")
    tiny_models.write_llama(folder / "SmolLM2-135M-Instruct")
    return folder


@pytest.fixture
def hub(real_data, monkeypatch):
    """Loads published weights. Like the real data, they are for those who ask for them."""
    monkeypatch.delenv("HARLAB_WEIGHTS")

    def load(kind, name):
        try:
            return frozen.load(kind, name)
        except HarlabError as error:
            pytest.skip(str(error))

    return load


@pytest.fixture(scope="session")
def run(workshop, tmp_path_factory):
    """The default recipe, trained on the workshop through the command line."""
    folder = tmp_path_factory.mktemp("runs") / "run"
    arguments = f"fit {workshop} --test p05 --out {folder} --trainer.max_epochs 5 --data.epoch 12"
    assert main(arguments.split()) == 0
    return folder


@pytest.fixture(scope="session")
def suit_shop(tmp_path_factory):
    """Three workers in a simulated suit, with a causal model and skill references of theirs."""
    folder = tmp_path_factory.mktemp("suit")
    for seed, subject in enumerate(("p1", "p2", "p3")):
        poses, spans = mvn_sender.working([("lift", 8), ("bow", 9), ("idle", 4)] * 3, seed)
        (day := folder / "data" / subject / "day").mkdir(parents=True)
        pd.DataFrame(mvn_sender.table_of(poses)).to_csv(day / "body.csv", index=False)
        pd.DataFrame(spans, columns=["start", "end", "label"]).to_csv(
            day / "labels.csv", index=False
        )
    overrides = {"data.test": ["p3"], "data.epoch": 12, "trainer.max_epochs": 3}
    harlab.fit(folder / "data", "live", overrides, out=folder / "model")
    harlab.assess_skill(folder / "data", ["p1", "p2"], out=folder / "skill")
    return folder


@pytest.fixture
def harlab_cli(capsys):
    """Runs the command line in this process, and gives its exit status, output and messages."""

    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("HARLAB_DATA"):
        pytest.skip("HARLAB_DATA does not name the public data sets")
    return Path(os.environ["HARLAB_DATA"])
