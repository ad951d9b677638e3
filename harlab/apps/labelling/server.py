"""A language model behind an OpenAI-compatible address that the user names."""

import json
import os
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import sleep, time
from typing import Any

import httpx
import numpy as np

from harlab.apps.labelling.assistant import Prompt
from harlab.errors import HarlabError
from harlab.report.pictures import data_url

KEY = "HARLAB_API_KEY"
TIMEOUT = 120
PAUSES, MAX_PAUSE = (1, 4, 15), 60
"""Seconds before each retry while the server is busy, and the limit on its `Retry-After`."""
MAX_REPLY_BYTES = 1_000_000
_BUSY = (429, 500, 502, 503, 504)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class ServerModel:
    at_once = 1

    def __init__(self, name: str, address: str) -> None:
        self._url, self._key = _endpoint(address), os.environ.get(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise HarlabError(f"{KEY} should be one line of ASCII text.")
        self.name, self.identity = name, f"{self._url} {name}"
        self.address = str(self._url.copy_with(query=None))  # a query may hold a key
        self._authorities = ssl.create_default_context()  # the system's, with a company's own
        self._unsupported: set[str] = set()

    def answer(self, prompt: Prompt, questions: Sequence[str]) -> list[str]:
        return [self._answer(prompt, question) for question in questions]

    def look(self, prompt: Prompt, frames: Sequence[np.ndarray]) -> str:
        images = [{"type": "image_url", "image_url": {"url": data_url(frame)}} for frame in frames]
        return self._answer(prompt, images)

    def _answer(self, prompt: Prompt, question: str | list[dict[str, Any]]) -> str:
        messages: list[dict[str, Any]] = [
            {"role": "system", "content": f"{prompt.instruction} Reply with the answer alone."},
            {"role": "user", "content": question},
        ]
        answer = self._chat(messages, prompt.choices)
        if prompt.choices and not prompt.match(answer):
            again = f"Reply with exactly one of: {', '.join(prompt.choices)}."
            messages += [
                {"role": "assistant", "content": answer},
                {"role": "user", "content": again},
            ]
            answer = self._chat(messages, prompt.choices)
        return answer

    def _chat(self, messages: list[dict[str, Any]], choices: Sequence[str]) -> str:
        optional: dict[str, Any] = {"response_format": _schema(choices)} if choices else {}
        optional["temperature"] = 0
        optional = {key: optional[key] for key in optional if key not in self._unsupported}
        response, reply = self._post({"model": self.name, "messages": messages, **optional})
        if not response.is_success:
            reason = _reason(reply)
            if response.status_code in (400, 422) and optional:
                # Do without the parameter that the server names or, failing that, each in turn.
                named = [key for key in optional if key in reason]
                self._unsupported.add([*named, *optional][0])
                return self._chat(messages, choices)
            problem = f"answers {response.status_code} {response.reason_phrase}"
            hint = f" Put its key into {KEY}." if response.status_code in (401, 403) else ""
            raise self._refusal(f"{problem}: {reason}" if reason else problem, hint)
        try:
            text = json.loads(reply)["choices"][0]["message"]["content"] or ""
            text = text.rpartition("</think>")[2].strip()  # a reasoning model thinks aloud first
        except _MALFORMED:
            raise self._refusal("does not answer as an OpenAI-compatible server") from None
        try:
            return str(json.loads(text)["answer"])
        except _MALFORMED:
            return text

    def _post(self, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        response, reply = self._post_once(body)
        for pause in PAUSES:
            if response.status_code in _BUSY:
                sleep(_retry_after(response, pause))
                response, reply = self._post_once(body)
        return response, reply

    def _post_once(self, body: dict[str, Any]) -> tuple[httpx.Response, bytes]:
        """Follows no redirect, so the key and the user's text go to the named address alone."""
        headers = {"Accept-Encoding": "identity"}  # so that the limit is on the reply's real size
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        try:
            with (
                httpx.Client(timeout=TIMEOUT, verify=self._authorities) as client,
                client.stream("POST", self._url, json=body, headers=headers) as response,
            ):
                return response, next(response.iter_raw(MAX_REPLY_BYTES), b"")
        # All but the first are from a malformed host name, or a proxy that httpx cannot use.
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, ImportError) as error:
            raise self._refusal(f"cannot be reached ({error})") from None

    def _refusal(self, problem: str, hint: str = "") -> HarlabError:
        """`problem` may quote the server, so it is cut to one printable line without the key."""
        problem = problem.replace(self._key, KEY) if self._key else problem
        problem = "".join(filter(str.isprintable, " ".join(problem.split())))[:400].rstrip(".")
        return HarlabError(
            f"The language model at {self.address} {problem}.{hint} The answers so far are kept, "
            "and the same command goes on from there."
        )


def _endpoint(address: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, ValueError):
        url = httpx.URL(address)
        if (
            url.scheme in ("http", "https")
            and url.host
            and not url.userinfo
            and (url.port or 0) < 2**16
        ):
            path = url.raw_path.decode().partition("?")[0].rstrip("/")
            return url.copy_with(path=path.removesuffix("/chat/completions") + "/chat/completions")
    raise HarlabError(
        f"--server takes an address such as http://localhost:8080/v1. A key goes in {KEY}."
    )


def _schema(choices: Sequence[str]) -> dict[str, Any]:
    schema = {
        "type": "object",
        "properties": {"answer": {"type": "string", "enum": list(choices)}},
        "required": ["answer"],
        "additionalProperties": False,
    }
    named = {"name": "answer", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": named}


def _reason(reply: bytes) -> str:
    """The message of an error in OpenAI's form or one like it; otherwise the whole reply."""
    try:
        error = json.loads(reply)
        error = error.get("error", error)
        return error if isinstance(error, str) else str(error.get("message") or error["detail"])
    except _MALFORMED:
        return reply.decode(errors="replace").strip()


def _retry_after(response: httpx.Response, default: float) -> float:
    """The header is a number of seconds, or a date."""
    header = response.headers.get("Retry-After", "")
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return min(float(header), MAX_PAUSE)
    try:
        return min(max(0, parsedate_to_datetime(header).timestamp() - time()), MAX_PAUSE)
    except (ValueError, OverflowError):
        return default
