"""A model's outputs to the rows of each recording's timeline, by its task."""

from collections.abc import Mapping, Sequence

import numpy as np

from harlab.decoding.outputs import Outputs, person_by_person
from harlab.decoding.timeline import TimelineRow, joined
from harlab.errors import HarlabError
from harlab.models.captioner import Captioner
from harlab.models.recogniser import Recogniser
from harlab.models.text import TextTask
from harlab.progress import with_progress
from harlab.recording import NULL

_WRITTEN_AT_ONCE = 32


def timelines_of(
    model: Recogniser,
    outputs: Sequence[Outputs],
    subjects: Sequence[str],
    choices: Mapping[str, str] | None,
) -> list[list[TimelineRow]]:
    """`choices` are the user's sentences by name, for a captioner or an aligner."""
    if not isinstance(model, TextTask):
        return person_by_person(model.decoder().decode, outputs, subjects)
    if not outputs:
        return []
    if not model.spec.text_encoder:
        raise HarlabError(
            "This aligner was trained without text, so it cannot name activities. Use it with "
            "`harlab search --like`, or as the start of `harlab finetune`."
        )
    names, embeddings = (
        (list(choices), model.embed(list(choices.values()))) if choices else model.candidates()
    )
    candidates, decoder = model.directions(embeddings), model.decoder(names)
    timelines = [
        decoder.nearest(output._replace(values=model.points(output.values)), candidates)
        for output in outputs
    ]
    if isinstance(model, Captioner) and model.writer and not choices:
        return _reworded(model, outputs, timelines)
    return timelines


def _reworded(
    model: Captioner, outputs: Sequence[Outputs], timelines: list[list[TimelineRow]]
) -> list[list[TimelineRow]]:
    """Retrieval has found where the captions change; the language model words each row anew."""
    stretches = [
        (rows, index, output.values[output.during(row.start, row.end)].mean(0))
        for output, rows in zip(outputs, timelines, strict=True)
        for index, row in enumerate(rows)
        if row.name != NULL
    ]
    for first in with_progress(range(0, len(stretches), _WRITTEN_AT_ONCE), "Writing"):
        batch = stretches[first : first + _WRITTEN_AT_ONCE]
        texts = model.write(np.stack([mean for *_, mean in batch]))
        for (rows, index, _), text in zip(batch, texts, strict=True):
            if text:  # without an answer, the retrieved caption stays
                rows[index] = rows[index]._replace(name=text)
    return [joined(rows) for rows in timelines]
