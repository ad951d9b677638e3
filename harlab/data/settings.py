"""The `data` section of a recipe."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from harlab.data.augment import Augmentation
from harlab.data.streams import AudioSettings, VideoSettings
from harlab.dsp.filters import Filters
from harlab.settings import Settings


class DataSettings(Settings):
    streams: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    label_column: str | None = None
    concurrent: Literal["auto"] | bool = "auto"
    exclude_labels: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    val: tuple[str, ...] = ()
    synthetic: tuple[str, ...] = ()
    labelled: tuple[str, ...] = ()
    new_people: tuple[str, ...] = ()
    real_channels: tuple[str, ...] = ()
    val_share: Literal["auto"] | Annotated[float, Field(gt=0, lt=1)] = "auto"
    train_until: PositiveFloat | None = None
    window: float = Field(default=1.0, ge=0.01, le=600)
    hop: PositiveFloat | None = None
    rate: float = Field(default=48.0, gt=0, le=2000)
    align: bool = True
    filters: Filters | None = None
    video: VideoSettings = VideoSettings()
    audio: AudioSettings = AudioSettings()
    run: int = Field(default=32, ge=1, le=1024)
    batch_size: PositiveInt = 256
    windows_at_once: PositiveInt = 2048
    epoch: Literal["auto", "pass"] | PositiveInt = "auto"
    balance: float = Field(default=0.5, ge=0, le=1)
    refit: float = Field(default=0.55, ge=0, lt=1)
    train_on_all: bool = False
    augment: Augmentation | None = Augmentation()
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _windows_leave_no_holes(self) -> "DataSettings":
        if self.hop and self.hop > self.window:
            raise ValueError("hop may not be longer than window")
        return self


def overridden(recipe: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `chosen` keys over a recipe's.

    A window that is shorter than the recipe's hop keeps the recipe's overlap.
    """
    merged, window, hop = {**recipe, **chosen}, chosen.get("window"), recipe.get("hop")
    numbers = isinstance(window, int | float) and isinstance(hop, int | float)
    if numbers and "hop" not in chosen and merged["hop"] > merged["window"] > 0:
        merged["hop"] *= merged["window"] / recipe.get("window", DataSettings().window)
    return merged
