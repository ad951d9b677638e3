"""What the model tells the person who labels. Recordings are named `subject/recording`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Suggestion(NamedTuple):
    """A row of the model's timeline. Its label may be `unknown` or `not worn`."""

    start: float
    end: float
    label: str
    confidence: float


class Moment(NamedTuple):
    """A stretch that is worth a look."""

    recording: str
    start: float
    end: float
    reason: str


class Disagreement(NamedTuple):
    """A span of the user's, to which a model that never saw it gives another class."""

    recording: str
    start: float
    end: float
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Status:
    version: int = 0
    """Rises whenever the suggestions, the moments or the disagreements have changed."""
    activity: Literal["preparing", "idle", "suggesting", "retraining"] = "preparing"
    progress: float | None = None
    """Of the activity, from 0 to 1, where it is known."""
    classes: tuple[str, ...] = ()
    """Those of the model that the user gave."""
    source: str = ""
    """Where the suggestions come from, as a sentence."""
    score: str = ""
    """The last retrained model's score and whom it holds for, as a sentence."""
    model: str = ""
    """The last retrained model's run folder."""
    command: str = ""
    """What Retrain runs, for a terminal."""
    problem: str = ""
    """Why the last activity failed, with the remedy."""
