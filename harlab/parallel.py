"""`map` on several cores: the results come in order, while the next ones are worked on."""

import logging
import signal
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from logging.handlers import QueueHandler
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Generic, TypeVar

from joblib import Parallel, cpu_count, delayed

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_PROCESSES, _ITEMS_AT_ONCE = 4, 32


class Cached(Generic[Item, Result]):
    """As `functools.cache`, which cannot be pickled for another process."""

    def __init__(self, work: Callable[[Item], Result]) -> None:
        self._work, self._results = work, dict[Item, Result]()

    def __call__(self, item: Item) -> Result:
        if item not in self._results:
            self._results[item] = self._work(item)
        return self._results[item]


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 2
) -> Iterator[Result]:
    """It runs only `threads` items ahead, so that memory does not grow with `items`."""
    with ThreadPoolExecutor(threads) as pool:
        waiting = deque[Future[Result]]()
        for item in items:
            waiting.append(pool.submit(copy_context().run, work, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def in_processes(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """For plain Python, which threads cannot share. What the work logs is logged here."""
    if (processes := min(cpu_count(), _MOST_PROCESSES)) == 1:
        yield from map(work, items)
        return
    pool = Parallel(processes, "loky", return_as="generator", batch_size=_ITEMS_AT_ONCE)
    with _deaf_to_ctrl_c():
        results = pool(delayed(_with_log)(work, item) for item in items)
    for result, records in results:
        for record in records:
            if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                logger.handle(record)
        yield result


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes that start meanwhile print no traceback. This one gets the signal afterwards."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # which unblocks the signal as it starts
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _with_log(work: Callable[[Item], Result], item: Item) -> tuple[Result, list[logging.LogRecord]]:
    logger, records = logging.getLogger("harlab"), SimpleQueue[logging.LogRecord]()
    logger.addHandler(handler := QueueHandler(records))
    try:
        return work(item), [records.get() for _ in range(records.qsize())]
    finally:
        logger.removeHandler(handler)
