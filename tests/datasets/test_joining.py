import pytest
from samples import write

from harlab.cli.arguments import parse
from harlab.datasets import open_dataset
from harlab.errors import HarlabError


@pytest.fixture
def sites(tmp_path):
    for value, place in enumerate(["a/p1/day", "a/p2/day", "b/p1/day", "b/P2/night", "b/p3/day"]):
        write(tmp_path / place / "wrist.csv", f"time,x\n0,{value}\n1,9\n")
    return [tmp_path / "a", tmp_path / "b"]


def test_an_id_in_two_folders_is_one_person_and_keeps_both_recordings(sites, caplog):
    dataset = open_dataset(sites)
    values = {str(r): r.streams["wrist"].load().values[0, 0] for r in dataset.recordings}
    assert values == {"p1/a-day": 0, "p2/day": 1, "p1/b-day": 2, "P2/night": 3, "p3/day": 4}
    assert dataset.ids_of(["p2"]) == {"p2", "P2"}
    assert "Several folders have p1, p2" in caplog.text


def test_data_named_twice_is_refused(sites):
    with pytest.raises(HarlabError, match="read twice"):
        open_dataset([sites[0] / "p1", sites[1], sites[0]])


def test_folders_must_agree_on_what_unlabelled_time_is(sites):
    write(sites[0] / "dataset.yaml", "unlabelled: as-null")
    with pytest.raises(HarlabError, match="State the same `unlabelled`"):
        open_dataset(sites)
    write(sites[1] / "dataset.yaml", "unlabelled: as-null")
    assert open_dataset(sites).unlabelled_is_null


@pytest.mark.parametrize("command", ["fit", "finetune m", "evaluate m", "compare"])
def test_the_commands_take_one_folder_or_several(command):
    assert parse([*command.split(), "a"]).options["data"] == "a"
    assert parse([*command.split(), "a", "b"]).options["data"] == ["a", "b"]
