import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harlab.cli import main
from harlab.simulation import write_workshop

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "workshop"
    write_workshop(folder, workers=5, seconds=70)
    return folder


@pytest.fixture(scope="session")
def run(workshop, tmp_path_factory):
    """The default recipe, trained on the workshop through the command line."""
    folder = tmp_path_factory.mktemp("runs") / "run"
    arguments = f"fit {workshop} --test p05 --out {folder} --trainer.max_epochs 5 --data.epoch 12"
    assert main(arguments.split()) == 0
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
