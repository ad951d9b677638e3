"""The page's requests. Recordings and streams are addressed by index, never by path."""

import shlex
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from harlab.apps.review import spans
from harlab.apps.review.background import Background
from harlab.apps.review.playback import Conversions, Playback
from harlab.apps.review.store import Conflict, LabelStore, digest
from harlab.apps.review.streams import RecordingView, StreamView
from harlab.errors import HarlabError, listing
from harlab.recording import Interval, Recording
from harlab.report import server
from harlab.training.run_folder import SIMULATED

MAX_COUNT = 1000
"""Of moments or disagreements in one answer."""
_STATIC = Path(__file__).with_name("static")
_PATIENCE = 1.0
"""Seconds to wait for all labels to be read. After that, the totals are those known so far."""
_MEDIA_PATIENCE = 20


def _number(request: Request, name: str, kind: type, default: float | None = None) -> Any:
    try:
        if abs(number := kind(request.query_params.get(name, default))) < 1e10:
            return number
    except (TypeError, ValueError):
        pass
    raise HarlabError(f"`{name}` should be a {'whole ' * (kind is int)}number.")


def _interval(request: Request) -> Interval:
    start, end = _number(request, "start", float), _number(request, "end", float)
    if end <= start:
        raise HarlabError("`end` should lie after `start`.")
    return start, end


def _count(request: Request) -> int:
    if not 1 <= (count := _number(request, "count", int, 20)) <= MAX_COUNT:
        raise HarlabError(f"`count` should be from 1 to {MAX_COUNT:,}.")
    return count


def _route(method: str, address: str, answer: Callable[..., object]) -> Route:
    """`answer` runs in a thread. It gets the request, and the body of a PUT or POST."""

    def respond(*arguments: object) -> Response:
        try:
            content = answer(*arguments)
        except Conflict as conflict:
            return server.json_response({"error": str(conflict), **conflict.details}, 409)
        return content if isinstance(content, Response) else server.json_response(content)

    async def endpoint(request: Request) -> Response:
        body = [] if method == "GET" else [await server.json_body(request)]
        return await server.in_thread(partial(respond, request, *body))

    return Route(f"/api/{address}", endpoint, methods=[method])


