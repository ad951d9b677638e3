"""Accelerations whose stated unit is contradicted by gravity, in some recordings but not in all."""

from collections.abc import Sequence

from harlab.data.copies import Place
from harlab.data.survey import survey_of
from harlab.dsp.channels import conversion
from harlab.errors import HarlabError, listing


def refuse_mixed_scales(places: Sequence[Place]) -> None:
    """A unit that is wrong in every recording scales them all alike, and changes no score."""
    by_error: dict[tuple[str, str], dict[float | None, list[tuple[Place, str, str]]]] = {}
    for place in places:
        for channel, units in survey_of(place.recording.streams[place.stream]).gravity.items():
            errors = by_error.setdefault((place.stream, channel), {})
            errors.setdefault(conversion(*units), []).append((place, *units))
    for (_, channel), errors in by_error.items():
        if len(errors) > 1:
            wrong = next(cases for factor, cases in errors.items() if factor != 1)
            _, stated, measured = wrong[0]
            raise HarlabError(
                f"{listing((place for place, *_ in wrong), 3)}: {channel} is said to be in "
                f"{stated}, but gravity shows {measured}, unlike in the other recordings. Correct "
                "the header, or take the channel out of `units` in dataset.yaml."
            )
