"""A model's outputs to the rows of each recording's timeline, by its task."""

from collections.abc import Mapping, Sequence

import numpy as np

from harlab.errors import HarlabError
from harlab.inference.decoding import Outputs, TimelineRow, decode, joined, nearest
from harlab.models.captioner import Captioner
from harlab.models.recogniser import Recogniser
from harlab.models.text import TextTask
from harlab.progress import with_progress
from harlab.recording import NULL

_WRITTEN_AT_ONCE = 32


def timelines_of(
    model: Recogniser, outputs: Sequence[Outputs], choices: Mapping[str, str] | None
) -> list[list[TimelineRow]]:
    """`choices` are the user's sentences by name, for a captioner or an aligner."""
    spec, settings = model.spec, model.settings
    if not isinstance(model, TextTask):
        return [decode(logits, spec.classes, settings, spec.concurrent) for logits in outputs]
    if not outputs:
        return []
    if not spec.text_encoder:
        raise HarlabError(
            "This aligner was trained without text, so it cannot name activities. Use it with "
            "`harlab search --like`, or as the start of `harlab finetune`."
        )
    names, embeddings = (
        (list(choices), model.embed(list(choices.values()))) if choices else model.candidates()
    )
    candidates = model.directions(embeddings)
    timelines = [
        nearest(output._replace(values=model.points(output.values)), candidates, names, settings)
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
