"""The live twin's delays and memory, with a simulated suit that sends over loopback.

python benchmarks/twin.py PART...
"""

import json
import re
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from common import Options, harlab, in_scratch, main, named

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import chromium  # isort: skip
from mvn_sender import RATE, datagrams, poses_of, table_of, working  # isort: skip

CYCLE = [("lift", 8), ("bow", 9), ("idle", 4)]
# The page's own clock, when it has drawn a figure and when it shows a new second of activity.
WATCH = """() => {
  [window.figures, window.decisions] = [[], new Map()];
  const now = () => (performance.timeOrigin + performance.now()) / 1000;
  figure.addEventListener("drawn", ({ detail: { figure: { joints, points } } }) => {
    const at = (name) => points[joints.indexOf(name)];
    const [shoulder, elbow] = [at("left_shoulder"), at("left_elbow")];
    figures.push([now(), Math.atan2(elbow[1] - shoulder[1], shoulder[2] - elbow[2])]);
  });
  new EventSource("events").addEventListener("state", ({ data }) => {
    const end = JSON.parse(data).activity?.end;
    if (end && !decisions.has(end)) decisions.set(end, now());
  });
}"""


def write_work(folder: Path, cycles: int, seed: int = 0) -> None:
    """Each cycle is the same simulated 21 s."""
    poses, spans = working(CYCLE, seed)
    table, labels = (
        pd.DataFrame(table_of(poses)),
        pd.DataFrame(spans, columns=["start", "end", "label"]),
    )
    folder.mkdir(parents=True)
    rows = table.drop(columns="time").to_csv(index=False, header=False).splitlines()
    with (folder / "suit.csv").open("w") as file:
        file.write(",".join(table) + "\n")
        file.writelines(
            f"{n / RATE:.6f},{rows[n % len(rows)]}\n" for n in range(cycles * len(rows))
        )
    shifted = (
        labels.assign(start=labels.start + 21 * n, end=labels.end + 21 * n) for n in range(cycles)
    )
    pd.concat(shifted).to_csv(folder / "labels.csv", index=False)


def trained(scratch: Path) -> list[object]:
    """The twin's options for a model and references of three simulated workers."""
    for seed in range(3):
        write_work(scratch / f"data/p{seed}/day", 4, seed)
    short = "--data.epoch", 12, "--trainer.max_epochs", 3
    harlab("fit", scratch / "data", "--config", "live", *short, "--out", scratch / "model")
    harlab("skill", scratch / "data", "--out", scratch / "skill")
    return ["--model", scratch / "model", "--reference", scratch / "skill"]


@contextmanager
def running(*words: object, **pipes: object) -> Iterator[tuple[subprocess.Popen, str]]:
    command = [sys.executable, "-m", "harlab", "twin", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()


def state_at(address: str) -> dict:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        address + "state"
    ) as page:
        return json.load(page)


@in_scratch
def delays(scratch: Path, options: Options) -> None:
    """Two minutes at 60 Hz, with the model, the references and the recording all at work."""
    poses = working(CYCLE * 6, seed=5)[0]
    # The left upper arm swings out by half a degree a frame, and so tells which frame is drawn.
    marks = poses_of(60, left_shoulder=("x", np.arange(60) / 2))
    poses[:, 13, :3] = poses[:, 12, :3] + np.resize(
        marks[:, 13, :3] - marks[:, 12, :3], (len(poses), 3)
    )
    samples = [datagrams(pose, frame)[0] for frame, pose in enumerate(poses)]
    words = "--listen", 0, "--record", scratch / "new", *trained(scratch)
    with running(*words) as (_, address), chromium() as browser:
        port = int(re.search(r"port (\d+)", state_at(address)["source"])[1])
        tab = browser.new_page()
        tab.goto(address)
        tab.evaluate(WATCH)
        sent, start = [], time.time() + 1
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
            for frame, datagram in enumerate(samples):
                time.sleep(max(0, start + frame / RATE - time.time()))
                sent.append(time.time())
                sender.sendto(datagram, ("127.0.0.1", port))
        figures, decisions = map(np.array, tab.evaluate("[figures, [...decisions]]"))
        spans = state_at(address)["spans"]
    sent = np.array(sent)
    newest = np.searchsorted(sent, figures[:, 0]) - 1
    drawn = newest - (newest - np.round(2 * np.degrees(figures[:, 1])).astype(int)) % 60
    # A frame is on the page once it, or a later one, has been drawn.
    first_shown = np.searchsorted(np.maximum.accumulate(drawn), np.arange(drawn.max()))
    waits = 1000 * (figures[first_shown, 0] - sent[: len(first_shown)])
    median, high = np.percentile(waits, [50, 99])
    print(f"Figure: median {median:.0f} ms, 99% within {high:.0f} ms, at most {waits.max():.0f} ms")
    after = (
        decisions[:, 1] - sent[np.round(decisions[:, 0] * RATE).astype(int).clip(max=len(sent) - 1)]
    )
    print(
        f"Activity, after the last datagram of its second: median {np.median(after):.2f} s, at "
        f"most {after.max():.2f} s; {sum(span['score'] is not None for span in spans)} spans scored"
    )


@in_scratch
def memory(scratch: Path, options: Options) -> None:
    """The peak of the whole process, from its start to the end of the replay."""
    models = trained(scratch)
    for minutes in (10, 480):
        write_work(folder := scratch / f"{minutes}/p/day", round(minutes * 60 / 21))
        started = time.perf_counter()
        with running("--replay", folder, "--speed", 100_000, *models) as (process, address):
            while (state := state_at(address))["status"] != "ended":
                time.sleep(2)
            status = Path(f"/proc/{process.pid}/status").read_text()
        peak, last = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) for name in ("VmHWM", "VmRSS"))
        seconds, cycles = time.perf_counter() - started, state["cycles"]["begun"]
        print(
            f"{minutes} minutes, {cycles} cycles, in {seconds:.0f} s: {peak * 1024 / 1e6:.0f} MB "
            f"at the peak, {last * 1024 / 1e6:.0f} MB at the end",
            flush=True,
        )


if __name__ == "__main__":
    main(__doc__, named(delays, memory))
