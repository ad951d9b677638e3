"""What to look for in a video, and how: the key `objects` of `dataset.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator, model_validator

from harlab.settings import Settings

MAX_NAMES = 50

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]


def channel_of(name: str) -> str:
    """How an object's channels begin: `hex_key` for `Hex key`."""
    return "_".join(name.casefold().split())


class ObjectSearch(Settings):
    names: tuple[_Name, ...] = Field(min_length=1, max_length=MAX_NAMES)
    detector: str = "google/owlvit-base-patch32"
    threshold: float = Field(default=0.15, gt=0, lt=1)
    """The score at which a track begins."""
    rate: float = Field(default=2.0, ge=0.1, le=30)
    """Frames searched in a second."""
    hands: Literal["pose", "detector"] | None = None
    """By default `pose`, where its extra and weights are there."""

    @model_validator(mode="before")
    @classmethod
    def _names_alone(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise ValueError("should be a list, such as [screwdriver, box]")
        return {"names": value} if isinstance(value, list | tuple) else value

    @field_validator("names")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(map(channel_of, names))) < len(names):
            raise ValueError("should name each object once")
        return names


class SettledSearch(ObjectSearch):
    """With nothing left to the machine. A model keeps it, and searches new videos the same way."""

    hands: Literal["pose", "detector"]
    sha256: str
    """Of the detector's weights."""
