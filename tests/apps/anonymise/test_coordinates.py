"""A place is found by its values under any name, and a sensor's channels are not."""

import numpy as np
import pytest
from exports import lines
from hypothesis import given
from hypothesis import strategies as st
from samples import write

from harlab.apps.anonymise.coordinates import coordinate_columns
from harlab.apps.anonymise.run import anonymise

COUNT = 600
NOISE = np.random.default_rng(0).normal(size=(4, COUNT))


def walk(latitude=49.4401, longitude=7.7491, step=1e-5, held=1):
    steps = step * (NOISE[:2] + 0.5).cumsum(1)[:, np.arange(COUNT) // held]
    return (steps + np.array([[latitude], [longitude]])).round(6)


def found_in(names, *columns, is_labels=False):
    rows = [list(map(str, row)) for row in zip(*columns, strict=True)]
    return coordinate_columns(names.split(","), lambda: rows, is_labels)


@given(
    st.floats(-80, 80),
    st.floats(11, 179) | st.floats(-179, -11),
    st.sampled_from([1e-6, 1e-5, 3e-4]),
    st.sampled_from([1, 50]),
    st.sampled_from(["x,a,y", "col7,col8,col9", "szerokość,v,długość", ",,", "p (°),q,r (deg)"]),
)
def test_a_route_is_found_under_any_name(latitude, longitude, step, held, names):
    north, east = walk(round(latitude) + 0.4441, longitude, step, held)
    east = east - east[0] + round(longitude) + 0.3351
    assert found_in(names, north, NOISE[2].round(5), east) == {0, 2}


@pytest.mark.parametrize("unfixed", ["", "0", "0.000000", "NaN"])
def test_a_fix_may_come_late(unfixed):
    assert found_in("a,b", *([unfixed] * 3000 + [*axis] for axis in walk())) == {0, 1}


def test_rows_of_units_and_totals_hide_no_place():
    assert found_in("a,b", ["deg", 49.4401, 49.4401, 9888], ["deg", 7.7491, 7.7491, 1550]) == {0, 1}


def test_a_place_may_have_a_height_or_be_in_whole_numbers_or_in_one_cell():
    north, east = walk()
    assert found_in("x,y,z", east, north, (250 + NOISE[2]).round(4)) == {0, 1}
    assert found_in("a,b", *(walk() * 1e7).round().astype(int)) == {0, 1}
    assert found_in("gdzie", [f"[{a}, {b}]" for a, b in zip(north, east, strict=True)]) == {0}


SENSORS = {
    "noisy angles": np.array([[49.44], [17.75]]) + 0.01 * NOISE[:2],
    "gravity": walk(9.6, 1.7),
    "a thermometer's steps": np.array([[23], [45]]) + (NOISE[:2] > 2) / 16,
    "round constants": np.array([[23.45], [45.1]], "f4").astype(float) + 0 * NOISE[:2],
    "at rest, then moving": walk() + 30 * (np.arange(COUNT) > 400),
    "clocks": np.array([[170_000_000], [500_000_000]]) + 20 * np.arange(COUNT),
    "raw counts": (np.array([[8_000_000], [900]]) + 9 * NOISE[:2]).astype(int),
}


@pytest.mark.parametrize("kind", SENSORS)
def test_a_sensor_stays_though_it_has_no_name(kind):
    assert found_in("value1,value2", *SENSORS[kind]) == set()


@pytest.mark.parametrize("names", ["a (°C),b (%)", "Temperatur,Feuchte", "wrist_x,wrist_y"])
def test_a_name_or_a_unit_saves_a_sensor_that_looks_like_a_place(names):
    assert found_in(names, *walk()) == set()


def test_a_single_span_is_no_place():
    assert found_in("start,end,x,y", [12.3456], [15.6789], *walk()[:, :1], is_labels=True) == {2, 3}


def test_a_table_without_a_header_is_left_out_only_for_a_place(tmp_path):
    for name, (first, last) in {"late": walk(), "gravity": walk(9.6, 1.7)}.items():
        rows = [[1_700_000_000 + n, 0, 1, 0] for n in range(200)]
        rows += [[1_700_000_200 + n, first[n], 1, last[n]] for n in range(COUNT)]
        write(tmp_path / f"data/p1/r1/{name}.csv", lines(rows))
    left_out = anonymise(tmp_path / "data", tmp_path / "out").left_out
    assert list(left_out) == ["p1/r1/late.csv"]
    assert "look like coordinates" in left_out["p1/r1/late.csv"]
