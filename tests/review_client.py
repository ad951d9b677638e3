"""A review server in this process, with a client for it, and a stand-in for the advisor."""

import threading
from contextlib import contextmanager

import httpx
import numpy as np

from harlab.apps.review.advice import Disagreement, Moment, Status, Suggestion
from harlab.apps.review.run import reviewing
from harlab.datasets import open_dataset
from harlab.errors import HarlabError

TIME = np.arange(1000) / 50
SENSOR = {"time": TIME, "acc_x": np.sin(TIME), "acc_y": 0, "acc_z": 1}


class StandInAdvisor:
    """It keeps what it is told, and gives fixed advice on the last recording."""

    def __init__(self, dataset, data, out, spans, **options):
        self.spans, self.options, self.last = dict(spans), options, str(dataset.recordings[-1])
        self.current, self.is_closed = Status(version=3, activity="idle"), False

    def labels_changed(self, recording, spans):
        self.spans[recording] = spans

    def classes_renamed(self, names):
        self.new_names = names

    def status(self):
        return self.current

    def timeline(self, recording):
        return [Suggestion(0.0, 2.0, "unknown", 0.25)] if recording == self.last else []

    def moments(self, count):
        return [Moment(self.last, n, n + 1.0, "varied") for n in range(count)]

    def similar(self, recording, start, end, count):
        return [Moment(self.last, start + 1, end + 1, f"like {recording}")] * count

    def disagreements(self, count):
        return [Disagreement(self.last, 0.0, 5.0, "a", "b", 0.9)]

    def retrain(self):
        if not any(self.spans.values()):
            raise HarlabError("Label something first.")
        self.current = Status(version=3, activity="retraining", progress=0.0)

    def stop_retraining(self):
        self.current = Status(version=3, activity="idle")

    def close(self):
        self.is_closed = True


class Client(httpx.Client):
    def __init__(self, address):
        super().__init__(base_url=address, timeout=120, trust_env=False, verify=False)

    def json(self, address, **parameters):
        response = self.get(f"api/{address}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def spans(self, recording=0):
        spans = self.json(f"recordings/{recording}/labels")["spans"]
        return [(span["start"], span["end"], span["values"]) for span in spans]

    def try_save(self, spans, recording=0, revision=None):
        """A span is its start, its end, and a label or all its values."""
        revision = revision or self.json(f"recordings/{recording}/labels")["revision"]
        rows = [
            {"start": start, "end": end, "values": {"label": v} if isinstance(v, str) else v}
            for start, end, v in spans
        ]
        body = {"revision": revision, "spans": rows}
        return self.put(f"api/recordings/{recording}/labels", json=body)

    def save(self, spans, recording=0):
        response = self.try_save(spans, recording)
        assert response.status_code == 200, response.text

    def rename(self, old, new, **more):
        return self.post("api/classes/rename", json={"old": old, "new": new, **more})

    def classes(self):
        return [row["name"] for row in self.json("classes")["classes"]]


@contextmanager
def review_of(data, out, **options):
    """Yields a `Client` once its `advisor` is built, when all labels have been read."""
    built = threading.Event()

    def build(*arguments, **keywords):
        build.advisor = StandInAdvisor(*arguments, **keywords)
        built.set()
        return build.advisor

    with (
        reviewing(data, out, advisor=build, **options) as address,
        Client(address) as client,
    ):
        assert built.wait(120)
        client.json("status")  # it waits for the lock under which the advisor is built
        client.advisor = build.advisor
        yield client


def as_fit_reads(data, out):
    recordings = open_dataset(data, out).recordings
    return [[(span.start, span.end, span.values) for span in r.spans()] for r in recordings]


def labels_as_fit_reads(data, out):
    return [[values["label"] for *_, values in rows] for rows in as_fit_reads(data, out)]


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}
