import numpy as np
import pytest
from samples import write
from wearer import ACC, GYRO, worn

from harlab import HarlabError, open_dataset
from harlab.data.imus import imus_of, with_one_imu


def recordings(root, **tables):
    for name, table in tables.items():
        write(root / f"p1/day/{name}.csv", table.to_csv(index=False))
    return open_dataset(root).recordings


def signal_of(root, wanted=(), **tables):
    [recording] = with_one_imu(recordings(root, **tables), wanted)
    return recording.streams["imu"].load()


def named(table, columns, *names):
    return table[["time", *columns]].rename(columns=dict(zip(columns, names, strict=True)))


def test_other_names_and_orders_give_the_same_six_channels(tmp_path):
    table = worn(5)
    other = named(table, [*GYRO, *ACC[::-1]], "gx", "gy", "gz", "az (g)", "ay (g)", "ax (g)")
    signal = signal_of(tmp_path, watch=other.assign(temperature=np.sin(table.time)))
    assert (signal.channels, signal.units[:3]) == ((*ACC, *GYRO), ("g",) * 3)
    np.testing.assert_allclose(signal.values, table[[*ACC, *GYRO]], atol=1e-6)


def test_vectors_in_two_files_keep_their_own_times(tmp_path):
    table = worn(5)
    slower = named(table, GYRO, *"xyz")[::2]
    signal = signal_of(tmp_path, accelerometer=named(table, ACC, *"xyz"), gyroscope=slower)
    np.testing.assert_allclose(signal.values[:, :3], table[list(ACC)], atol=1e-6)
    np.testing.assert_allclose(signal.values[::2, 3:], slower[[*"xyz"]], atol=1e-6)
    assert np.isnan(signal.values[1::2, 3:]).all()


def test_the_acceleration_with_gravity_is_preferred(tmp_path):
    table = worn(5)
    both = table.assign(**{f"linear_{name}": table[name] / 9 for name in ACC})
    signal = signal_of(tmp_path, phone=both[both.columns[::-1]])
    np.testing.assert_allclose(signal.values[:, :3], table[list(ACC)], atol=1e-6)


def test_of_two_sensors_in_one_table_the_advised_one_is_read(tmp_path):
    ankle, hand = worn(5), worn(5, seed=1)
    suit = (
        ankle.set_index("time")
        .add_prefix("ankle_")
        .join(hand.set_index("time").add_prefix("hand_"))
    )
    assert list(imus_of(recordings(tmp_path, suit=suit.reset_index()))) == [
        "suit_ankle",
        "suit_hand",
    ]
    with pytest.raises(HarlabError, match="--streams suit_ankle"):
        signal_of(tmp_path)
    signal = signal_of(tmp_path, ["suit_hand"])
    np.testing.assert_allclose(signal.values, hand[[*ACC, *GYRO]], atol=1e-6)


def test_a_gyroscope_alone_is_no_imu(tmp_path):
    with pytest.raises(HarlabError, match="wrist has no acceleration"):
        signal_of(tmp_path, wrist=worn(5)[["time", *GYRO]])


def test_a_sensor_that_has_its_table_s_name_can_be_chosen(tmp_path):
    first, second = worn(5), worn(5, seed=1)
    table = first.assign(**{f"acc2_{axis}": second[f"acc_{axis}"] for axis in "xyz"})
    signal = signal_of(tmp_path, ["Walk"], walk=table)
    np.testing.assert_allclose(signal.values[:, :3], first[list(ACC)], atol=1e-6)


@pytest.mark.parametrize(("wanted", "gain"), [((), 1), (["accelerometer"], 0.5)])
def test_of_two_accelerations_the_named_or_else_the_total_one_is_read(tmp_path, wanted, gain):
    total = named(worn(5), ACC, *"xyz")
    other = total.assign(**{axis: total[axis] / 2 for axis in "xyz"})
    signal = signal_of(tmp_path, wanted, accelerometer=other, totalacceleration=total)
    np.testing.assert_allclose(signal.values, gain * total[[*"xyz"]], atol=1e-6)


def test_a_bare_vector_is_an_imu_only_when_named_or_alone(tmp_path):
    bare = named(worn(5), GYRO, *"xyz").assign(x=lambda table: 30 * table.time)
    assert list(imus_of(recordings(tmp_path, position=bare))) == ["position"]
    both = recordings(tmp_path, wrist=worn(5))
    assert (list(imus_of(both)), list(imus_of(both, ["position"]))) == (["wrist"], ["position"])
    with pytest.raises(HarlabError, match="Unknown stream"):
        with_one_imu(both, ["wirst"])
