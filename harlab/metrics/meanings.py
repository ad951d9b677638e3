"""A line on what each score means, for a reader who knows the work but not machine learning."""

from collections.abc import Mapping

from harlab.recording import NOT_WORN, NULL, UNKNOWN

_WITHOUT_NULL = "leaving out the time that is truly “null”."
_SCORES = {
    "accuracy": "The share of the time that got the right label. Long activities count most.",
    "macro_f1": "How well the activities are recognised, each counting the same however rare it "
    "is. Missed time and false alarms both lower it. 1 is perfect.",
    "macro_f1_no_null": f"Macro F1 of the work alone, {_WITHOUT_NULL}",
    "macro_precision": "Of the time given an activity's label, the share that truly was that "
    "activity; the mean over activities. It is low where there are false alarms.",
    "macro_recall": "Of an activity's true time, the share that was found; the mean over "
    "activities. It is low where work is missed.",
    "edit_score": "Whether the steps come in the right order, whatever their timing. 1 is the true "
    "order; 0.9 is about one step in ten missing, added or wrong.",
    "span_accuracy": "The share of the labelled steps whose main predicted label is the right one.",
    "official_macro_f1": "Macro F1 by the data set's own rules, to compare with published figures.",
    "calibration_error": "How far the stated confidence is from the share of labels that are "
    "right. 0 is perfect; at 0.05, “90% sure” is typically right 85 to 95% of the time.",
    "cosine": "How close the prediction is in meaning to the true caption. 1 is the same meaning.",
    "cosine_no_null": f"The cosine of the work alone, {_WITHOUT_NULL}",
    "cosine_of_mean": "The cosine of giving one average answer all the time. A useful model's "
    "cosine is well above it.",
    "cosine_of_caption": "How close the timeline's caption is in meaning to the true one.",
    "gallery": "How many candidates each search chooses from. More make it harder.",
    "top_1": "The share of the time at which the best-fitting description is the right one.",
    "parameters": "The model's size: how many numbers it has learnt.",
    "macs": "The computing that the model needs, in multiplications. Fewer run faster.",
    "runs": "How many trainings the row's scores are the mean of. ± is their standard deviation.",
}
_SCORES |= {
    f"segment_f1_{overlap}": "Whether whole steps are found: a predicted step must overlap the "
    f"true one by {overlap}% of their joint length. Missed, extra and split steps lower it. 1 is "
    "perfect."
    for overlap in (10, 25, 50)
}
for _rank, _place in ((1, "first"), (5, "among the first five")):
    _SCORES[f"recall_at_{_rank}"] = (
        "A moment is used to search for its own caption, or for itself in another stream. This is "
        f"the share of searches in which that comes {_place}."
    )
    _SCORES[f"chance_at_{_rank}"] = f"The R@{_rank} that blind guessing would get."
_FRAME_SPLIT, _NO_NULL = "frame_split_", "_no_null"

_LABELS = {
    NULL: "None of the named activities: breaks, waiting, and any other time between them.",
    UNKNOWN: "Movement unlike any activity that the model has learnt.",
    NOT_WORN: "The sensors were off the body.",
}
PER_ACTIVITY = {
    "Precision": "Of the time given this label, the share that truly was this activity.",
    "Recall": "Of this activity's true time, the share that was found.",
    "F1": "Both in one figure, which is high only where both are. 1 is perfect.",
}
PER_STREAM = {
    "alone": "The score with this stream only.",
    "without it": "The score with all the other streams.",
    "adds": "What is lost without this stream. Near 0, the others make up for it.",
}


def _meaning(key: str) -> str | None:
    if key.startswith(_FRAME_SPLIT) and (plain := _meaning(key.removeprefix(_FRAME_SPLIT))):
        return f"{plain} It is of the training people's own frames, so it flatters the model."
    if key.endswith(_NO_NULL) and (plain := _meaning(key.removesuffix(_NO_NULL))):
        return _SCORES.get(key, f"{plain} Time that is truly “null” is left out.")
    return _SCORES.get(key)


def score_meanings(headings: Mapping[str, str]) -> dict[str, str]:
    """`headings` are by key of `metrics.json`. The lines are by heading."""
    return {heading: line for key, heading in headings.items() if (line := _meaning(key))}


def label_meanings(*keys: str) -> dict[str, str]:
    """The lines for those of the `label_key`s that are harlab's and not the user's."""
    return {label: line for label, line in _LABELS.items() if label in keys}
