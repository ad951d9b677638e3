import logging
import socket
from urllib.parse import urlsplit

import httpx
import pytest
from starlette.routing import Route

from harlab import HarlabError
from harlab.report import server


async def echo(request):
    return server.json_response({"got": await server.json_body(request), "gap": float("nan")})


def refuse(_):
    raise HarlabError("Choose a class.")


def crash(_):
    raise KeyError("a secret detail")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    static = tmp_path_factory.mktemp("page") / "static"
    static.mkdir()
    for path in (static / "main.js", static / "notes.txt", static.parent / "private.js"):
        path.write_text(path.name)
    routes = [Route("/echo", echo, methods=["POST"]), Route("/refuse", refuse)]
    routes += [Route("/crash", crash), *server.page_files("/static", static)]
    with (
        server.serving(routes) as address,
        httpx.Client(base_url=address, trust_env=False) as client,
    ):
        yield client


def test_it_listens_on_loopback_with_a_new_token_and_frees_its_port(monkeypatch):
    bound, bind = [], socket.socket.bind
    monkeypatch.setattr(socket.socket, "bind", lambda s, at: bound.append(at[0]) or bind(s, at))
    with server.serving([]) as address:
        first = urlsplit(address)
        taken = pytest.raises(HarlabError, match=f"Port {first.port} is taken")
        with taken, server.serving([], first.port):
            pass
    with server.serving([], first.port) as address:
        second = urlsplit(address)
    assert set(bound) == {"127.0.0.1"} and first.netloc == second.netloc
    assert first.path != second.path and len(first.path) > 32


def test_only_the_whole_token_opens_it(client):
    token = client.base_url.path.strip("/")
    for wrong in ("", token[:-1], token + "x", token.swapcase(), "é"):
        response = client.get(client.base_url.copy_with(path=f"/{wrong}/static/main.js"))
        assert response.status_code == 403 and token not in response.text
    bare = client.get(client.base_url.copy_with(path=f"/{token}"))
    assert bare.headers["location"] == f"/{token}/"


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("localhost:9000", "http://localhost:9000", 200),
        ("127.0.0.1:1", None, 200),
        ("[::1]:9000", "http://[::1]:9000", 200),
        ("localhost", "http://localhost", 200),
        ("site.example:9000", "http://site.example:9000", 403),
        ("localhost.site.example", None, 403),
        ("127.0.0.1.site.example", None, 403),
        ("localhost:9000", "http://localhost:9001", 403),
        ("localhost:9000", "http://site.example", 403),
        ("localhost:9000", "null", 403),
    ],
)
def test_a_tunnel_may_use_any_port_but_no_other_site_is_answered(client, host, origin, status):
    headers = {"host": host} | ({"origin": origin} if origin else {})
    assert client.post("echo", headers=headers).status_code == status


@pytest.mark.parametrize("address", ["static/main.js", "missing", "refuse", "crash", "../"])
def test_every_answer_has_the_protective_headers(client, address):
    headers = client.get(address).headers
    policy = headers["content-security-policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "access-control-allow-origin" not in headers
    assert headers["x-content-type-options"] == "nosniff"
    assert headers["referrer-policy"] == "no-referrer"


def test_only_the_pages_own_files_are_served(client):
    script = client.get("static/main.js")
    assert script.text == "main.js" and script.headers["content-type"].startswith("text/javascript")
    for name in ("notes.txt", "%2e%2e/private.js", "..%2fprivate.js", ""):
        assert client.get(f"static/{name}").status_code == 404


def test_errors_are_sentences_and_the_token_is_in_no_log(client, caplog):
    caplog.set_level(logging.INFO, "uvicorn")
    refused, crashed = client.get("refuse"), client.get("crash")
    assert (refused.status_code, refused.json()) == (400, {"error": "Choose a class."})
    assert crashed.status_code == 500 and "secret" not in crashed.json()["error"]
    client.get("missing")
    assert "a secret detail" in caplog.text and client.base_url.path not in caplog.text


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"a": NaN}', b'"\xff"', b"[" * 10**5])
def test_a_body_that_is_no_json_object_is_refused(client, body):
    assert client.post("echo", content=body).status_code == 400


def test_a_body_past_the_limit_is_refused(client, monkeypatch):
    monkeypatch.setattr(server, "MAX_BODY_BYTES", 20)
    assert client.post("echo", json={"a": 1}).json() == {"got": {"a": 1}, "gap": None}
    assert client.post("echo", content=iter([b" " * 15] * 2)).status_code == 413


def test_it_stops_quietly_while_a_file_is_being_played(tmp_path, caplog):
    with (video := tmp_path / "long.js").open("wb") as file:
        file.truncate(2**30)
    with httpx.Client(trust_env=False) as client:
        with server.serving([server.page_file("/long", video)]) as address:
            playing = client.send(client.build_request("GET", f"{address}long"), stream=True)
        assert playing.status_code == 200
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
