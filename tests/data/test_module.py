import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import write, write_ramps

from harlab import HarlabError, WindowDataModule


@pytest.fixture(scope="module")
def ramps(tmp_path_factory):
    return write_ramps(tmp_path_factory.mktemp("ramps"), people=5)


def ready(root, **settings):
    module = WindowDataModule(root, **{"augment": None, **settings})
    module.setup()
    return module


def seen(batches):
    """The people and instants in `batches`, read from the signal itself."""
    rows = torch.cat([batch.inputs["clock"][batch.present["clock"]] for batch in batches]).flatten(
        0, 1
    )
    return set((rows[:, 1] / 1000).round().int().tolist()), rows[:, 0]


@given(st.sampled_from([(1, 1), (2, 0.5), (0.5, 0.5), (1, 0.25)]), st.sampled_from([20, 48, 100]))
def test_windows_hold_the_signal_at_exactly_their_own_times(ramps, lengths, rate):
    window, hop = lengths
    module = ready(ramps, test=["p1"], window=window, hop=hop, rate=rate, run=4)
    batches = list(module.test_dataloader())
    ids = torch.cat([batch.ids[batch.target >= 0] for batch in batches])[:, 1]
    now = torch.cat([batch.inputs["clock"][batch.target >= 0] for batch in batches])[..., 0]
    inner = (ids * hop > 3) & (ids * hop < 57)
    assert ids[inner].diff().unique().tolist() == [1]
    expected = ((ids + 0.5) * hop - window / 2)[:, None] + torch.arange(round(window * rate)) / rate
    torch.testing.assert_close(now[inner], expected[inner], atol=2e-3, rtol=0)


def test_streams_with_their_own_rate_start_and_gaps_are_in_step(tmp_path):
    write_ramps(tmp_path, people=3)
    times = np.arange(10.3, 60, 1 / 33.3) + np.random.default_rng(0).normal(0, 0.002, 1656)
    times = times[(times < 20) | (times > 25.5)]
    for person in ("p1", "p2"):
        write(tmp_path / person / "r0" / "late.csv", {"time": times, "now": times})
    [batch] = ready(tmp_path, test=["p1"], val=["p3"], run=60).test_dataloader()
    assert (~batch.present["late"][0]).nonzero()[:, 0].tolist() == [*range(10), *range(20, 25)]
    torch.testing.assert_close(
        batch.inputs["late"][0, 26:59, :, 0],
        batch.inputs["clock"][0, 26:59, :, 0],
        atol=2e-3,
        rtol=0,
    )
    [batch] = ready(tmp_path, test=["p3"], run=60).test_dataloader()
    assert not batch.present["late"].any()
    assert batch.inputs["late"].isfinite().all()


@given(st.integers(0, 1000))
def test_nobody_is_on_two_sides_of_the_split(ramps, seed):
    module = ready(ramps, test=["p2"], seed=seed, augment={"noise": 0, "amplitude": 0}, epoch=6)
    loaders = module.train_dataloader(), module.val_dataloader(), module.test_dataloader()
    train, val, test = (seen(loader)[0] for loader in loaders)
    assert (test, len(val), train) == ({2}, 1, {1, 3, 4, 5} - val)


def test_the_ids_of_one_person_stay_together(tmp_path):
    write(write_ramps(tmp_path, people=6) / "dataset.yaml", "same_person: [[p1, p2], [p3, p4]]")
    for seed in range(6):
        module = ready(tmp_path, test=["p1"], seed=seed)
        train, val = seen(module.train_dataloader())[0], seen(module.val_dataloader())[0]
        assert train | val == {3, 4, 5, 6}
        assert {3, 4} <= train or {3, 4} <= val
    with pytest.raises(HarlabError, match="same person"):
        WindowDataModule(tmp_path, test=["p1"], val=["p2"])


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_with_one_person_validation_takes_blocks_of_time_behind_a_gap(tmp_path_factory, seed):
    root = write_ramps(tmp_path_factory.getbasetemp() / "alone", people=1, seconds=200)
    module = ready(root, seed=seed, augment={"noise": 0, "amplitude": 0}, epoch=10)
    train, val = seen(module.train_dataloader())[1], seen(module.val_dataloader())[1]
    assert module.split.val_by_time
    assert (train.round(decimals=1).unique()[:, None] - val).abs().min() > 4.8


