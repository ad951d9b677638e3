"""What turns a model's logits into a timeline. A classifier learns it on its validation people."""

from typing import Self

import numpy as np
from pydantic import NonNegativeFloat
from scipy.special import expit

from harlab.settings import Settings

USUAL_SWITCH_COST = 2.0


class Familiarity(Settings):
    """How far the validation people's windows lay from the training windows of their class."""

    typical: tuple[float | None, ...]
    """The median distance, for each class that they showed."""
    limit: float
    """Work that stays beyond this distance is unknown."""


class Calibration(Settings):
    switch_costs: tuple[NonNegativeFloat, ...]
    """Of a change to each class, in logits times seconds."""
    offsets: tuple[float, ...]
    """Added to each class's logit."""
    adapt: bool = False
    """Whether each recording's standing offset is removed."""
    prototypes: bool = False
    """Whether the classes are found anew among each person's own embeddings."""
    slope: float = 1.0
    intercept: float = 0.0
    """With `slope`, from the log odds that the model gives a label to those that it is right."""
    familiarity: Familiarity | None = None
    """Without it, nothing is called unknown."""

    @classmethod
    def uniform(cls, classes: int, switch_cost: float, adapt: bool = False) -> Self:
        """Nothing learnt: one cost, and the model's own probabilities."""
        return cls(switch_costs=(switch_cost,) * classes, offsets=(0,) * classes, adapt=adapt)

    def confidence(self, log_odds: np.ndarray) -> np.ndarray:
        return expit(self.slope * log_odds + self.intercept)
