import exports
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from harlab.apps.skill import cycles, rula, smoothness
from harlab.apps.skill.contrasts import contrasts
from harlab.kinematics.angles import joint_angles
from harlab.kinematics.skeleton import Skeleton


def test_smoothness_has_the_published_values():
    speed = np.exp(-5 * np.arange(-1, 1, 0.01) ** 2)
    measures = (smoothness.sparc, smoothness.dimensionless_jerk, smoothness.log_dimensionless_jerk)
    assert [measure(speed, 100) for measure in measures] == pytest.approx(
        [-1.41403, -335.74684, -5.81636], abs=1e-5
    )


def test_rulas_tables_have_the_published_sums_and_example():
    assert (rula.TABLE_A.sum(), rula.TABLE_B.sum(), rula.TABLE_C.sum()) == (705, 438, 269)
    assert (rula.TABLE_A[2, 2, 0, 0], rula.TABLE_B[3, 2, 1]) == (4, 7)
    assert rula.grand_score((3, 3, 1, 1), (4, 3, 2), 1, 1) == 7


BENT = {"right_elbow": ("y", -80), "left_elbow": ("y", -80)}
REACHING = {"right_shoulder": ("y", -100), "pelvis": ("y", 30), "head": ("y", 25)}


@pytest.mark.parametrize(
    ("pose", "assumptions", "expected"),
    [
        (BENT, {}, 1),
        (BENT, {"load": 12}, 3),  # C(1 + 2, 1 + 2)
        (REACHING, {}, 4),  # A(4, 2, 1, 1) = 4 and B(3, 3, 1) = 4
        (REACHING, {"load": 5}, 6),
        (
            BENT | {"right_shoulder": ("y", -15 + 15 * np.cos(np.arange(1800) / 20))},
            {"load": 5},
            3,
        ),  # repeated: C(1 + 3, 1 + 1)
    ],
)
def test_rula_follows_the_worksheet(pose, assumptions, expected):
    orientations = exports.posed(1800 if len(pose) == 3 and pose is not REACHING else 30, **pose)
    skeleton = Skeleton(
        range(len(orientations["pelvis"])), 30, exports.RIG.positions(orientations), orientations
    )
    assert (
        rula.rula(skeleton, joint_angles(skeleton), rula.Assumptions(**assumptions)).scores[0]
        == expected
    )


def test_an_arm_that_is_not_seen_is_no_cause_of_a_worst_posture():
    orientations = exports.posed(30, **REACHING)
    skeleton = Skeleton(range(30), 30, exports.RIG.positions(orientations), orientations)
    angles = dict(joint_angles(skeleton))

    def causes():
        posture = rula.rula(skeleton, angles, rula.Assumptions(load=5))
        return rula.worst_moments(posture, 30)[0][2]

    assert "right upper arm" in causes()
    angles["right_elbow_flexion"] = np.full(30, np.nan)
    assert "right" not in causes()


def job(text):
    return [(name, 2.0 * n, 2.0 * n + 2) for n, name in enumerate(text)]


def test_cycles_are_marked_by_the_step_that_never_repeats_and_departures_are_counted():
    trainee = job("abaMcdabMdcbMcdababMcdabM")
    assert cycles.best_cycle_step([trainee]) == "M"
    trainee_cycles = cycles.cycles_of([trainee], "M")
    assert (trainee_cycles.number, trainee_cycles.seconds) == (5, [10, 8, 14, 10])
    standard = cycles.standard_order(cycles.cycles_of([job("abMcd" * 4)], "M").orders)
    assert standard == list("Mcdab")
    counts = cycles.departures(trainee_cycles, standard)
    assert (counts["skipped"], counts["repeated"], counts["out of order"].total()) == (
        {"a": 1},
        {"a": 1, "b": 1},
        1,
    )


def test_a_contrast_is_welchs_and_ignores_the_mix_of_activities():
    random = np.random.default_rng(0)
    sharp, dull = random.normal(3, 1, 12), random.normal(5, 2, 7)
    spans = pd.DataFrame(
        {
            "subject": "p",
            "recording": "r",
            "activity": "cut",
            "scored": False,
            "x": [*sharp, *dull, 90, 91],
        }
    )
    spans.loc[19:, "activity"] = "walk"
    knives = pd.DataFrame({"knife": ["sharp"] * 12 + ["dull"] * 9})
    [contrast] = contrasts(spans, spans[:0], knives, ["x"]).itertuples()
    assert (contrast.group, contrast.against) == ("sharp", "dull")
    assert (contrast.low, contrast.high) == pytest.approx(
        tuple(ttest_ind(sharp, dull, equal_var=False).confidence_interval())
    )


def test_a_cycle_is_not_timed_across_not_worn_nor_blamed_for_unknown_work():
    names = {"?": "unknown", "-": "not worn"}
    shift = job("MabM?bMa---bMa?abMbM")
    steps = [step for step in shift if step[0] not in names]
    marks = [(names[name], start, end) for name, start, end in shift if name in names]
    worked = cycles.cycles_of([steps], "M", [marks])
    assert (worked.number, worked.seconds) == (6, [6, 6, 10, 4])
    counts = cycles.departures(worked, list("Mab"))
    assert (counts["skipped"], counts["repeated"]) == ({"a": 1}, {})
