"""The local server behind harlab's live pages. It answers only whoever has its address."""

import asyncio
import logging
import re
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import uvicorn
from pydantic_core import from_json, to_json
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from harlab.errors import HarlabError

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 32 * 2**20
MEDIA_PIECE_BYTES = 2**20
_LOCAL_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d{1,5})?")
"""With any port, since an SSH tunnel may listen on another."""
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
_PAGE_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def json_response(content: object, status: int = 200) -> Response:
    """NaN becomes null."""
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")


async def json_body(request: Request) -> dict[str, Any]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"A request holds at most {MAX_BODY_BYTES // 2**20} MiB.")
    try:
        content = from_json(body or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise HarlabError(f"The request is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise HarlabError("The request should be a JSON object.")
    return content


async def in_thread(work: Callable[[], Response]) -> Response:
    """In a daemon thread, unlike starlette's, so that Ctrl-C does not wait for a long request."""
    future: Future[Response] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


def media_response(request: Request, path: Path, media_type: str) -> Response:
    """A player that asks for the rest of the file gets a piece of it, and then asks for the next.

    Otherwise each video would keep one of the browser's six connections, and saving would wait.
    """
    rest = re.fullmatch(r"bytes=(\d{1,15})-", request.headers.get("range", ""))
    if rest and request.headers.get("sec-fetch-dest") in ("video", "audio"):
        headers = MutableHeaders(raw=request.scope["headers"])  # which `FileResponse` reads
        headers["range"] = f"{rest[0]}{int(rest[1]) + MEDIA_PIECE_BYTES - 1}"
    response = FileResponse(path, media_type=media_type)
    response.chunk_size = MEDIA_PIECE_BYTES
    return response


def page_file(address: str, path: Path) -> Route:
    """Each file of a page has a route of its own, so that no request names a path."""

    def send(_: Request) -> Response:
        return FileResponse(path, media_type=_PAGE_TYPES[path.suffix])

    return Route(address, send)


def page_files(prefix: str, folder: Path) -> list[Route]:
    paths = sorted(path for path in folder.glob("*") if path.suffix in _PAGE_TYPES)
    return [page_file(f"{prefix}/{path.name}", path) for path in paths]


class _Guard:
    """Refuses other host names (DNS rebinding), other sites' pages, and a wrong token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    def _refusal(self, scope: Scope, token: str) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not _LOCAL_HOST.fullmatch(host):
            return "Open this page as localhost or 127.0.0.1, through an SSH tunnel if need be."
        if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return "Only this server's own page may call it."
        if not secrets.compare_digest(token.encode(errors="replace"), self._token.encode()):
            return "Open the whole address that harlab printed. It changes with every start."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        token, slash, rest = scope["path"].removeprefix("/").partition("/")
        # In place, so that the token reaches no route and no log.
        scope.update(path=f"/{rest}", raw_path=quote(f"/{rest}").encode())
        app = self._app
        if refusal := self._refusal(scope, token):
            app = json_response({"error": refusal}, 403)
        elif not slash:
            app = RedirectResponse(f"/{self._token}/")
        await app(scope, receive, send_with_headers)


def _error_response(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return json_response({"error": error.detail}, error.status_code)
    if isinstance(error, HarlabError | ClientDisconnect):
        return json_response({"error": str(error)}, 400)
    if isinstance(error, OSError):
        log.warning("%s", message := f"{error.filename or 'A file'}: {error.strerror or error}.")
        return json_response({"error": message}, 500)
    response = json_response({"error": "harlab failed. Its terminal has the details."}, 500)
    response.headers["connection"] = "close"  # as uvicorn does once it has logged the error
    return response


@contextmanager
def serving(routes: Sequence[BaseRoute], port: int = 0) -> Iterator[str]:
    """Serves `routes` on loopback under a random token, and yields the address once it answers.

    Port 0 takes a free one. A `HarlabError` in a route is answered as `{"error": message}`.
    """
    token = secrets.token_urlsafe(24)
    errors = (HTTPException, HarlabError, ClientDisconnect, OSError, Exception)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _error_response))
    app.router.redirect_slashes = False  # those addresses would lack the token
    config = uvicorn.Config(
        _Guard(app, token),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        raise HarlabError(
            f"Port {port} is taken or not allowed. Choose another --port, or leave it out."
        ) from None
    # Or each small answer would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield address
        finally:
            # A playing video never ends its request, and cutting that off is no error.
            errors_log = logging.getLogger("uvicorn.error")
            errors_log.disabled = server.should_exit = True
            thread.join()
            errors_log.disabled = False
