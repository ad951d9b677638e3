import numpy as np
import pytest

from harlab.movement import smoothness


def test_smoothness_has_the_published_values():
    speed = np.exp(-5 * np.arange(-1, 1, 0.01) ** 2)
    measures = (smoothness.sparc, smoothness.dimensionless_jerk, smoothness.log_dimensionless_jerk)
    assert [measure(speed, 100) for measure in measures] == pytest.approx(
        [-1.41403, -335.74684, -5.81636], abs=1e-5
    )
