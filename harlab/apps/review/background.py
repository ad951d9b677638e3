"""What starts after the page is served: reading every recording's labels, and then the advisor."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from harlab.apps.review.advice import Status
from harlab.apps.review.store import LabelStore
from harlab.apps.review.worker import PREPARING
from harlab.errors import HarlabError

log = logging.getLogger(__name__)


class Background:
    """`build` takes the arguments of `Advisor`; `options` are `model`, `streams` and `trust`."""

    def __init__(self, store: LabelStore, build: Callable[..., Any], **options: Any) -> None:
        self._store, self._build, self._options = store, build, options
        self.advisor: Any = None
        self.labels_are_read = threading.Event()
        self._stop = threading.Event()
        self._problem, self._new_names = "", dict[str, str]()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._start_advisor()
        except Exception as error:  # labelling goes on without suggestions
            self._problem = f"There are no suggestions: {error}"
        self.labels_are_read.set()
        printed = ""
        while not self._stop.wait(0.5):
            with suppress(HarlabError, OSError):  # the page's own requests report these
                problem = self.status().problem
                if problem and problem != printed and not self._stop.is_set():
                    log.warning("%s", problem)
                printed = problem

    def _start_advisor(self) -> None:
        store, folder = self._store, self._store.folder
        store.offer_classes([*folder.dataset.descriptions])
        for labels in store.load_all(self._stop).values():
            if labels.error:
                log.warning("%s", labels.error)
        if self._stop.is_set():
            return
        store.finish_renames()
        self.labels_are_read.set()
        with store.lock:  # so that no edit falls between these spans and the first notice
            if not self._stop.is_set():
                spans = {name: labels.truth for name, labels in store.loaded().items()}
                arguments = folder.dataset, folder.data, folder.path, spans
                self.advisor = self._build(*arguments, **self._options)
                store.on_change = self.advisor.labels_changed

    def status(self) -> Status:
        """The model's classes join the user's, and the advisor learns of those that are renamed."""
        if not self.advisor:
            return Status(activity="idle", problem=self._problem) if self._problem else Status()
        if (names := self._store.new_names()) != self._new_names:
            self._new_names = names
            self.advisor.classes_renamed(names)
        status = self.advisor.status()
        self._store.offer_classes(status.classes)
        return status

    def started_advisor(self) -> Any:
        if not self.advisor:
            raise HarlabError(self._problem or PREPARING)
        return self.advisor

    def close(self) -> None:
        with self._store.lock:  # an edit that is under way ends first
            self._stop.set()
        self._thread.join(1)
        if self.advisor:
            self.advisor.close()
