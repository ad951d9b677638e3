"""What the readers of binary files share."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from zoneinfo import ZoneInfo

import numpy as np

from harlab.errors import HarlabError
from harlab.io.tables.sensors import Samples
from harlab.io.tables.times import NS, Instants
from harlab.recording import LeftOut

_UNITS = {"acc": "g", "gyro": "deg/s", "mag": "uT"}


def library(module: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise HarlabError(
            f"{path} needs the extra `actigraphy` ({error}). Install it with "
            "`pip install '.[actigraphy]'` in harlab's checkout, or export the file as CSV."
        ) from None


def damaged(path: Path, cause: object) -> HarlabError:
    return HarlabError(f"{path} is damaged ({cause}). Download it from the device again.")


@contextmanager
def scratch_copy(path: Path, blocks: Iterable[bytes], suffix: str) -> Iterator[Path]:
    """`blocks` as a file for a library, whose errors then name `path`."""
    with TemporaryDirectory(prefix="harlab-") as folder, warnings.catch_warnings():
        # They warn of time zones, which are handled here, and of their own use of pandas.
        warnings.filterwarnings("ignore", module="skdh|pygt3x")
        with (copy := Path(folder) / f"copy{suffix}").open("wb") as file:
            file.writelines(blocks)
        try:
            yield copy
        except (HarlabError, MemoryError):
            raise
        except Exception as error:  # the libraries raise whatever a damaged file runs into
            raise damaged(path, f"{error!r:.120}") from None


def motion_samples(
    path: Path,
    seconds: np.ndarray,
    vectors: Mapping[str, np.ndarray],
    timezone: str | None,
    left_out: LeftOut,
) -> Samples:
    """`seconds` is the device's local time, counted from 1970.

    Its clock ignores daylight saving, so the zone's offset at the start holds throughout.
    """
    if not len(seconds) or not ((seconds > 0) & (seconds < 4e9)).all():
        raise damaged(path, "it has no samples, or some without a time")
    ns = np.round(seconds * 1e6).astype(np.int64) * 1000
    instants = Instants(ns, "local")
    if timezone:
        start = datetime.fromtimestamp(seconds[0], UTC).replace(tzinfo=ZoneInfo(timezone))
        instants = Instants(ns - round(seconds[0] - start.timestamp()) * NS, "epoch")
    return Samples(
        instants,
        np.concatenate(list(vectors.values()), axis=1, dtype=np.float32),
        tuple(f"{name}_{axis}" for name in vectors for axis in "xyz"),
        tuple(_UNITS[name] for name in vectors for _ in "xyz"),
        left_out=left_out,
    )
