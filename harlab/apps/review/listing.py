"""The moments most worth labelling, for the page and for `review --list`."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from harlab.apps.review.advice import Moment
from harlab.apps.review.embeddings import Embeddings, embed
from harlab.apps.review.picking import Picker, as_moment
from harlab.apps.review.predictions import predictions_of
from harlab.apps.review.suggestions import Suggester
from harlab.data.truth import spans_of
from harlab.dsp.faults import without
from harlab.errors import HarlabError
from harlab.recording import NULL, Dataset, Span

log = logging.getLogger(__name__)

MOST_SECONDS = 7200
_LEAST_DOUBT = 0.3
"""A model can be sure and wrong, so its sure stretches keep this much of their weight."""


def with_null_time(
    embeddings: Embeddings, spans: Mapping[str, Sequence[Span]], complete: Collection[str]
) -> dict[str, Sequence[Span]]:
    """In the `complete` recordings, the time between spans is the class null, as it is in `fit`."""
    filled = dict(spans)
    for name, covered in zip(embeddings.recordings, embeddings.covered, strict=True):
        if name in complete and spans.get(name):
            gaps = without(covered, [(span.start, span.end) for span in spans[name]])
            filled[name] = [*spans[name], *(Span(*gap, {"label": NULL}) for gap in gaps)]
    return filled


def completely_labelled(dataset: Dataset, spans: Mapping[str, Sequence[Span]]) -> set[str]:
    return {str(r) for r in dataset.recordings if dataset.has_null_time(r) and spans.get(str(r))}


def has_a_span(embeddings: Embeddings, spans: Mapping[str, Sequence[Span]]) -> np.ndarray:
    """By window. A caption counts too, as someone has looked there."""
    has_span = np.zeros(len(embeddings.points), bool)
    for index, name in enumerate(embeddings.recordings):
        for span in spans.get(name, ()):
            windows = embeddings.during(index, span.start, span.end)
            has_span[windows.start : windows.stop] |= not span.mark
    return has_span


def moments(
    embeddings: Embeddings, picker: Picker, suggester: Suggester, passed_over: np.ndarray
) -> Iterator[Moment]:
    doubt = _LEAST_DOUBT + (1 - _LEAST_DOUBT) * suggester.doubt(picker.witnesses)
    for windows in picker.picks(passed_over, doubt):
        yield as_moment(embeddings, windows, suggester.reason(windows))


def moments_to_label(
    dataset: Dataset,
    seconds: float,
    model: str | Path | None = None,
    streams: Sequence[str] = (),
    trust: bool = False,
    seed: int = 0,
) -> pd.DataFrame:
    """`subject, recording, start, end`, best first, and `seconds` long in all.

    They lie outside the labelled time, unless too little of that is left.
    """
    if not 0 < seconds <= MOST_SECONDS:
        raise HarlabError(f"--list takes a number of seconds above 0, and at most {MOST_SECONDS}.")
    embeddings = embed(dataset, streams)
    if embeddings.left_out:
        log.warning("%s", embeddings.why_left_out())
        dataset = embeddings.readable_part_of(dataset)
    timelines = predictions_of(model, dataset, streams, trust).timelines if model else {}
    spans: Mapping[str, Sequence[Span]]
    spans = {str(recording): spans_of(recording) for recording in dataset.recordings}
    picker, has_span = Picker(embeddings, seed), has_a_span(embeddings, spans)
    spans = with_null_time(embeddings, spans, completely_labelled(dataset, spans))
    unlabelled = moments(embeddings, picker, Suggester(embeddings, spans, timelines), has_span)
    chosen = _lasting(unlabelled, seconds)
    if (listed := _duration(chosen)) < seconds - 1e-3 and has_span.any():
        log.warning("Only %.0f s are unlabelled, so labelled moments follow them.", listed)
        unseen = Suggester(embeddings, {}, timelines)
        chosen += _lasting(moments(embeddings, picker, unseen, ~has_span), seconds - listed)
    if (listed := _duration(chosen)) < seconds - 1e-3:
        log.warning("The recordings have only %.0f s to list.", listed)
    by_name = {str(recording): recording for recording in dataset.recordings}
    rows = [(by_name[name].subject, by_name[name].name, *time) for name, *time, _ in chosen]
    return pd.DataFrame(rows, columns=["subject", "recording", "start", "end"]).round(6)


def _duration(chosen: Sequence[Moment]) -> float:
    return sum(moment.end - moment.start for moment in chosen)


def _lasting(best_first: Iterator[Moment], seconds: float) -> list[Moment]:
    chosen = []
    for moment in best_first:
        chosen.append(moment._replace(end=min(moment.end, moment.start + seconds)))
        if (seconds := seconds - (moment.end - moment.start)) < 1e-3:
            break
    return chosen
