"""The split that the `data` settings and a model's requirements ask for."""

from collections.abc import Sequence
from dataclasses import replace

from harlab.data import corpus
from harlab.data.settings import DataSettings
from harlab.data.signals import Tracks, covered_by
from harlab.data.spec import DataRequirements, Spec
from harlab.data.split import Split, SplitRequest, split, without
from harlab.data.truth import excluded_time
from harlab.recording import Dataset, Segment, label_key

SHORTEST_GAP = 5.0
"""Seconds between training and held-out time within one recording."""
SHARE_WITH_REFIT = 0.25
"""Where they join training later, more people can be spared to validate and calibrate on."""


def request_of(settings: DataSettings, known: Sequence[str] = ()) -> SplitRequest:
    request = SplitRequest(
        settings.test, settings.val, settings.labelled, settings.train_until, known=known
    )
    if settings.val_share != "auto":
        return replace(request, val_share=settings.val_share)
    joins_training = settings.refit and settings.test
    return replace(request, val_share=SHARE_WITH_REFIT) if joins_training else request


def known_before(dataset: Dataset, settings: DataSettings, start: Spec) -> list[str]:
    """The subjects whom the model that is fine-tuned was trained on."""
    earlier = set(map(label_key, start.trained_on))
    subjects = (name for name in dataset.subjects if name not in settings.new_people)
    return [name for name in subjects if label_key(name) in earlier]


def split_for(
    dataset: Dataset,
    tracks: Sequence[Tracks],
    truth: Sequence[list[Segment]],
    request: SplitRequest,
    settings: DataSettings,
    requirements: DataRequirements,
    label_column: str,
) -> Split:
    usable = truth
    if requirements.targets != "classes":
        # A caption may be said by one person only, so the split need not keep each in training.
        stretches = map(covered_by, tracks) if requirements.unlabelled else truth
        usable = [[Segment(*time[:2], ("",)) for time in times] for times in stretches]
    if requirements.unlabelled:
        request = replace(request, labelled=())
    gap = max(SHORTEST_GAP, 2 * settings.window)
    parts = split(dataset, corpus.whole_parts(tracks), usable, request, gap, settings.seed)
    if requirements.unlabelled and settings.exclude_labels:
        holes = [
            excluded_time(recording, label_column, settings.exclude_labels)
            for recording in dataset.recordings
        ]
        return without(parts, holes, settings.window)
    return parts
