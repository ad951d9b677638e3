import socket
import time
from contextlib import contextmanager

import pytest
from mvn_sender import datagrams


def _until(condition):
    """The first true value of `condition`."""
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


@pytest.fixture
def until():
    return _until


@pytest.fixture
def sender():
    """Sends to a twin's port on loopback, as fast as the twin reads."""

    @contextmanager
    def to(twin):
        source = twin.engine.source
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sending:
            sending.connect(("127.0.0.1", source.port))

            def send(poses, first_counter=0, mangled=lambda frame, sample: sample, **options):
                for frame, pose in enumerate(poses):
                    for datagram in mangled(
                        frame, datagrams(pose, first_counter + frame, **options)
                    ):
                        sending.send(datagram)
                    if frame % 30 == 29:  # or the socket's buffer would overflow
                        _until(lambda at=first_counter + frame: is_near(at))

            def is_near(counter):
                return (newest := source._receiver.newest) and 0 <= counter - newest.counter < 5

            yield send

    return to
