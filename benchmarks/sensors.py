"""False alarms of the checks of the input, on people whose sensors were worn and read correctly.

HARLAB_DATA=DIR python benchmarks/sensors.py
"""

from collections import Counter

from common import DATA, Options, main, named

from harlab import open_dataset
from harlab.data import corpus, corrections, sensor_statistics
from harlab.data.sensor_stream import accelerometers_in
from harlab.data.spec import Preparation, Spec

TEST_PEOPLE = {
    "hapt": [f"user{n:02}" for n in (2, 4, 9, 10, 12, 13, 18, 20, 24)],
    "ulift": [f"Subject{n}" for n in (139, 303, 455, 516, 711, 867)],
    "sphere": ["p02", "p05", "p08"],
    "utd-mhad": ["s2", "s4", "s6", "s8"],
}
PRETRAINING = ["chest-accel", "daphnet", "dsads", "mex-thigh", "selfback", "wisdm"]
STILL = 0.06
"""A second with less movement than this, in g, is still."""


def false_alarms(options: Options) -> None:
    for name in [*TEST_PEOPLE, "dsads-office", *(f"pretraining/{name}" for name in PRETRAINING)]:
        everyone = open_dataset(DATA / name).recordings
        recordings = [r for r in everyone if r.subject not in TEST_PEOPLE.get(name, ())]
        streams = {
            stream.name: Preparation(rate=24)
            for recording in recordings
            for stream in recording.streams.values()
            if stream.medium == "table" and stream.name != "skeleton"
        }
        tracks = corpus.read_tracks(recordings, streams)
        inputs = tuple(corpus.describe_input(*pair, tracks, ()) for pair in streams.items())
        spec = Spec(inputs=inputs, window=1, hop=1, run=1, classes=())
        parts = corpus.whole_parts(tracks)
        statistics = sensor_statistics.fitted(recordings, tracks, parts, spec, True)
        spec = spec.model_copy(update={"statistics": statistics})
        still = unworn = 0
        notes: Counter[str] = Counter()
        for stream in corrections.checked(recordings, tracks, spec):
            notes.update(corrections.notes_on(stream))
            marked = stream.seconds.during(stream.unworn).sum()
            for accelerometer in accelerometers_in([stream]).values():
                still += marked + (accelerometer.in_g().movement < STILL).sum()
                unworn += marked
        print(f"{name}: {still:,} s still, {unworn:,} s not worn; {dict(notes)}", flush=True)


if __name__ == "__main__":
    main(__doc__, named(false_alarms))
