import io
from argparse import _SubParsersAction
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import create_autospec

import pytest

from harlab.apps.labelling.run import Labeller
from harlab.cli.arguments import parse, parser
from harlab.cli.commands import labels
from harlab.errors import HarlabError

RESUME = "--resume takes its settings from the run"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit", "DATA, the data folder, is missing"),
        ("fit --resume run --seed 0", RESUME),
        ("fit --resume run --train-until 0", RESUME),
        ("fit --resume run --config default", RESUME),
        ("fit --resume run --model.lr 1", RESUME),
        ("fit --resume run --overwrite", RESUME),
        ("fit data --seed 1 --data.seed 2", "--seed is short for --data.seed"),
        ("finetune run data --map imu", "such as imu=wrist"),
        ("finetune run data --map imu=a --map IMU=b", "gives imu two names"),
        ("finetune run data --tuning head --model.tuning full", "--tuning is short for"),
        ("predict run data --model.lr 1", "predict takes no recipe keys such as --model.lr"),
        ("cluster data --study imbalance --clusters 0", "--study has its own features"),
        ("cluster data --activities a b", "--activities belongs to --study"),
        ("compare data --data.seed 1", "compare takes --seeds"),
        ("compare data --streams imu --data.streams [video]", "not --data.streams"),
        ("compare data --study sos --data.streams [video]", "not --data.streams"),
        ("compare data --study sos --config default", "not allowed with"),
        ("compare data --folds 0", "a whole number from 1"),
        ("search run data", "is required"),
        ("search run data sanding --top 0", "a whole number from 1"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(capsys, line, message):
    with pytest.raises(SystemExit) as caught:
        parse(line.split())
    assert caught.value.code == 2
    assert message in capsys.readouterr().err


def test_a_model_has_no_use_for_a_dataset_description(harlab_cli):
    status, _, err = harlab_cli("inspect", "model.ckpt", "--dataset", "dataset.yaml")
    assert (status, "--dataset describes recordings" in err) == (1, True)


def test_only_typed_options_are_handed_on_and_shorthands_become_recipe_keys():
    options = parse(["fit", "data", "--seed", "0", "--model.lr=0.1", "--test", "p01"]).options
    overrides = {"data.seed": 0, "model.lr": 0.1, "data.test": ["p01"]}
    assert options == {"data": "data", "overrides": overrides}


def test_one_sentence_names_a_file():
    start = ["predict", "run", "data", "--sentences"]
    assert parse([*start, "a.txt"]).options["sentences"] == Path("a.txt")
    assert parse([*start, "a", "b"]).options["sentences"] == ["a", "b"]


def every_option(command, without=""):
    """The command's words, with all of its options but those named in `without`."""
    current, words = parser(), command.split()
    for name in words:
        [subparsers] = (a for a in current._actions if isinstance(a, _SubParsersAction))
        current = subparsers.choices[name]
    for action in sorted(current._actions[1:], key=lambda action: bool(action.option_strings)):
        if (action.option_strings or [action.metavar])[0] not in without.split():
            values = [] if action.nargs == 0 else [(action.choices or ["7"])[0]]
            words += action.option_strings + values
    return words


@pytest.mark.parametrize(
    ("command", "function", "without"),
    [
        ("demo", "apps.demo.demo", ""),
        ("inspect", "apps.inspect.run.inspect", ""),
        ("fit", "training.fit.fit", "--resume --print_config"),
        ("finetune", "training.finetune.finetune", "--print_config --map"),
        ("evaluate", "training.evaluate.evaluate", ""),
        ("predict", "apps.predict.predict", ""),
        ("search", "apps.search.Index", "--like"),
        ("compare", "training.compare.compare", "--study"),
        ("synthesize", "apps.synthesis.run.synthesize", ""),
        ("sync", "apps.sync.run.sync", ""),
        ("segment", "apps.segment.segment", ""),
        ("cluster", "apps.clustering.run.cluster", "--study --activities"),
        ("cluster", "apps.clustering.study.imbalance_study", "--clusters --model"),
        ("skill", "apps.skill.run.assess_skill", ""),
        ("stream", "inference.stream.stream", ""),
    ],
)
def test_a_commands_function_takes_all_of_its_options(
    harlab_cli, monkeypatch, command, function, without
):
    name = f"harlab.{function}"
    monkeypatch.setattr(
        name, create_autospec(resolve_name(name), side_effect=HarlabError("called"))
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    assert harlab_cli(*every_option(command, without)) == (1, "", "harlab: called\n")


@pytest.mark.parametrize("step", labels.STEPS)
def test_a_labelling_step_takes_all_of_its_options(harlab_cli, monkeypatch, step):
    labeller = create_autospec(Labeller)
    getattr(labeller.return_value, step).side_effect = HarlabError("called")
    monkeypatch.setattr("harlab.apps.labelling.run.Labeller", labeller)
    assert harlab_cli(*every_option(f"labels {step}")) == (1, "", "harlab: called\n")
