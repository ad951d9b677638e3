import numpy as np
import pandas as pd
import pytest

from harlab.movement.differences import Difference, Norms, without_overhead_swings


@pytest.mark.parametrize(
    ("measure", "value", "reference", "sentence"),
    [
        ("right_knee_flexion.angle.range", 59, 100, "The right knee bends 41° less"),
        ("left_elbow_flexion.angle.mean", 50, 38, "The left elbow bends 12° more on average"),
        ("trunk_flexion.angle.peak", 50, 20, "The trunk leans forwards 30° more at its furthest"),
        (
            "trunk_side_bend.angle.mean",
            -9,
            1,
            "The trunk leans 10° further to the right on average",
        ),
        ("left_hip_rotation.angle.range", 30, 10, "The left thigh turns 20° more"),
        ("atr02.turning.mean", 82, 200, "The left wrist turns more slowly: 82°/s against 200°/s"),
        ("atr02.turning.sparc", -3, -2, "The left wrist moves less smoothly"),
        ("head.acceleration.mean", 3, 1, "The head moves more briskly: 3.0 m/s² against 1.0 m/s²"),
        ("span.time.duration", 5.6, 3, "It takes 2.6 s longer"),
    ],
)
def test_a_difference_reads_as_a_sentence(measure, value, reference, sentence):
    assert Difference(measure, value, reference).sentence({"atr02": "left wrist"}) == sentence


def test_an_arm_that_passes_overhead_gives_no_advice_on_that_shoulders_swing():
    names = [f"{side}_shoulder_abduction.angle.range" for side in ("left", "right")]
    norms = Norms(pd.DataFrame([[40.0, 40.0]] * 3, columns=names), np.ones(3, bool))
    span = without_overhead_swings(pd.DataFrame([[268.0, 90.0]], columns=names)).iloc[0]
    assert [difference.sentence() for difference in norms.largest(span)] == [
        "The right arm lifts sideways 50° more"
    ]


def test_the_limb_that_does_the_work_comes_before_a_still_one():
    usual = {"right_wrist.speed.mean": 1.0, "right_ankle.speed.mean": 0.02}
    usual |= {"right_shoulder_abduction.angle.range": 120, "right_knee_flexion.angle.range": 5}
    norms = Norms(pd.DataFrame([usual] * 3), np.ones(3, bool))
    changed = {"right_shoulder_abduction.angle.range": 100, "right_knee_flexion.angle.range": 35}
    assert [one.topic for one in norms.largest(pd.Series(usual | changed))] == [
        "right_shoulder",
        "right_knee",
    ]
