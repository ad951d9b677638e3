"""How fast `harlab review` opens and zooms an eight-hour shift, and how much memory it takes.

python benchmarks/review.py PART...

The simulated shift and its cache stay in --out, so only the first run takes minutes. Memory is
read from /proc, so it runs on Linux. Run it on an otherwise idle machine.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import httpx
import numpy as np
import pandas as pd
from common import Options, in_scratch, main, named
from playwright.sync_api import sync_playwright

SHIFT, RATE, FRAME_RATE, SOUND_RATE = 8 * 3600, 100, 25, 48_000
CHANNELS = [f"{sensor}_{axis}" for sensor in ("acc", "gyro", "mag") for axis in "xyz"]
SEEK = """async ([url, seconds]) => {
  const video = Object.assign(document.createElement("video"), { src: url, muted: true });
  const timed = async (name, act) => {
    const began = performance.now(), done = new Promise((end) => (video[`on${name}`] = end));
    act();
    await done;
    return (performance.now() - began) / 1000;
  };
  const waits = [await timed("loadeddata", () => video.load())];
  for (const at of seconds) waits.push(await timed("seeked", () => (video.currentTime = at)));
  return waits;
}"""


def write_sensor(path: Path) -> None:
    """The pace changes every minute."""
    random = np.random.default_rng(0)
    for minute in range(SHIFT // 60):
        times = minute * 60 + np.arange(60 * RATE) / RATE
        values = np.sin(times[:, None] * random.uniform(1, 9, 9)) / 3 + [0, 0, 1, *[0] * 6]
        values += random.normal(0, 0.02, values.shape)
        table = pd.DataFrame(values.round(4), pd.Index(times.round(2), name="time"), CHANNELS)
        table.to_csv(path, mode="a", header=not minute)


def write_video(path: Path, seconds: int, size: tuple[int, int]) -> None:
    """Eight seconds of a moving texture and noise are encoded once, and repeated."""
    random, loop, (width, height) = np.random.default_rng(0), io.BytesIO(), size
    texture = random.integers(255, size=(height // 40, width // 40, 3), dtype=np.uint8)
    texture = texture.repeat(40, 0).repeat(40, 1)
    with av.open(loop, "w", format="mp4") as container:
        options = {"g": "50", "bf": "0"}
        video = container.add_stream("libx264", FRAME_RATE, options, width=width, height=height)
        audio = container.add_stream("aac", SOUND_RATE, layout="mono", bit_rate=24_000)
        for index in range(8 * FRAME_RATE):
            pixels = np.roll(texture, 2 * index, 1)
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        noise = random.normal(0, 0.1, (1, 8 * SOUND_RATE)).astype(np.float32)
        sound = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
        sound.sample_rate, sound.pts, sound.time_base = SOUND_RATE, 0, Fraction(1, SOUND_RATE)
        container.mux(video.encode() + audio.encode(sound) + audio.encode())
    loop.seek(0)
    with av.open(loop, "r") as source, av.open(str(path), "w") as container:
        tracks = [container.add_stream_from_template(track) for track in source.streams]
        packets = [packet for packet in source.demux() if packet.size and packet.pts >= 0]
        for start in range(0, seconds, 8):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.stream, copy.time_base = tracks[packet.stream.index], packet.time_base
                copy.pts = copy.dts = packet.pts + int(start / packet.time_base)
                copy.duration, copy.is_keyframe = packet.duration, packet.is_keyframe
                container.mux(copy)


def simulated_shift(options: Options) -> Path:
    if not (data := options.out / "review" / "shift").exists():
        shutil.rmtree(unfinished := data.with_name("unfinished"), ignore_errors=True)
        (recording := unfinished / "p01" / "monday").mkdir(parents=True)
        write_sensor(recording / "wrist.csv")
        write_video(recording / "chest.mp4", SHIFT, (640, 360))
        unfinished.rename(data)
    return data


class Server(httpx.Client):
    def __init__(self, process: subprocess.Popen) -> None:
        super().__init__(base_url=process.stdout.readline().strip(), timeout=None, trust_env=False)
        self.process = process

    def json(self, address: str, **parameters: float) -> dict:
        return self.get(f"api/{address}", params=parameters).raise_for_status().json()

    def wait_for(self, address: str, is_done: Callable[[dict], object]) -> None:
        while not is_done(status := self.json(address)):
            if problem := status.get("error"):
                raise SystemExit(problem)
            time.sleep(0.1)
        if problem := status.get("problem"):
            print(f"The advisor failed, so it is not measured: {problem}")

    def wait_for_advisor(self) -> None:
        self.wait_for("status", lambda status: status["activity"] == "idle")

    def open_recording(self) -> list[int]:
        """What the page asks for at first. Returns the streams that are plotted."""
        for address in ("project", "classes", "recordings/0/labels"):
            self.json(address)
        plotted = []
        for index, stream in enumerate(self.json("recordings/0")["streams"]):
            if stream["kind"] == "video":
                self.wait_for(f"recordings/0/streams/{index}/media/status", lambda s: s["ready"])
            else:
                self.json(f"recordings/0/streams/{index}/samples", start=0, end=SHIFT, width=1500)
                plotted.append(index)
        return plotted

    def peak(self) -> str:
        """The advisor has a process of its own. The two peaks need not fall together."""
        pid = self.process.pid
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        advisors = [child for children in lists for child in children.read_text().split()]
        advisor = sum(map(peak_gigabytes, advisors))
        return f"peak memory {peak_gigabytes(pid):.2f} GB, and the advisor's {advisor:.2f} GB"


def peak_gigabytes(pid: int | str) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


@contextmanager
def serving(data: Path, cache: Path) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "harlab", "review", data, "--out", out]
        environment = os.environ | {"HARLAB_CACHE": str(cache)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as run:
            try:
                with Server(run) as server:
                    yield server
            finally:
                run.terminate()


def timed(job: Callable[..., object], *arguments: object, **keywords: object) -> float:
    started = time.perf_counter()
    job(*arguments, **keywords)
    return time.perf_counter() - started


def report_waits(name: str, seconds: list[float]) -> None:
    median, most, worst = 1000 * np.quantile(seconds, [0.5, 0.95, 1])
    print(f"{name}: median {median:.0f} ms, 95% {most:.0f} ms, worst {worst:.0f} ms", flush=True)


def build(data: Path, cache: Path) -> None:
    with serving(data, cache) as server:
        print(f"build the page's cache: {timed(server.open_recording):.0f} s, {server.peak()}")
        print(f"then the advisor's: {timed(server.wait_for_advisor):.0f} s, {server.peak()}")


def first(options: Options) -> None:
    """With an empty cache, which `shift` then uses."""
    data = simulated_shift(options)
    shutil.rmtree(cache := data.with_name("cache"), ignore_errors=True)
    build(data, cache)


def shift(options: Options) -> None:
    data = simulated_shift(options)
    if not (cache := data.with_name("cache")).exists():
        build(data, cache)
    random, started = np.random.default_rng(0), time.perf_counter()
    with serving(data, cache) as server:
        print(f"from the command to its address: {time.perf_counter() - started:.2f} s")
        print(f"open the recording: {timed(server.open_recording):.2f} s, {server.peak()}")
        streams = server.json("recordings/0")["streams"]
        for state in ("while the advisor starts", "once it is ready"):
            for index in server.open_recording():
                address, waits = f"recordings/0/streams/{index}/samples", []
                for length in random.permutation(np.geomspace(0.02, SHIFT, 100)):
                    start = random.uniform(0, SHIFT - length)
                    view = {"start": start, "end": start + length, "width": 1500}
                    waits.append(timed(server.json, address, **view))
                report_waits(f"zoom {streams[index]['name']}, {state}", waits)
            server.wait_for_advisor()
        report_waits("save one of 2,000 spans", saving_waits(server))
        [video] = (stream["media"]["url"] for stream in streams if stream["kind"] == "video")
        server.wait_for_advisor()
        report_waits("suggestions after a new label", suggesting_waits(server))
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"{server.base_url}api/project")
            seconds = random.uniform(0, SHIFT, 30).tolist()
            loading, *waits = page.evaluate(SEEK, [f"{server.base_url}{video}", seconds])
        print(f"load the video in Chromium: {loading:.2f} s")
        report_waits("seek it", waits)
        print(f"in all: {server.peak()}")


def saving_waits(server: Server) -> list[float]:
    waits = []
    for count in range(1991, 2001):
        labels = server.json("recordings/0/labels")
        labels["spans"] = [
            {"start": 14 * n, "end": 14 * n + 5, "values": {"label": f"step {n % 5}"}}
            for n in range(count)
        ]
        started = time.perf_counter()
        server.put("api/recordings/0/labels", json=labels).raise_for_status()
        waits.append(time.perf_counter() - started)
    return waits


def suggesting_waits(server: Server) -> list[float]:
    """From a save until the whole recording's new timeline has arrived."""
    waits = []
    for number in range(3):
        labels = server.json("recordings/0/labels")
        labels["spans"][number]["values"] = {"label": "another step"}
        started = time.perf_counter()
        server.put("api/recordings/0/labels", json=labels).raise_for_status()
        server.wait_for_advisor()
        server.json("recordings/0/timeline")
        waits.append(time.perf_counter() - started)
    return waits


def convert(scratch: Path, options: Options) -> None:
    """Two minutes of 1080p in Matroska, which browsers do not all play."""
    (recording := scratch / "data" / "p01" / "monday").mkdir(parents=True)
    write_video(recording / "chest.mkv", 120, (1920, 1080))
    with serving(scratch / "data", scratch / "cache") as server:
        seconds = timed(server.open_recording)
        print(f"convert 1080p: {120 / seconds:.1f} times real time, {server.peak()}")


if __name__ == "__main__":
    main(__doc__, named(first, shift, in_scratch(convert)))
