"""A suit's poses, from Xsens MVN's datagrams on a UDP port."""

import math
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harlab.apps.twin.source import Block, Source, without_rows
from harlab.errors import HarlabError, listing
from harlab.io.mocap.frames import ORIENTATION, POSITION, VIEWS
from harlab.io.mocap.mvn_stream import SEGMENTS, WAIT_FOR_LATE, Pose, Receiver
from harlab.kinematics.skeleton import STANDARD_AXES

_SOCKET_BYTES = 4 * 2**20


class Suit(Source):
    """`address` is `PORT`, on loopback, or `HOST:PORT`. `character` counts from 1, as in MVN."""

    backlog, can_wait = 4096, False

    def __init__(self, address: str, stream: str, character: int | None) -> None:
        self._socket = _bound(address)
        self.host, self.port = self._socket.getsockname()[:2]
        super().__init__(f"MVN stream on {self.host}, port {self.port}")
        self._receiver = Receiver(None if character is None else character - 1)
        self._positions, self._orientations = stream, f"{stream}.{ORIENTATION}"
        for name, view in ((self._positions, POSITION), (self._orientations, ORIENTATION)):
            axes, unit = VIEWS[view]
            channels = [f"{segment}_{axis}" for segment in SEGMENTS for axis in axes]
            self.streams[name] = without_rows(channels, [unit] * len(channels))
        self.streams[stream] = replace(self.streams[stream], kind="skeleton", up="z", scale=1.0)
        self.axes = STANDARD_AXES

    def blocks(self, stopping: threading.Event) -> Iterator[Block]:
        receiver = self._receiver
        while not stopping.is_set():
            newest = receiver.newest
            try:
                datagram, sender = self._socket.recvfrom(2**16)
                poses = receiver.take(datagram, sender[0], time.monotonic())
            except TimeoutError:
                poses = receiver.due(time.monotonic())
            if receiver.newest and receiver.newest is not newest:
                self._arrived({self._positions: receiver.newest.positions.ravel()})
            if poses:
                yield self._block(poses)
        if poses := receiver.due(math.inf):
            yield self._block(poses)

    def _block(self, poses: Sequence[tuple[float, Pose]]) -> Block:
        times = np.round([seconds for seconds, _ in poses], 6)
        return {
            self._positions: (times, np.stack([pose.positions.ravel() for _, pose in poses])),
            self._orientations: (times, np.stack([pose.orientations.ravel() for _, pose in poses])),
        }

    def notes(self) -> list[str]:
        receiver, notes = self._receiver, []
        ignored = dict(receiver.ignored)
        others = [reason.split()[-1] for reason in ignored if reason.startswith("of character")]
        if others and receiver.character is not None:
            notes.append(
                f"The twin follows character {receiver.character + 1}. MVN also sends "
                f"{listing(sorted(others, key=int), 4)}, which --character chooses."
            )
        if not receiver.newest and (reasons := [f"{n} {why}" for why, n in ignored.items()]):
            notes.append(
                f"No pose has come, only datagrams that are of no use: {listing(reasons, 4)}. In "
                "MVN's network streamer, tick Position + Orientation (Quaternion)."
            )
        elif not receiver.newest and self.host in ("127.0.0.1", "::1"):
            notes.append(
                "Only this computer can send to the port. For MVN on another, name this one's "
                f"address in the network, as in --listen 192.168.1.20:{self.port}."
            )
        elif "from another computer" in ignored:
            notes.append(f"A second computer sends too. The twin follows {receiver.host}.")
        return notes

    def close(self) -> None:
        self._socket.close()


def _bound(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and int(port) < 2**16):
        raise HarlabError(f"--listen takes PORT or ADDRESS:PORT, such as 9763, and not {address}.")
    host = host.strip("[]") or "127.0.0.1"
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BYTES)
        listener.bind((host, int(port)))
    except (OSError, TypeError) as error:
        listener.close()
        raise HarlabError(
            f"harlab cannot listen on {host}, port {port} ({error}). Name a free port, and an "
            "address of this computer."
        ) from None
    listener.settimeout(WAIT_FOR_LATE / 4)
    return listener
