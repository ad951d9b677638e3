"""The advisor in a process of its own, so that no zoom waits for it and no fault ends the page.

Calls and answers are pickled over that process's standard input and output. It ends when its
input does, so it does not outlive a server that was killed.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from harlab.apps.review.advice import Disagreement, Moment, Status, Suggestion
from harlab.datasets import open_dataset
from harlab.errors import HarlabError
from harlab.recording import Dataset, Span

log = logging.getLogger(__name__)

PREPARING = "The model is still being prepared. Try again in a moment."
_SECONDS_TO_END = 3


class AdvisorProcess:
    """Takes the arguments of `Advisor`, and has its methods. The process opens the data itself."""

    def __init__(
        self, _: Dataset, data: Path, out: Path, spans: Mapping[str, Sequence[Span]], **options: Any
    ) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the server, which then closes this
        )
        self._calls = ThreadPoolExecutor(1)
        """One at a time and in order, so that an answer knows of every earlier edit."""
        self._started = self._calls.submit(self._exchange, (data, out, spans, options))

    def _exchange(self, message: object) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            _send(self.process.stdin, message)
            answer = pickle.load(self.process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            raise HarlabError(
                "The model's process has ended, perhaps for lack of memory. Labelling goes on; "
                "start harlab review again for suggestions."
            ) from None
        if isinstance(answer, HarlabError):
            raise answer
        return answer

    def _submit(self, method: str, *arguments: object) -> Future:
        return self._calls.submit(self._exchange, (method, arguments))

    def _call(self, method: str, *arguments: object) -> Any:
        if not self._started.done():
            raise HarlabError(PREPARING)
        self._started.result()
        return self._submit(method, *arguments).result()

    def _rows(self, method: str, *arguments: object) -> list[Any]:
        with suppress(HarlabError):  # `status` says why there are none
            return self._call(method, *arguments)
        return []

    def status(self) -> Status:
        try:
            return self._call("status") if self._started.done() else Status()
        except HarlabError as error:
            return Status(activity="idle", problem=str(error))

    def labels_changed(self, recording: str, spans: Sequence[Span]) -> None:
        self._submit("labels_changed", recording, spans)

    def classes_renamed(self, names: Mapping[str, str]) -> None:
        self._submit("classes_renamed", names)

    def timeline(self, recording: str) -> list[Suggestion]:
        return self._rows("timeline", recording)

    def moments(self, count: int) -> list[Moment]:
        return self._rows("moments", count)

    def disagreements(self, count: int) -> list[Disagreement]:
        return self._rows("disagreements", count)

    def similar(self, recording: str, start: float, end: float, count: int) -> list[Moment]:
        return self._call("similar", recording, start, end, count)

    def retrain(self) -> None:
        self._call("retrain")

    def stop_retraining(self) -> None:
        self._submit("stop_retraining")

    def close(self) -> None:
        if self._started.done():
            with suppress(HarlabError, TimeoutError):
                self._submit("close").result(_SECONDS_TO_END)
        self.process.kill()
        self._calls.shutdown()
        with suppress(OSError), self.process:  # closes the pipes, and waits for it
            pass


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _advisor_for(data: Path, out: Path, spans: Any, options: dict[str, Any]) -> Any:
    from harlab.apps.review.advisor import Advisor

    logging.disable(logging.WARNING)  # the server has printed the data's warnings
    dataset = open_dataset(data, out)
    logging.disable(logging.NOTSET)
    return Advisor(dataset, data, out, spans, **options)


def _answer_calls(calls: IO[bytes], answers: IO[bytes]) -> None:
    advisor = None
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):  # the server has ended
        while True:
            message, answer = pickle.load(calls), None
            try:
                if advisor:
                    answer = getattr(advisor, message[0])(*message[1])
                else:
                    advisor = _advisor_for(*message)
            except Exception as error:
                if not isinstance(error, HarlabError | OSError):
                    log.exception("The advisor failed.")
                answer = HarlabError(str(error))
            _send(answers, answer)
            if not advisor:
                return
    if advisor:
        advisor.close()


if __name__ == "__main__":
    answer_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    _answer_calls(sys.stdin.buffer, answer_pipe)
    os._exit(0)  # without waiting for threads that are inside torch
