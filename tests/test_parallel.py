import logging
import os
import threading
import time
from contextvars import ContextVar

import pytest
import torch

from harlab import parallel
from harlab.errors import HarlabError
from harlab.nn.hardware import side_by_side


def test_threads_keep_the_order_and_run_only_a_little_ahead():
    taken = []

    def numbers():
        for number in range(20):
            taken.append(number)
            yield number

    def square(number):
        time.sleep(0.01 * (number % 2 == 0))
        return number**2

    squares = parallel.in_threads(square, numbers())
    assert (next(squares), taken) == (0, [0, 1, 2])
    assert list(squares) == [number**2 for number in range(1, 20)]


def test_threads_see_the_callers_context():
    (device := ContextVar("device", default="cuda")).set("cpu")
    assert list(parallel.in_threads(lambda _: device.get(), range(3))) == ["cpu"] * 3


def test_batches_side_by_side_share_torchs_threads_and_give_them_back():
    before, later = torch.get_num_threads(), []
    torch.set_num_threads(8)
    try:
        assert set(side_by_side(lambda _: torch.get_num_threads(), range(9))) == {2}
        (thread := threading.Thread(target=lambda: later.append(torch.get_num_threads()))).start()
        thread.join()
        assert (torch.get_num_threads(), later) == (8, [8])
    finally:
        torch.set_num_threads(before)


@pytest.mark.slow
def test_processes_hand_back_their_warnings_and_refusals(monkeypatch, caplog):
    def work(number):
        logging.getLogger("harlab.io").warning("row %d is left out", number)
        if number == 50:
            raise HarlabError("no time column")
        return os.getpid()

    monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
    assert os.getpid() not in list(parallel.in_processes(work, range(40)))
    assert caplog.messages == [f"row {number} is left out" for number in range(40)]
    with pytest.raises(HarlabError, match="no time column"):
        list(parallel.in_processes(work, range(200)))
