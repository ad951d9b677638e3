"""What the benchmarks share: the data, the options, and a timed run of the command line."""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

DATA = Path(os.environ.get("HARLAB_DATA", "HARLAB_DATA is not set"))
Options = argparse.Namespace


def harlab(*words: object, checkout: Path | None = None) -> dict[str, float]:
    """It runs in `checkout`, and so with the code that is there."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "harlab", *map(str, words)], stdout=sys.stderr, cwd=checkout
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"harlab {words[0]} failed")
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss * 1024 / 1e9,
    }


def report(name: str, values: list[float]) -> None:
    """The mean, and each seed's value."""
    each = " ".join(f"{value:.3f}" for value in values)
    print(f"{name}: {statistics.mean(values):.3f} ({each})", flush=True)


def scored_by(scorer: Path, *words: object) -> dict[str, float]:
    return json.loads(subprocess.check_output([sys.executable, scorer, *map(str, words)]))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """With an empty cache."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HARLAB_CACHE"] = f"{folder}/cache"
        yield Path(folder)
    os.environ.clear()
    os.environ.update(before)


def main(summary: str | None, parts: dict[str, Callable[[Options], object]]) -> None:
    parser = argparse.ArgumentParser(description=summary)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; by default all"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--only", nargs="+", default=["openpack", "hapt", "utd-mhad", "ulift", "sphere"]
    )
    parser.add_argument("--scorer", type=Path, help="an independent script that scores a timeline")
    parser.add_argument("--mixtures", type=Path, help="the script that builds the mixtures")
    parser.add_argument("--conditions", type=Path, help="the script that copies field conditions")
    parser.add_argument("--release", type=Path, help="a checkout of 0.2.0, to time beside this one")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--rounds", type=int, default=3, help="of the speed comparison")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("checkpoints/benchmarks"))
    options = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    for part in set(options.parts) - parts.keys():
        parser.error(f"there is no part {part}")
    for part in options.parts or parts:
        parts[part](options)


def named(*parts: Callable[[Options], object]) -> dict[str, Callable[[Options], object]]:
    return {part.__name__.rstrip("_"): part for part in parts}


def in_scratch(part: Callable[[Path, Options], object]) -> Callable[[Options], object]:
    def run(options: Options) -> None:
        with scratch_folder() as folder:
            part(folder, options)

    run.__name__ = part.__name__
    return run