def test_train_until_tests_on_the_rest_after_a_gap(ramps):
    module = ready(
        ramps, train_until=30, labelled=["p1", "p2", "p3"], augment={"noise": 0, "amplitude": 0}
    )
    people, times = seen(module.test_dataloader())
    assert (people, times.min()) == ({1, 2, 3}, pytest.approx(35, abs=0.01))
    assert seen(module.train_dataloader())[1].max() < 30.01


def test_statistics_come_from_all_of_the_training_people_and_nobody_else(ramps):
    mean, deviation = ready(ramps, test=["p5"], val=["p4"]).moments["clock"]
    assert mean.tolist() == pytest.approx([30, 2000], abs=0.02)
    assert deviation.tolist() == pytest.approx([60 / 12**0.5, np.std([1000, 2000, 3000])], rel=1e-3)


def test_pace_warps_signal_and_target_alike(ramps):
    augment = {"pace": 2, "noise": 0, "amplitude": 0, "splice": 0.2}
    paces = []
    for batch in ready(ramps, augment=augment, epoch=5).train_dataloader():
        now = batch.inputs["clock"][..., 0]
        inner = (now[..., 0] > 1) & (now[..., -1] < 59) & ((now[..., 24] + 0.05) % 5 > 0.1)
        assert torch.equal(batch.target[inner], (now[..., 24][inner] // 5 % 2).long())
        paces += ((now[..., -1] - now[..., 0])[inner] * 48 / 47).tolist()
    assert 0.499 < min(paces) < 0.7 < 1.5 < max(paces) < 2.001


def test_batches_repeat_with_the_seed_and_differ_between_epochs(workshop):
    def firsts(seed):
        loader = ready(workshop, val=["p01"], seed=seed, augment={}).train_dataloader()
        return [next(iter(loader)).inputs["wrist"] for _ in range(2)]

    one, again, other = firsts(0), firsts(0), firsts(1)
    assert all(map(torch.equal, one, again))
    assert not torch.equal(one[0], one[1])
    assert not torch.equal(one[0], other[0])


@pytest.mark.parametrize(
    ("description", "excluded", "classes", "targets"),
    [
        ("version: 1", [], ("Saw", "tap", "wipe"), [0, -1, 1, 0, 2]),
        ("unlabelled: as-null", [], ("null", "Saw", "tap", "wipe"), [1, 0, 2, 1, 3]),
        ("unlabelled: as-null", ["TAP"], ("null", "Saw", "wipe"), [1, 0, -1, 1, 2]),
    ],
)
def test_unlabelled_and_excluded_time(tmp_path, description, excluded, classes, targets):
    write(write_ramps(tmp_path, people=2, seconds=10) / "dataset.yaml", description)
    for person in ("p1", "p2"):
        labels = "start,end,label\n0,1,Saw\n2,3,tap\n3,4, saw \n4,5,wipe\n6,7,Saw\n"
        write(tmp_path / person / "r0" / "labels.csv", labels)
    module = ready(tmp_path, val=["p2"], exclude_labels=excluded)
    assert module.spec.classes == classes
    assert next(iter(module.val_dataloader())).target[0, :5].tolist() == targets


def test_channels_match_by_name_and_units_are_converted(tmp_path):
    write_ramps(tmp_path, people=2, seconds=10)
    time = np.arange(500) / 50
    write(tmp_path / "p1/r0/clock.csv", {"time": time, "a (g)": 1, "b": 2})
    write(tmp_path / "p2/r0/clock.csv", {"time": time, "B": 2, "A [m/s^2]": 9.80665})
    [batch] = ready(tmp_path, val=["p2"]).val_dataloader()
    assert batch.inputs["clock"][0, 5, 0].tolist() == pytest.approx([1, 2], abs=1e-3)
    write(tmp_path / "p2/r0/clock.csv", {"time": time, "b": 2})
    with pytest.raises(HarlabError, match="p2/r0, stream clock lacks the channels a"):
        ready(tmp_path, val=["p2"])


def test_clips_make_short_runs(tmp_path):
    module = ready(write_ramps(tmp_path, people=3, seconds=3, recordings=4), augment={})
    assert module.spec.run == 3
    assert (next(iter(module.train_dataloader())).target >= 0).float().mean() > 0.9


def test_a_recording_without_labels_is_not_taken_for_a_long_break(tmp_path):
    write(write_ramps(tmp_path, people=4) / "dataset.yaml", "unlabelled: as-null")
    (tmp_path / "p1/r0/labels.csv").unlink()
    write(tmp_path / "p2/r0/labels.csv", "start,end,comment\n0,5,sensor slipped\n")
    assert seen(ready(tmp_path, val=["p4"]).train_dataloader())[0] == {3}
