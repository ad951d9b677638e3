"""What starts after the page is served: reading every recording's labels, and then the advisor."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from harlab.apps.review.advice import Status
from harlab.apps.review.store import LabelStore
from harlab.datasets import open_dataset
from harlab.errors import HarlabError

log = logging.getLogger(__name__)

AdvisorImport = Callable[[], Callable[..., Any]]
"""Returns the advisor's class. That takes seconds, since it imports torch."""


def import_advisor() -> Callable[..., Any]:
    from harlab.apps.review.advisor import Advisor

    return Advisor


class Background:
    """`options` are the advisor's: `model`, `streams` and `trust`."""

    def __init__(self, store: LabelStore, advisor_import: AdvisorImport, **options: Any) -> None:
        self._store, self._import, self._options = store, advisor_import, options
        self.advisor: Any = None
        self.labels_are_read = threading.Event()
        self._stop = threading.Event()
        self._problem = self._printed_problem = ""
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._start_advisor()
        except Exception as error:  # labelling goes on without suggestions
            self._problem = f"There are no suggestions: {error}"
        self.labels_are_read.set()
        while not self._stop.wait(0.5):
            status = self.status()
            if status.problem and status.problem != self._printed_problem:
                log.warning("%s", status.problem)
            self._printed_problem = status.problem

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
        build, dataset = self._import(), open_dataset(folder.data, folder.description_file)
        with store.lock:  # so that no edit falls between these spans and the first notice
            if not self._stop.is_set():
                spans = {name: labels.truth for name, labels in store.loaded().items()}
                self.advisor = build(dataset, folder.data, folder.path, spans, **self._options)
                store.on_change = self.advisor.labels_changed

    def status(self) -> Status:
        """The model's classes join the user's as soon as the advisor knows them."""
        if not self.advisor:
            return Status(activity="idle", problem=self._problem) if self._problem else Status()
        status = self.advisor.status()
        self._store.offer_classes(status.classes)
        return status

    def started_advisor(self) -> Any:
        if not self.advisor:
            raise HarlabError(self._problem or "The model is still being prepared. Try again soon.")
        return self.advisor

    def close(self) -> None:
        with self._store.lock:  # an edit that is under way ends first
            self._stop.set()
        if self.advisor:
            self.advisor.close()
        self._thread.join(1)
