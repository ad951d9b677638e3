"""A language model behind an OpenAI-compatible address that the user names."""

import json
import os
import time
from collections.abc import Sequence
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from harlab.apps.labelling.assistant import Task
from harlab.errors import HarlabError

KEY = "HARLAB_API_KEY"
TIMEOUT = 120
PAUSES = (1, 4, 15)
"""Seconds to wait before each further try, while the server is busy."""
MAX_REPLY_BYTES = 1_000_000


class _NoRedirects(HTTPRedirectHandler):
    """The key and the user's text go to the named address alone."""

    def redirect_request(self, *_: Any) -> None:
        return None


class ServerModel:
    at_once = 1

    def __init__(self, name: str, address: str) -> None:
        parts = urlsplit(address)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise HarlabError(
                f"--server takes an address such as http://localhost:8080/v1. A key goes in {KEY}."
            )
        self._url = address.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.name, self.identity = name, f"{self._url} {name}"
        self._takes_schemas = True

    def answer(self, task: Task, questions: Sequence[str]) -> list[str]:
        return [self._answer(task, question) for question in questions]

    def _answer(self, task: Task, question: str) -> str:
        messages = [
            {"role": "system", "content": f"{task.instruction} Reply with the answer alone."},
            {"role": "user", "content": question},
        ]
        answer = self._chat(messages, task.choices)
        if task.choices and not task.match(answer):
            again = f"Reply with exactly one of: {', '.join(task.choices)}."
            messages += [
                {"role": "assistant", "content": answer},
                {"role": "user", "content": again},
            ]
            answer = self._chat(messages, task.choices)
        return answer

    def _chat(self, messages: list[dict[str, str]], choices: Sequence[str]) -> str:
        body: dict[str, Any] = {"model": self.name, "messages": messages, "temperature": 0}
        if choices and self._takes_schemas:
            schema = {
                "type": "object",
                "properties": {"answer": {"type": "string", "enum": list(choices)}},
                "required": ["answer"],
                "additionalProperties": False,
            }
            form = {"name": "answer", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": form}
        try:
            reply = self._post(body)
        except HTTPError as error:
            if error.code in (400, 422) and "response_format" in body:
                self._takes_schemas = False
                return self._chat(messages, choices)
            hint = f" Put its key into {KEY}." * (error.code in (401, 403))
            raise self._refusal(f"answers {error.code} {error.reason}.{hint}") from None
        except (OSError, HTTPException) as error:
            raise self._refusal(f"cannot be reached ({getattr(error, 'reason', error)}).") from None
        try:
            text = json.loads(reply)["choices"][0]["message"]["content"] or ""
            text = text.rpartition("</think>")[2].strip()  # a reasoning model thinks aloud first
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self._refusal("does not answer as an OpenAI-compatible server.") from None
        try:
            return str(json.loads(text)["answer"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return text

    def _post(self, body: dict[str, Any], pauses: Sequence[float] | None = None) -> bytes:
        pauses = PAUSES if pauses is None else pauses
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get(KEY):
            headers["Authorization"] = f"Bearer {key.strip()}"
        request = Request(self._url, json.dumps(body).encode(), headers)
        try:
            with build_opener(_NoRedirects).open(request, timeout=TIMEOUT) as reply:
                return reply.read(MAX_REPLY_BYTES)
        except HTTPError as error:
            if not pauses or error.code not in (429, 500, 502, 503, 504):
                raise
        time.sleep(pauses[0])
        return self._post(body, pauses[1:])

    def _refusal(self, problem: str) -> HarlabError:
        return HarlabError(
            f"The language model at {self._url} {problem} The answers so far are kept, and the "
            "same command goes on from there."
        )
