import pytest
from samples import write
from shifts import write_shift

import harlab


@pytest.fixture(scope="session")
def plant(tmp_path_factory):
    root = tmp_path_factory.mktemp("plant")
    for seed, name in enumerate(("ref1", "ref2")):
        write_shift(
            root / name / "mon",
            [60] * 4 + [110] * 3,
            seed=seed,
            ratings=["good"] * 4 + ["poor"] * 3,
        )
    write_shift(root / "new/mon", [60] * 5 + [125], "left", 2, ["nonsense"] * 6)
    write_shift(root / "new/tue", [90] * 6, "left", 3)
    write(
        root / "dataset.yaml",
        "recordings:\n  new/mon: {attributes: {knife: sharp}}\n  new/tue: "
        "{attributes: {knife: dull, load: 5}}",
    )
    return root


@pytest.fixture(scope="session")
def assessed(plant, tmp_path_factory):
    return harlab.assess_skill(plant, ["ref1", "ref2"], out=tmp_path_factory.mktemp("skill"))