class Api:
    def __init__(
        self,
        store: LabelStore,
        background: Background,
        conversions: Conversions,
        streams: Sequence[str] = (),
    ) -> None:
        self._store, self._background, self._conversions = store, background, conversions
        self._dataset = dataset = store.folder.dataset
        self._index = {str(recording): index for index, recording in enumerate(dataset.recordings)}
        self._views = [
            RecordingView(r, dataset.default_streams, streams) for r in dataset.recordings
        ]

    def routes(self) -> list[Route]:
        recording = "recordings/{recording:int}"
        stream = recording + "/streams/{stream:int}"
        return [
            server.page_file("/", _STATIC / "index.html"),
            server.page_file("/report/figure.js", Path(server.__file__).with_name("figure.js")),
            *server.page_files("/static", _STATIC),
            _route("GET", "project", self.project),
            _route("GET", recording, self.recording),
            _route("GET", f"{stream}/samples", self.samples),
            _route("GET", f"{stream}/poses", self.poses),
            _route("GET", f"{stream}/media", self.media),
            _route("GET", f"{stream}/media/status", self.media_status),
            _route("GET", f"{stream}/media/still", self.still),
            _route("GET", f"{recording}/labels", self.labels),
            _route("PUT", f"{recording}/labels", self.save_labels),
            _route("GET", "classes", self.classes),
            _route("POST", "classes", self.add_class),
            _route("POST", "classes/rename", self.rename_class),
            _route("POST", "classes/remove", self.remove_class),
            _route("GET", "status", self.status),
            _route("GET", f"{recording}/timeline", self.timeline),
            _route("GET", f"{recording}/similar", self.similar),
            _route("GET", "moments", self.moments),
            _route("GET", "disagreements", self.disagreements),
            _route("POST", "retrain", self.retrain),
            _route("POST", "retrain/stop", self.stop_retraining),
        ]

    def _recording(self, request: Request) -> Recording:
        if (index := request.path_params["recording"]) >= len(self._views):
            raise HTTPException(404, f"There is no recording {index}.")
        return self._dataset.recordings[index]

    def _view(self, request: Request) -> RecordingView:
        return self._views[self._index[str(self._recording(request))]]

    def _stream(self, request: Request) -> StreamView:
        view = self._view(request)
        if (index := request.path_params["stream"]) >= len(view.names):
            raise HTTPException(404, f"This recording has no stream {index}.")
        return view.stream(view.names[index])

    def _playback(self, request: Request) -> Playback:
        if playback := self._stream(request).playback:
            return playback
        raise HTTPException(404, "This stream is no video or sound file.")

    def project(self, _: Request) -> object:
        self._background.labels_are_read.wait(_PATIENCE)
        folder, loaded = self._store.folder, self._store.loaded()
        notes = [SIMULATED] * self._dataset.simulated + folder.notes
        if self._dataset.unlabelled_is_null and self._store.came_with_labels():
            notes.append(
                "In the recordings that came with labels, unlabelled time is the class null."
            )
        if unnamed := [row["name"] for row in self._store.classes() if not row["trained"]]:
            notes.append(f"These classes are not trained on until renamed: {listing(unnamed)}.")
        notes += [labels.error for labels in loaded.values() if labels.error][:3]
        command = ["harlab", "fit", folder.data, "--dataset", folder.description_file]
        return {
            "name": self._dataset.name,
            "out": str(folder.path),
            "fit_command": shlex.join(map(str, command)),
            "notes": notes,
            "recordings": [
                {
                    "id": name,
                    "subject": recording.subject,
                    "name": recording.name,
                    "labelled_seconds": loaded[name].labelled_seconds if name in loaded else 0,
                }
                for name, recording in folder.recordings.items()
            ],
        }

    def recording(self, request: Request) -> object:
        return self._view(request).described(f"api/recordings/{request.path_params['recording']}")

    def samples(self, request: Request) -> object:
        words = request.query_params.get("channels", "").split(",")
        if words != [""] and not all(word.isdecimal() and len(word) < 9 for word in words):
            raise HarlabError("`channels` should be a list such as 0,1,2.")
        channels = [int(word) for word in words if word]
        width = _number(request, "width", int, 1000)
        return self._stream(request).plot_points(*_interval(request), width, channels)

    def poses(self, request: Request) -> object:
        return self._stream(request).poses(*_interval(request))

    def media_status(self, request: Request) -> object:
        return self._conversions.status(self._playback(request))

    def still(self, request: Request) -> Response:
        picture = self._playback(request).still(_number(request, "at", float))
        return Response(picture, media_type="image/jpeg")

    def media(self, request: Request) -> Response:
        playback, deadline = self._playback(request), time.monotonic() + _MEDIA_PATIENCE
        while not (file := playback.file):
            if error := self._conversions.status(playback)["error"]:
                raise HarlabError(error)
            if time.monotonic() > deadline:
                raise Conflict("It is still being converted.", progress=playback.progress)
            time.sleep(0.05)
        return server.media_response(request, *file)

    def labels(self, request: Request) -> object:
        labels = self._store.labels(self._recording(request))
        return {"revision": labels.revision, "spans": labels.spans}

    def save_labels(self, request: Request, body: dict[str, Any]) -> object:
        edited, extent = spans.parsed(body.get("spans")), self._view(request).extent()
        labels = self._store.save(self._recording(request), body.get("revision"), edited, extent)
        return {"revision": labels.revision, "spans": labels.spans}

    def classes(self, _: Request) -> object:
        self._background.labels_are_read.wait(_PATIENCE)
        classes = self._store.classes()
        return {"revision": digest(classes), "classes": classes}

    def add_class(self, request: Request, body: dict[str, Any]) -> object:
        self._background.labels_are_read.wait(_PATIENCE)
        self._store.add_class(body.get("name"))
        return self.classes(request)

    def rename_class(self, request: Request, body: dict[str, Any]) -> object:
        self._store.rename_class(body.get("old"), body.get("new"), body.get("merge") is True)
        return self.classes(request)

    def remove_class(self, request: Request, body: dict[str, Any]) -> object:
        self._store.remove_class(body.get("name"))
        return self.classes(request)

    def status(self, _: Request) -> object:
        self._store.loaded()  # notices an editor's changes
        return asdict(self._background.status()) | {"labels_version": self._store.version}

    def timeline(self, request: Request) -> object:
        name, advisor = str(self._recording(request)), self._background.advisor
        version = self._background.status().version  # first, so that no newer rows are missed
        rows = advisor.timeline(name) if advisor else []
        return {"version": version, "rows": [row._asdict() for row in rows]}

    def _by_index(self, rows: Iterable[Any]) -> list[dict[str, Any]]:
        return [row._asdict() | {"recording": self._index[row.recording]} for row in rows]

    def moments(self, request: Request) -> object:
        count, advisor = _count(request), self._background.advisor
        return {"moments": self._by_index(advisor.moments(count) if advisor else [])}

    def similar(self, request: Request) -> object:
        example = (str(self._recording(request)), *_interval(request), _count(request))
        return {"moments": self._by_index(self._background.started_advisor().similar(*example))}

    def disagreements(self, request: Request) -> object:
        count, advisor = _count(request), self._background.advisor
        return {"disagreements": self._by_index(advisor.disagreements(count) if advisor else [])}

    def retrain(self, request: Request, _: object) -> object:
        self._store.loaded()
        self._background.started_advisor().retrain()
        return self.status(request)

    def stop_retraining(self, request: Request, _: object) -> object:
        if self._background.advisor:
            self._background.advisor.stop_retraining()
        return self.status(request)
