import hashlib
import json
import sqlite3
import time
from contextlib import closing
from email.utils import formatdate
from functools import partial
from types import SimpleNamespace

import httpx
import pytest

from harlab.apps.labelling import server
from harlab.apps.labelling.assistant import Prompt, ask
from harlab.apps.labelling.server import ServerModel
from harlab.errors import HarlabError

ADDRESS = "http://localhost/v1"
YES_OR_NO = Prompt("Is it work?", "Answer", ("yes", "no"))
YES = {"choices": [{"message": {"content": "yes"}}]}


def reply(status, body=YES, **headers):
    content = body if isinstance(body, str) else json.dumps(body)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return httpx.Response(status, headers=headers, content=iter([content.encode()]))


@pytest.fixture
def service(monkeypatch):
    """A mock server: `respond` maps a request's body to the reply. Nothing is sent or awaited."""

    def handle(request):
        service.requests.append(request)
        return service.respond(json.loads(request.content))

    service = SimpleNamespace(requests=[], pauses=[], respond=lambda body: reply(200))
    client = partial(httpx.Client, transport=httpx.MockTransport(handle), trust_env=False)
    monkeypatch.setattr(httpx, "Client", client)
    monkeypatch.setattr(server, "sleep", service.pauses.append)
    monkeypatch.setenv(server.KEY, "secret\n")
    return service


def answers(count=1, address=ADDRESS):
    return ServerModel("model", address).answer(YES_OR_NO, ["sanding"] * count)


def refusal(address=ADDRESS):
    with pytest.raises(HarlabError) as caught:
        answers(address=address)
    return str(caught.value)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("", "/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/a%2Fb/?api-version=2024-06-01", "/a%2Fb/chat/completions?api-version=2024-06-01"),
        ("/v1/chat/completions?api-version=1", "/v1/chat/completions?api-version=1"),
    ],
)
def test_the_path_goes_before_the_query(service, path, expected):
    assert answers(address=f"http://localhost{path}") == ["yes"]
    [request] = service.requests
    assert request.url.raw_path.decode() == expected
    assert request.headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(
    "address",
    [
        "localhost:80",
        "ftp://localhost",
        "http://me:pw@localhost",
        "http://localhost:x",
        "http://localhost:99999",
        "http://",
    ],
)
def test_a_malformed_address_is_refused(service, address):
    assert "--server takes an address" in refusal(address)
    assert not service.requests


@pytest.mark.parametrize("key", ["sec\nret", "sécret"])
def test_a_malformed_key_is_refused_and_not_shown(service, monkeypatch, key):
    monkeypatch.setenv(server.KEY, key)
    assert refusal() == "HARLAB_API_KEY should be one line of ASCII text."


@pytest.mark.parametrize(
    "body",
    [
        {"error": {"message": "No such model."}},
        {"error": "No such model"},
        {"message": "No such model"},
        {"detail": "No such model"},
        "No such\nmodel\n",
    ],
)
@pytest.mark.parametrize("status", [400, 404])
def test_a_refusal_shows_the_servers_reason(service, status, body):
    service.respond = lambda _: reply(status, body)
    assert f"{status} {httpx.codes.get_reason_phrase(status)}: No such model. The" in refusal()


def test_a_refusal_is_one_short_line_without_secrets(service):
    service.respond = lambda _: reply(401, "\x1b[2J\nWrong key secret. " + "x" * 5000)
    message = refusal(f"{ADDRESS}?token=secret")
    assert "Wrong key" in message
    assert "Put its key into HARLAB_API_KEY." in message
    assert (message.isprintable(), len(message) < 600, "secret" in message) == (True, True, False)


@pytest.mark.parametrize(
    ("rejected", "reason", "kept", "requests"),
    [
        ({"temperature"}, "'temperature' does not support 0", {"response_format"}, 3),
        ({"response_format"}, "No schemas here", {"temperature"}, 3),
        ({"temperature"}, "", set(), 4),
        ({"temperature", "response_format"}, "Unsupported: temperature", set(), 4),
    ],
)
def test_a_rejected_parameter_is_left_out_from_then_on(service, rejected, reason, kept, requests):
    service.respond = lambda body: reply(400, reason) if rejected & body.keys() else reply(200)
    assert answers(2) == ["yes", "yes"]
    bodies = [json.loads(request.content) for request in service.requests]
    assert (bodies[0]["temperature"], len(bodies)) == (0, requests)
    assert bodies[-1].keys() == {"model", "messages", *kept}


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0", 0), ("86400", 60), ("-5", 1), ("nan", 1), ("soon", 1), (30, 30), (-30, 0)],
)
def test_retry_after_is_honoured_within_a_bound(service, header, seconds):
    """A number stands for the date that many seconds from now."""
    slack = 0
    if isinstance(header, int):
        header, slack = formatdate(time.time() + header, usegmt=True), 5
    replies = iter([reply(429, "", Retry_After=header), reply(200)])
    service.respond = lambda _: next(replies)
    assert answers() == ["yes"]
    assert service.pauses == [pytest.approx(seconds, abs=slack)]


def test_a_busy_server_is_tried_three_more_times(service):
    service.respond = lambda _: reply(429, {"error": {"message": "Out of credit"}})
    assert "Out of credit" in refusal()
    assert (service.pauses, len(service.requests)) == ([1, 4, 15], 4)


def test_a_redirect_is_not_followed(service):
    service.respond = lambda _: reply(307, "", Location="/elsewhere")
    assert "answers 307 Temporary Redirect. The" in refusal()
    assert len(service.requests) == 1


def test_an_endless_reply_is_cut_off(service):
    service.respond = lambda _: httpx.Response(200, content=iter(lambda: b" " * 2**16, None))
    assert "does not answer as an OpenAI-compatible server" in refusal()


def test_stored_answers_keep_their_key(service, tmp_path, monkeypatch):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path))
    ask(ServerModel("model", ADDRESS), YES_OR_NO, ["sanding"])
    text = (
        "('http://localhost/v1/chat/completions model', "
        "Task(instruction='Is it work?', cue='Answer', choices=('yes', 'no')), 'sanding')"
    )
    [path] = tmp_path.rglob("answers.sqlite")
    with closing(sqlite3.connect(path)) as store:
        rows = store.execute("SELECT * FROM answers").fetchall()
    assert rows == [(hashlib.sha256(text.encode()).digest(), "yes")]
