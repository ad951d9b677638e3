"""The scores of captioners and aligners, which need the model's outputs beside its timeline."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import torch

from harlab.inference.decoding import Outputs
from harlab.metrics.means import Means, Values, agreement, mean_of, texts_at
from harlab.metrics.retrieval import recall
from harlab.metrics.timeline import Case
from harlab.models.aligner import Aligner
from harlab.models.captioner import Captioner
from harlab.models.text import TextTask
from harlab.recording import NULL, Segment, label_key

EXAMPLES = 20


class Seen(NamedTuple):
    case: Case
    outputs: Outputs
    captions: list[Segment]


def _embedded(model: TextTask, texts: np.ndarray) -> tuple[np.ndarray, torch.Tensor]:
    """A number for each text, and the embeddings by number."""
    _, first, numbers = np.unique([*map(label_key, texts)], return_index=True, return_inverse=True)
    return numbers, model.embed(texts[first].tolist())


def _by_case(seen: Sequence[Seen], values: Values, where: np.ndarray) -> list[Values]:
    """`values` are those of the windows that `where` marks, among all cases' end to end."""
    ends = np.append(0, np.cumsum(where))[np.cumsum([len(own.outputs.steps) for own in seen])]
    pieces = {name: np.split(own, ends[:-1]) for name, own in values.items()}
    return [{name: own[index] for name, own in pieces.items()} for index in range(len(seen))]


def _examples(seen: Sequence[Seen]) -> list[dict[str, Any]]:
    spans = [(own.case, span) for own in seen for span in own.case.true if span.labels[0] != NULL]
    return [
        {
            "subject": case.subject,
            "true": span.labels[0],
            "predicted": texts_at(case.predicted, np.array([(span.start + span.end) / 2]))[0],
        }
        for case, span in spans[:: len(spans) // EXAMPLES + 1]
    ]


def _means(seen: Sequence[Seen], values: list[Values], accuracy: str, **further: Any) -> Means:
    for own, found in zip(seen, values, strict=True):
        found[accuracy], found["span_accuracy"] = agreement(own.case, min(1.0, own.outputs.hop))
    return Means([own.case for own in seen], values, {**further, "examples": _examples(seen)})


def caption_scores(model: Captioner, seen: Sequence[Seen]) -> Means:
    true = np.concatenate([texts_at(own.captions, own.outputs.centres) for own in seen])
    said = np.concatenate([texts_at(own.case.predicted, own.outputs.centres) for own in seen])
    counted = (true != "") & (said != "")
    numbers, embeddings = _embedded(model, np.append(true[counted], said[counted]))
    wanted, worded = embeddings[numbers].tensor_split(2)
    points = torch.from_numpy(np.concatenate([model.points(own.outputs) for own in seen])[counted])
    answers = {
        "cosine": worded if model.writer else model.space.embeddings(points.to(model.device)),
        "cosine_of_mean": model.space.mean,
        "cosine_of_caption": worded,
    }
    cosines = {
        name: torch.cosine_similarity(own, wanted, -1).cpu().numpy()
        for name, own in answers.items()
    }
    work = np.array([label_key(text) != NULL for text in true], bool)
    without = {f"{name}_no_null": own[work[counted]] for name, own in cosines.items()}
    values = zip(
        _by_case(seen, cosines, counted), _by_case(seen, without, counted & work), strict=True
    )
    return _means(seen, [one | other for one, other in values], "accuracy")


def alignment_scores(model: Aligner, seen: Sequence[Seen]) -> Means:
    """The headline is from all streams together to text or, without text, the mean of all pairs."""
    points = np.concatenate([model.by_view(own.outputs) for own in seen])
    lengths = np.linalg.norm(points, axis=-1)
    # Overlapping windows would be each other's twins in a gallery.
    steps = np.concatenate([own.outputs.steps for own in seen])
    apart = steps % round(model.spec.window / model.spec.hop) == 0
    views = {
        name: (points[:, i] / lengths[:, i, None].clip(min=1e-6), apart & (lengths[:, i] > 0.3))
        for i, name in enumerate(model.views)
    }
    ids, pairs = np.arange(len(points)), list(permutations(views, 2))
    headline = pairs
    captions = np.concatenate([texts_at(own.captions, own.outputs.centres) for own in seen])
    numbers, text = np.full(len(points), -1), "(text)"
    if (captioned := captions != "").any():
        numbers[captioned], embeddings = _embedded(model, captions[captioned])
        if len(views) > 1:
            views["(all)"] = np.concatenate([model.points(own.outputs) for own in seen]), apart
        headline = [([*views][-1], text)]
        pairs = pairs + [pair for name in views for pair in ((name, text), (text, name))]
        views[text] = model.directions(embeddings)[numbers], captioned

    table, values = [], [Values() for _ in seen]
    for pair in pairs:
        (queries, has_query), (items, has_item) = (views[name] for name in pair)
        if (both := has_query & has_item).any():
            same = numbers if text in pair else ids
            found = recall(queries[both], items[both], same[both], distinct=pair[1] == text)
            table.append({"from": pair[0], "to": pair[1], **mean_of([found])})
            for own, more in zip(values, _by_case(seen, found, both), strict=True):
                for name in more if pair in headline else ():
                    own[name] = np.append(own.get(name, []), more[name])
    return _means(seen, values, "top_1", retrieval=table)
