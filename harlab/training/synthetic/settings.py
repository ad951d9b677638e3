"""The `synthesis` section of a recipe."""

from typing import Literal

from pydantic import Field, PositiveInt

from harlab.settings import Settings

Order = Literal["rs", "as", "rdss"]


class Synthesis(Settings):
    generator: Literal["ctgan", "aae", "gan", "original"] | None = None
    order: Order = "rs"
    unit: Literal["row", "segment"] = "row"
    amount: float = Field(default=1.0, gt=0, le=1000)
    """Synthetic rows for each real one that they are made from."""
    people: PositiveInt | None = None
    epochs: PositiveInt | None = None
