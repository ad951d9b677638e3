"""Questions to a language model, whose answers are cached."""

import hashlib
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple, Protocol

from harlab.data.cache import cache_folder
from harlab.errors import HarlabError
from harlab.progress import with_progress
from harlab.recording import label_key


class Prompt(NamedTuple):
    instruction: str
    cue: str
    """What the answer is called, such as `Class`. For a caption of frames, its first words."""
    choices: tuple[str, ...] = ()
    """The only answers allowed; none for free text."""

    def match(self, answer: str) -> str:
        """The one choice that `answer` names, as in `10 (Sit)`; else an empty string."""
        cleaned = label_key(answer).strip("\"'.` ")
        keys = {label_key(choice): choice for choice in self.choices}
        if cleaned in keys:
            return keys[cleaned]
        named = [key for key in keys if re.search(rf"(?<!\w){re.escape(key)}(?!\w)", cleaned)]
        whole = [key for key in named if not any(key != other and key in other for other in named)]
        return keys[whole[0]] if len(whole) == 1 else ""


class Model(Protocol):
    name: str
    identity: str
    """Changes whenever its answers may."""
    at_once: int

    def answer(self, prompt: Prompt, questions: Sequence[str]) -> list[str]: ...


def _cache_key(model: Model, prompt: Prompt, question: str) -> bytes:
    """Any change to this text discards the stored answers, which may have been paid for."""
    fields = f"instruction={prompt.instruction!r}, cue={prompt.cue!r}, choices={prompt.choices!r}"
    return hashlib.sha256(f"({model.identity!r}, Task({fields}), {question!r})".encode()).digest()


def ask(model: Model, prompt: Prompt, questions: Iterable[str]) -> dict[str, str]:
    """Answers by question. Each is stored as it comes, so an interrupted run goes on."""
    keys = {question: _cache_key(model, prompt, question) for question in questions}
    cache_folder().mkdir(parents=True, exist_ok=True)
    path, answers = cache_folder() / "answers.sqlite", {}
    try:
        with closing(sqlite3.connect(path, timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, answer TEXT)")
            for question, key in keys.items():
                for (answer,) in store.execute("SELECT answer FROM answers WHERE key = ?", [key]):
                    answers[question] = answer
            waiting = sorted(keys.keys() - answers.keys(), key=lambda text: (len(text), text))
            for first in with_progress(range(0, len(waiting), model.at_once), "Asking the model"):
                batch = waiting[first : first + model.at_once]
                for question, answer in zip(batch, model.answer(prompt, batch), strict=True):
                    answers[question] = prompt.match(answer) if prompt.choices else answer.strip()
                with store:
                    rows = [(keys[question], answers[question]) for question in batch]
                    store.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
    except sqlite3.Error as error:
        raise HarlabError(
            f"{path}: {error}. Free batch space, or delete this cache file."
        ) from None
    return answers
