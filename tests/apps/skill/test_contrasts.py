import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from harlab.apps.skill.contrasts import contrasts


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
