"""The scores of captioners and aligners, which need the model's outputs beside its timeline."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import torch

from harlab.decoding.outputs import Outputs
from harlab.dsp.timing import grid_range
from harlab.metrics.means import MeanScores, Values, agreement, mean_of, texts_at
from harlab.metrics.retrieval import recall
from harlab.metrics.timeline import Case
from harlab.models.aligner import Aligner
from harlab.models.captioner import Captioner
from harlab.models.text import TextTask
from harlab.recording import MARKS, NULL, Segment, label_key

EXAMPLES = 20
TEXT_VIEW = "(text)"


class ScoredPart(NamedTuple):
    """A scored stretch of a recording, with the model's outputs and the true captions there."""

    case: Case
    outputs: Outputs
    captions: list[Segment]


def _embedded(model: TextTask, texts: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
    """A number for each text, and the embeddings by number."""
    _, first, numbers = np.unique([*map(label_key, texts)], return_index=True, return_inverse=True)
    return numbers, model.embed(texts[first].tolist())


def _by_case(parts: Sequence[ScoredPart], values: Values, mask: np.ndarray) -> list[Values]:
    """Splits `values` by part. They are of the windows that `mask` selects from all parts'."""
    ends = np.append(0, np.cumsum(mask))[np.cumsum([len(part.outputs.steps) for part in parts])]
    pieces = {name: np.split(array, ends[:-1]) for name, array in values.items()}
    return [{name: pieces[name][index] for name in pieces} for index in range(len(parts))]


def _examples(cases: Sequence[Case]) -> list[dict[str, Any]]:
    spans = [(case, span) for case in cases for span in case.true if span.labels[0] != NULL]
    return [
        {
            "subject": case.subject,
            "true": span.labels[0],
            "predicted": texts_at(case.predicted, np.array([(span.start + span.end) / 2]))[0],
        }
        for case, span in spans[:: len(spans) // EXAMPLES + 1]
    ]


def _means(
    parts: Sequence[ScoredPart], values: list[Values], accuracy_key: str, **extra: Any
) -> MeanScores:
    for part, scores in zip(parts, values, strict=True):
        step = min(1.0, part.outputs.hop)
        scores[accuracy_key], scores["span_accuracy"] = agreement(part.case, step)
    cases = [part.case for part in parts]
    return MeanScores(cases, values, {**extra, "examples": _examples(cases)})


def caption_scores(model: Captioner, parts: Sequence[ScoredPart]) -> MeanScores:
    """A labelled window that is `unknown` or `not worn` has a cosine of 0."""
    true_captions = {label for part in parts for true in part.captions for label in true.labels}
    captions = set(map(label_key, [*model.spec.classes, *true_captions]))
    marks = [mark for mark in MARKS if mark not in captions]
    values = _cosines(model, parts, marks)
    for part, scores in zip(parts, values, strict=True):
        true = _captions_under(marks, part)
        work = [label_key(text) != NULL for text in true]
        for name in ("cosine", "cosine_of_caption"):
            for key, count in ((name, len(true)), (f"{name}_no_null", sum(work))):
                scores[key] = np.append(scores.get(key, []), np.zeros(count))
    return _means(parts, values, "accuracy")


def _captions_under(marks: Sequence[str], part: ScoredPart) -> np.ndarray:
    """The true caption of each labelled window with one of `marks`, which may have no output."""
    if not part.captions:
        return np.empty(0, object)
    hop = part.outputs.hop
    centres = (
        np.array(grid_range(part.captions[0].start, part.captions[-1].end, 1 / hop)) + 0.5
    ) * hop
    true = texts_at(part.captions, centres)
    return true[(true != "") & np.isin(texts_at(part.case.predicted, centres), marks)]


def _cosines(model: Captioner, parts: Sequence[ScoredPart], marks: Sequence[str]) -> list[Values]:
    """For each part, of the labelled windows that got a caption."""
    true = np.concatenate([texts_at(part.captions, part.outputs.centres) for part in parts])
    predicted = np.concatenate(
        [texts_at(part.case.predicted, part.outputs.centres) for part in parts]
    )
    scored = (true != "") & ~np.isin(predicted, ["", *marks])
    if not scored.any():
        return [Values() for _ in parts]
    numbers, embeddings = _embedded(model, np.append(true[scored], predicted[scored]))
    targets, of_caption = embeddings[numbers].tensor_split(2)
    points = torch.from_numpy(
        np.concatenate([model.points(part.outputs.values) for part in parts])[scored]
    )
    estimates = {
        "cosine": of_caption if model.writer else model.space.embeddings(points.to(model.device)),
        "cosine_of_mean": model.space.mean,
        "cosine_of_caption": of_caption,
    }
    cosines = {
        name: torch.cosine_similarity(estimate, targets, -1).cpu().numpy()
        for name, estimate in estimates.items()
    }
    work = np.array([label_key(text) != NULL for text in true], bool)
    no_null = {f"{name}_no_null": cosine[work[scored]] for name, cosine in cosines.items()}
    values = zip(
        _by_case(parts, cosines, scored), _by_case(parts, no_null, scored & work), strict=True
    )
    return [one | other for one, other in values]


def alignment_scores(model: Aligner, parts: Sequence[ScoredPart]) -> MeanScores:
    """The headline is from all streams together to text or, without text, the mean of all pairs."""
    points = np.concatenate([model.by_view(part.outputs.values) for part in parts])
    norms = np.linalg.norm(points, axis=-1)
    # Overlapping windows would be near duplicates in a gallery.
    steps = np.concatenate([part.outputs.steps for part in parts])
    disjoint = steps % round(model.spec.window / model.spec.hop) == 0
    views = {
        name: (points[:, i] / norms[:, i, None].clip(min=1e-6), disjoint & (norms[:, i] > 0.3))
        for i, name in enumerate(model.views)
    }
    ids, pairs = np.arange(len(points)), list(permutations(views, 2))
    headline = pairs
    captions = np.concatenate([texts_at(part.captions, part.outputs.centres) for part in parts])
    numbers = np.full(len(points), -1)
    if (captioned := captions != "").any():
        numbers[captioned], embeddings = _embedded(model, captions[captioned])
        if len(views) > 1:
            fused = np.concatenate([model.points(part.outputs.values) for part in parts])
            views["(all)"] = fused, disjoint
        headline = [([*views][-1], TEXT_VIEW)]
        pairs = pairs + [pair for name in views for pair in ((name, TEXT_VIEW), (TEXT_VIEW, name))]
        views[TEXT_VIEW] = model.directions(embeddings)[numbers], captioned

    table, values = [], [Values() for _ in parts]
    for pair in pairs:
        (queries, has_query), (items, has_item) = (views[name] for name in pair)
        if not (both := has_query & has_item).any():
            continue
        identity = numbers if TEXT_VIEW in pair else ids
        recalls = recall(queries[both], items[both], identity[both], distinct=pair[1] == TEXT_VIEW)
        table.append({"from": pair[0], "to": pair[1], **mean_of([recalls])})
        if pair in headline:
            for scores, of_pair in zip(values, _by_case(parts, recalls, both), strict=True):
                for name, array in of_pair.items():
                    scores[name] = np.append(scores.get(name, []), array)
    return _means(parts, values, "top_1", retrieval=table)
