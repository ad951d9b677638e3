"""Trains `everyday` on the shipped motion encoder. MODEL_CARD.md has the commands.

python checkpoints/scripts/everyday.py OUT DATA...
"""

import sys
from dataclasses import replace

import harlab
from harlab.data.imus import imus_of
from harlab.data.pretraining import validation_people
from harlab.data.truth import spans_of
from harlab.recording import Dataset, Recording, Span

CLASSES = {
    "still": "sitting; standing; lying; seated; lying on the back; lying on the right side; "
    "standing still in a lift",
    "walking": "walking; walking on a flat treadmill; walking fast; walking at moderate pace; "
    "walking slowly; walking and talking",
    "stairs": "stairs; ascending stairs; descending stairs; climbing stairs; walking upstairs; "
    "walking downstairs",
    "running": "jogging; running on a treadmill",
    "cycling": "cycling, reclined; cycling, upright",
    "hand work": "brushing teeth; combing hair; drinking from a cup; drinking from a glass; eating "
    "a sandwich; eating chips; eating pasta; eating soup; eating with knife and fork; folding "
    "clothes; hand washing session; pouring water; typing; writing; working at a computer",
}
CLASS_OF = {label: name for name, labels in CLASSES.items() for label in labels.split("; ")}

MINUTES = 30
"""The most of one class from one position of one set, so that the large sets do not rule."""
RECIPE = {
    "data.rate": 24,
    "data.align": False,
    "data.augment.rotation": 360,
    "data.augment.lacking": 0.4,
    "data.augment.pace": 1.25,
    "data.run": 16,
    "model.encoder.kernels": 0,
    "model.pretrained_weight": 0.75,
    "model.paces": [1],
    "model.adapt": False,
    "trainer.max_epochs": 12,
}


def class_of(label: str, position: str) -> str | None:
    """Only a sensor on the arm can see hand work. Elsewhere, that person is still."""
    name = CLASS_OF.get(label)
    if name == "hand work" and "wrist" not in position:
        return "still"
    return name


def relabelled(data: Dataset) -> list[Recording]:
    """Each position of each recording as a recording, with a random share of the labelled time."""
    recordings = []
    for position, with_imu in imus_of(data.recordings).items():
        spans = [
            [
                Span(span.start, span.end, {"label": name})
                for span in spans_of(recording)
                if (name := class_of(span.values["label"], position))
            ]
            for recording in with_imu
        ]
        seconds = dict.fromkeys(CLASSES, 0.0)
        for span in (span for of_recording in spans for span in of_recording):
            seconds[span.values["label"]] += span.end - span.start
        for recording, of_recording in zip(with_imu, spans, strict=True):
            kept = [_middle(s, 60 * MINUTES / seconds[s.values["label"]]) for s in of_recording]
            names = {
                "subject": f"{data.name} {recording.subject}",
                "name": f"{recording.name} {position}",
            }
            if kept:
                recordings.append(replace(recording, spans=kept.copy, spans_key=None, **names))
    return recordings


def _middle(span: Span, share: float) -> Span:
    margin = (span.end - span.start) * max(0, 1 - share) / 2
    return replace(span, start=span.start + margin, end=span.end - margin)


def everyday_data(folders: list[str]) -> tuple[Dataset, list[str]]:
    """With its validation people, who are the encoder's too."""
    sets = [harlab.open_dataset(folder) for folder in folders]
    recordings = tuple(recording for data in sets for recording in relabelled(data))
    held_out = {f"{data.name} {name}" for data in sets for name in validation_people(data, 0.1, 0)}
    held_out.add("dsads p8")  # only this set has cycling, and the encoder saw all of it
    joined = Dataset("everyday", recordings)
    return joined, sorted(held_out.intersection(joined.subjects))


if __name__ == "__main__":
    data, validation = everyday_data(sys.argv[2:])
    harlab.fit(data, overrides=RECIPE | {"data.val": validation}, out=sys.argv[1])
