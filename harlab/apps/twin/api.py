"""The twin's page, and the events that keep it up to date."""

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path

from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from harlab import report
from harlab.apps.twin.engine import Engine
from harlab.report import server

_STATIC = Path(__file__).parent / "static"
_LOOK_EVERY, _FRAME_EVERY, _STATE_EVERY = 0.004, 1 / 90, 0.05


def _event(name: str, content: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), to_json(content, inf_nan_mode="null"))


async def _events(engine: Engine) -> AsyncIterator[bytes]:
    """Each is sent when it changes. A page that falls behind gets only the newest."""
    row = spans = None
    state, state_at = dict[str, object](), 0.0
    yield b"retry: 1000\n\n"
    while not engine.stopping.is_set():
        shift, pause = engine.shift, _LOOK_EVERY
        newest = engine.source.newest.get(shift.figure.stream or "") if shift else None
        new_row = None if newest is row else newest
        if shift and new_row is not None and (figure := shift.figure.of(new_row, shift.body.axes)):
            row, pause = newest, _FRAME_EVERY
            yield _event("figure", figure)
        if time.monotonic() - state_at >= _STATE_EVERY:
            state_at, before, state = time.monotonic(), state, engine.state()
            if state != before:
                yield _event("state", state)
        if shift and shift.finished is not spans:
            yield _event("spans", spans := shift.finished)
        await asyncio.sleep(pause if state.get("status") == "live" else 0.02)


def routes(engine: Engine) -> list[BaseRoute]:
    async def events(_: Request) -> Response:
        return StreamingResponse(_events(engine), media_type="text/event-stream")

    async def state(_: Request) -> Response:
        spans = engine.shift.finished if engine.shift else []
        return server.json_response(engine.state() | {"spans": spans})

    async def play_again(_: Request) -> Response:
        engine.play_again()
        return server.json_response({})

    return [
        server.page_file("/", _STATIC / "index.html"),
        *server.page_files("/static", _STATIC),
        server.page_file("/static/figure.js", Path(report.__file__).parent / "figure.js"),
        Route("/events", events),
        Route("/state", state),
        Route("/again", play_again, methods=["POST"]),
    ]
