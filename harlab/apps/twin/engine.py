"""Two threads: one reads and records the rows, and one analyses them. So the figure never waits."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from queue import Empty, Full, Queue
from typing import Any

from harlab.apps.twin.recorder import Recorder
from harlab.apps.twin.shift import Setup, Shift
from harlab.apps.twin.source import Block, Rows, Source, joined

log = logging.getLogger(__name__)

SIGNAL_GONE = 1.0
"""Seconds without a row, after which the page says so."""
_SPAN_ENDS = 2.0
_GATHERING = 0.04
"""Seconds for which rows are gathered before they are analysed."""
_MOST_AT_ONCE = 20.0
"""Seconds of signal."""
_UNKNOWN_YET = ("time", "named_by", "has_figure", "activity", "rula", "repetitions", "cycles")
_BEHIND = "This computer was too slow for a while, and the analysis left some rows out."


class Engine:
    """`failure` holds what has stopped it. `is_ready` and `has_ended` are set then, too."""

    def __init__(self, source: Source, setup: Setup, recorder: Recorder | None) -> None:
        self.source, self._setup, self._recorder = source, setup, recorder
        self.shift: Shift | None = None
        self.failure: BaseException | None = None
        self.is_ready, self.has_ended, self.stopping, self._again = (
            threading.Event() for _ in range(4)
        )
        self._blocks: Queue[Block | None] = Queue(source.backlog)
        self._was_behind = False
        self._reader: threading.Thread | None = None
        self._analyst = self._started(self._analyse)

    def _started(self, work: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                work()
            except BaseException as error:
                self.failure = self.failure or error
                for event in (self.stopping, self.is_ready, self.has_ended):
                    event.set()

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def play_again(self) -> None:
        if self.source.can_repeat and self.has_ended.is_set():
            self._again.set()

    def close(self) -> None:
        """Standard input cannot be interrupted, so a thread that waits for it is left behind."""
        self.stopping.set()
        for thread in filter(None, (self._reader, self._analyst if self.shift else None)):
            thread.join(0.2 if thread is self._reader and not self.source.is_in_order else None)

    def _read(self, recorder: Recorder | None) -> None:
        for block in self.source.blocks(self.stopping):
            if recorder:
                recorder.add(block)
            if self.source.can_wait:
                self._hand_on(block)
            elif self._blocks.full():
                self._was_behind = True
            else:
                self._blocks.put(block)
        self._hand_on(None)

    def _hand_on(self, block: Block | None) -> None:
        while not self.stopping.is_set():
            with suppress(Full):
                return self._blocks.put(block, timeout=0.1)

    def _analyse(self) -> None:
        self.source.open()
        if recorder := self._recorder:
            recorder.streams = self.source.streams
        while not self.stopping.is_set():
            with closing(shift := Shift(self.source, self._setup)):
                self.shift = shift
                self.has_ended.clear()
                self._reader = self._started(partial(self._read, recorder))
                self.is_ready.set()
                self._follow(shift)
            recorder = None  # a replay is recorded once
            while not (self._again.wait(0.1) or self.stopping.is_set()):
                pass
            self._again.clear()

    def _follow(self, shift: Shift) -> None:
        while not self.stopping.is_set():
            block, is_last = self._gathered()
            if block:
                shift.take(block)
            elif time.monotonic() - self.source.arrival > _SPAN_ENDS and not self.source.can_repeat:
                shift.pause()
            if is_last:
                shift.end()
                log.info("The %s has ended. The page stays until Ctrl-C.", self.source.name)
                return self.has_ended.set()

    def _gathered(self) -> tuple[Block, bool]:
        """The rows that are waiting, and whether the source has ended."""
        pieces: dict[str, list[Rows]] = defaultdict(list)
        deadline, first, is_last = time.monotonic() + _GATHERING, None, False
        with suppress(Empty):
            while not is_last:
                block = self._blocks.get(timeout=max(0, deadline - time.monotonic()))
                is_last = block is None
                for name, rows in (block or {}).items():
                    pieces[name].append(rows)
                    first = rows[0][0] if first is None else first
                if block and first is not None and rows[0][-1] - first > _MOST_AT_ONCE:
                    break
        return {name: joined(rows) for name, rows in pieces.items()}, is_last

    def state(self) -> dict[str, Any]:
        """All that the page shows, but the figure and the finished spans."""
        source, recorder, setup = self.source, self._recorder, self._setup
        state: dict[str, Any] = (
            self.shift.state() if self.shift else {**dict.fromkeys(_UNKNOWN_YET), "notes": []}
        )
        silence = time.monotonic() - source.arrival
        status = "waiting" if not source.newest else "gone" if silence > SIGNAL_GONE else "live"
        notes = [*source.notes(), *state["notes"], _BEHIND * self._was_behind]
        return state | {
            "source": source.name,
            "status": "ended" if self.has_ended.is_set() else status,
            "silence": round(silence) if status == "gone" else None,
            "can_repeat": source.can_repeat,
            "has_references": setup.references is not None,
            "assumed": str(setup.assumptions),
            "recording": str(recorder.folder) if recorder and not recorder.failure else None,
            "notes": list(filter(None, [recorder and recorder.failure, *notes])),
        }
