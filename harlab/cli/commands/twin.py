"""Show a worker live: their figure, activity, RULA, repetitions and scores.

Without --listen or --replay, it reads CSV rows on standard input, as `stream` does. It prints the
page's address.
"""

import sys
from typing import Any

from harlab.cli.options import (
    CYCLE_STEP,
    DATASET,
    IDLE,
    LOAD,
    PORT,
    STREAMS,
    TRUST,
    WRIST_TWIST,
    OneOf,
    Option,
    count,
    positive,
)
from harlab.cli.stopping import until_stopped

OPTIONS = [
    OneOf(
        Option("--listen PORT", "for Xsens MVN's datagrams, on loopback; or ADDRESS:PORT"),
        Option("--replay RECORDING", "play this recording, table or video at its own pace"),
    ),
    Option("--model MODEL", "names the activity; train it with --config live"),
    Option("--reference RUN", "a run folder of `skill`, against which spans are scored"),
    Option("--record DIR", "write the rows to this new recording folder"),
    Option("--speed FACTOR", "of the replay (default: 1)", type=positive),
    Option("--character N", "whom to follow, from 1 (default: the first heard)", type=count),
    Option("--subject SUBJECT", "who is at work; their own references are left out"),
    STREAMS.but(help="use only these streams; with --listen, a name for the suit's"),
    CYCLE_STEP,
    IDLE,
    LOAD,
    WRIST_TWIST,
    PORT.but(help="of the page (default: a free one)"),
    DATASET,
    TRUST,
]


def refusal(options: dict[str, Any]) -> str | None:
    for option, source in (("speed", "replay"), ("character", "listen")):
        if option in options and source not in options:
            return f"--{option} goes with --{source}"
    if not options.keys() & {"listen", "replay"} and sys.stdin.isatty():
        return "give --listen PORT or --replay RECORDING, or pipe rows in"
    return None


def run(**options: Any) -> None:
    with until_stopped():
        from harlab.apps.twin.run import twin

        twin(**options)
