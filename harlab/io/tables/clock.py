"""A sensor table's clock: which column it is, what it counts, and whether it can be right."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harlab.dsp.channels import triples, vectors
from harlab.errors import HarlabError
from harlab.io.description import StreamDescription
from harlab.io.devices import Device
from harlab.io.tables import order
from harlab.io.tables.table import Table
from harlab.io.tables.times import (
    DAY,
    NS,
    UNIT_NS,
    Instants,
    Uptime,
    evenly_spaced,
    from_counter,
    parse_times,
)

MOTION_RATES = (2, 9000)
"""In Hz. A motion sensor outside these is believed only where `rate` says so."""
MAX_CORRECTION = 2 * NS
"""A clock that is set back by more has not merely been corrected."""
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_UNITS = ("ms", "us", "ns", "s")


def yaml_template(stream: str) -> str:
    """The stream's entry in `dataset.yaml` for a message, with `{}` for the setting."""
    name = stream.replace("{", "{{").replace("}", "}}")
    return f"`streams: {{{{{name}: {{{{{{}}}}}}}}}}`"


@dataclass(frozen=True)
class Reading:
    """The times of the rows, by one column or, without one, by their number."""

    column: str | None
    instants: Instants

    @cached_property
    def steps(self) -> np.ndarray:
        return np.diff(np.sort(self.instants.ns))

    @cached_property
    def period(self) -> float:
        """The usual step between different times, in ns; 0 where all are the same."""
        return float(np.median(self.steps[self.steps > 0])) if self.steps.any() else 0.0

    @cached_property
    def rate(self) -> float:
        """Rows a second. Gaps count for little, and rows that share a time count in full."""
        steps = np.diff(self.instants.ns)
        steps = steps[steps >= 0] if (steps < 0).mean() < 0.2 else self.steps
        lasting = steps.clip(max=max(2 * NS, 3.5 * self.period)).sum(dtype=np.float64)
        return float(len(steps) * NS / lasting) if lasting else np.inf

    @property
    def counts_rows(self) -> bool:
        return self.period == NS and self.rate < 1.25 and self.instants.basis == "elapsed"

    def has_rate(self, rate: float) -> bool:
        """By the mean step or, as packets may have been lost, by the usual one."""
        measured = (self.rate, NS / self.period) if self.period else ()
        return any(0.8 < hertz / rate < 1.25 for hertz in measured)


@dataclass(frozen=True)
class TableClock:
    table: Table
    candidates: tuple[str, ...]
    """The columns that may be the time, likeliest first."""
    signals: tuple[str, ...]
    """The columns that may be channels."""
    device: Device
    stream: str
    settings: StreamDescription
    timezone: str | None

    @cached_property
    def reading(self) -> Reading:
        """The times as the file has them, in the right unit and with wraps undone."""
        device = self.device
        if not self.candidates:
            rate = self.settings.rate or device.rate or device.stated_rate or 1.0
            return self._from_start(Reading(None, evenly_spaced(len(self.table.cells), rate)))
        column = self.candidates[0]
        if column == device.time and (device.rate is not None or device.wraps):
            return self._from_start(self._counted(column))
        reading = self._best_column()
        if len(self.table.cells) > 2:
            reading = self._at_stated_rate(reading)
        is_uptime = device.uptime and reading.column == device.time
        if self.settings.uptime or (is_uptime and reading.instants.basis == "elapsed"):
            uptime = Uptime(device.name, None)
            instants = replace(reading.instants, basis="elapsed", uptime=uptime)
            return replace(reading, instants=instants)
        return self._from_start(reading)

    def settled(self) -> tuple[Instants, np.ndarray, dict[str, str]]:
        """Times that are safe to sort, which rows they belong to, and why others are left out."""
        column, instants = self.reading.column, self.reading.instants
        kept, left_out = np.ones(len(instants.ns), bool), dict[str, str]()
        if column is None or len(kept) < 3:
            return instants, kept, left_out
        self._refuse_strays(column)
        if not self.settings.rate and self._is_impossible(self.reading):
            raise self._impossible_rate(column)
        places = self._steps_back(self.reading)
        if places and self.settings.rate and not self._ends_summer_time(places[0]):
            ns = order.spliced(instants.ns, round(NS / self.settings.rate))
            return replace(instants, ns=ns), kept, left_out
        for place in places:
            if place.ns > MAX_CORRECTION or instants.ns[place.first] <= instants.ns[0]:
                raise self._unsettled(column, place)
            kept[place.first : place.stop] = False
        if (~kept).mean() > 0.25:
            raise self._unsettled(column, places[0])
        if places:
            line, size = self.table.cells.index[places[0].first], places[0].ns / NS
            others = f", and at {len(places) - 1} later lines" if places[1:] else ""
            left_out[f"{(~kept).sum()} rows from line {line}"] = (
                f"the clock steps back {size:.3g} s there{others}, so they repeat earlier times"
            )
        return replace(instants, ns=instants.ns[kept]), kept, left_out

    def _advice(self, setting: str) -> str:
        return yaml_template(self.stream).format(setting)

    def _parse(self, column: str, unit: str | None = None) -> Reading:
        device, settings = self.device, self.settings
        known = column == device.time or column in device.clocks
        stated = {
            "time_unit": unit or settings.time_unit or (device.time_unit if known else None),
            "date_order": settings.date_order or device.date_order,
        }
        instants = parse_times(
            self.table,
            column,
            settings.model_copy(update=stated),
            self.timezone,
            yaml_template(self.stream),
        )
        if known and device.epoch and 5e17 < instants.ns[0] < 1e18:
            instants = replace(instants, ns=instants.ns + device.epoch * NS, basis="epoch")
        return Reading(column, replace(instants, ns=order.unwrapped(instants)))

    def _counted(self, column: str) -> Reading:
        """By a device's counter of samples or ticks."""
        device, rate = self.device, self.settings.rate or self.device.rate
        if device.rate is not None and not 1e-3 < (rate or 0) < 1e9:
            raise HarlabError(
                f"{self.table.path} does not state its rate. Do so in dataset.yaml: "
                + self._advice("rate: 60")
            )
        tick = UNIT_NS[device.time_unit] if device.time_unit else NS / (rate or 1)
        ns = from_counter(self.table, column, tick, device.wraps)
        if device.uptime and device.wraps:
            uptime = Uptime(device.name, round(device.wraps * tick))
            return Reading(column, Instants(ns, "elapsed", uptime=uptime))
        return Reading(column, Instants(ns - ns.min(), "elapsed"))

    def _best_column(self) -> Reading:
        """The likeliest column that advances evenly or, if none does, the likeliest."""
        if len(self.candidates) == 1:
            return self._in_any_unit(self.candidates[0])
        readings, errors = [], []
        for column in self.candidates:
            try:
                readings.append(reading := self._in_any_unit(column))
            except HarlabError as error:
                # Dates that one setting would settle are not given up for a lesser clock.
                if not readings and "dataset.yaml" in str(error) and self._is_text(column):
                    raise
                errors.append(error)
                continue
            if self._advances_evenly(reading):
                return self._dated(reading, readings[0])
        # A device may leave its own clock empty.
        if errors and not (
            readings and self.candidates[0] in (readings[0].column, *self.device.clocks)
        ):
            raise errors[0]
        return readings[0]

    def _is_text(self, column: str) -> bool:
        """Whether it holds something other than plain numbers, such as dates."""
        return not _NUMBER.fullmatch(str(self.table.cells[column].iloc[0]).strip())

    def _in_any_unit(self, column: str) -> Reading:
        """Where only `rate` is stated, numbers are in the unit that gives this rate."""
        rate, cells = self.settings.rate, self.table.cells[column]
        if rate and not self.settings.time_unit and len(cells) > 2 and not self._is_text(column):
            for unit in (None, *_UNITS):
                with suppress(HarlabError):
                    if (reading := self._parse(column, unit)).has_rate(rate):
                        return reading
        return self._parse(column)

    def _advances_evenly(self, reading: Reading) -> bool:
        if len(reading.instants.ns) < 3:
            return True
        distinct = (reading.steps > 0).mean() > 0.6
        return distinct and not self._is_impossible(reading) and not self._steps_back(reading)

    def _dated(self, fine: Reading, likeliest: Reading) -> Reading:
        """Moves an even clock to the dates of a coarse one, such as a phone's beside a sensor's."""
        coarse = likeliest
        if self.device.dated_by in self.table.cells and fine.column in self.device.clocks:
            coarse = self._parse(str(self.device.dated_by))
        elif "elapsed" in (fine.instants.basis, coarse.instants.basis):
            if coarse.instants.basis == "elapsed" or not 0 < coarse.period <= 60 * NS:
                return fine
        else:
            return fine
        ticks = np.flatnonzero(np.diff(coarse.instants.ns) > 0) + 1
        if not len(ticks):
            return fine
        offsets = np.sort(coarse.instants.ns[ticks] - fine.instants.ns[ticks])
        offset, basis = int(offsets[len(offsets) // 2]), coarse.instants.basis
        if basis == "elapsed":  # times of day say nothing of the day
            offset, basis = (offset + DAY // 2) % DAY - DAY // 2, fine.instants.basis
            offset = 0 if basis == "epoch" else offset
        return Reading(fine.column, Instants(fine.instants.ns + offset, basis))

    def _at_stated_rate(self, reading: Reading) -> Reading:
        """A rate gives the time of a column that counts rows, or that cannot be right."""
        rate, ns = self.settings.rate or self.device.stated_rate, reading.instants.ns
        if not rate or reading.has_rate(rate):
            return reading
        if reading.counts_rows and np.ptp(ns) / rate < 4e18:
            counted = ((ns - ns[0]) / rate).round().astype(np.int64)
            return Reading(reading.column, Instants(counted, "elapsed"))
        if not self.settings.rate:
            return reading
        if reading.period and not self._is_impossible(reading):
            raise HarlabError(
                f"{self.table.path}: column {reading.column} shows {reading.rate:.4g} Hz, but "
                f"dataset.yaml says `rate: {rate:g}`. Correct or remove `rate`."
            )
        first = 0 if reading.instants.basis == "elapsed" else ns[0]
        return Reading(
            None, Instants(first + evenly_spaced(len(ns), rate).ns, reading.instants.basis)
        )

    def _from_start(self, reading: Reading) -> Reading:
        """Dates the times that count from 0, where the file states when that was."""
        instants = reading.instants
        if not self.device.start or instants.basis != "elapsed" or instants.ns[0] != 0:
            return reading
        cells = pd.DataFrame({"start": [self.device.start]}, [1], dtype="str")
        table = Table(self.table.path, cells, {"start": None})
        start = replace(self, table=table)._parse("start").instants
        return Reading(reading.column, Instants(instants.ns + start.ns[0], start.basis))

    def _is_impossible(self, reading: Reading) -> bool:
        """Whether the rate is none that this kind of sensor has."""
        instants, motion = reading.instants, vectors(self.stream, self.signals)
        if not reading.period:
            return False
        if any(vector.quantity != "direction" for vector in motion):
            # Dates cannot be in the wrong unit, so a slow sensor with dates is a slow sensor.
            dated = instants.basis != "elapsed" and reading.period < 1.5 * NS
            trusted = dated or self._is_text(str(reading.column))
            return reading.rate > MOTION_RATES[1] or (
                reading.rate < MOTION_RATES[0] and not trusted
            )
        moves = bool(motion) or len(triples(self.signals)) >= 5
        return moves and instants.unit_assumed and reading.rate <= 1

    def _impossible_rate(self, column: str) -> HarlabError:
        rate, line = self.reading.rate, self.table.cells.index[1]
        message = (
            f"{self.table.path}, line {line}: by column {column}, this motion sensor runs at "
            f"{rate:,.6g} Hz."
        )
        if self.reading.counts_rows:
            return HarlabError(
                f"{message} If the column counts rows, state their rate in dataset.yaml: "
                f"{self._advice('rate: 50')}. If it counts milliseconds: "
                f"{self._advice('time_unit: ms')}. If 1 Hz is right: {self._advice('rate: 1')}"
            )
        for unit in _UNITS:
            with suppress(HarlabError):
                if MOTION_RATES[0] <= self._parse(column, unit).rate < 1000 * MOTION_RATES[0]:
                    return HarlabError(
                        f"{message} State the column's unit in dataset.yaml: "
                        f"{self._advice(f'time_unit: {unit}')}, or its true `rate`."
                    )
        return HarlabError(
            f"{message} State its true rate in dataset.yaml, as in {self._advice('rate: 50')}."
        )

    def _steps_back(self, reading: Reading) -> list[order.StepBack]:
        return order.steps_back(reading.instants.ns, self.table.cells, self.signals)

    def _ends_summer_time(self, place: order.StepBack) -> bool:
        return self.reading.instants.basis == "local" and abs(place.ns - 3600 * NS) < 120 * NS

    def _unsettled(self, column: str, place: order.StepBack) -> HarlabError:
        rate = self._advice(f"rate: {self.reading.rate:.4g}")
        remedy = (
            f"If the rows follow one another without a pause, say so in dataset.yaml: {rate}. "
            "Otherwise sort them, or split the file there into two recordings."
        )
        if self._ends_summer_time(place):
            remedy = (
                "Summer time seems to end there. State the time zone in dataset.yaml, as in "
                "`timezone: Europe/Berlin`."
            )
        return self.table.error(
            column,
            np.arange(len(self.table.cells)) == place.first,
            f"sets the clock back by {place.ns / NS:.6g} s. {remedy}",
        )

    def _refuse_strays(self, column: str) -> None:
        ns, steps = self.reading.instants.ns, self.reading.steps
        before = int(steps.argmax()) + 1
        gap, strays = int(steps[before - 1]), min(before, len(ns) - before)
        rest = int(ns.max()) - int(ns.min()) - gap
        if gap > max(3600 * NS, 10 * rest) and strays <= min(100, len(ns) / 5):
            raise self.table.error(
                column,
                (ns < np.sort(ns)[before]) == (strays == before),
                f"lies {gap / 3600 / NS:,.0f} hours from the other rows. Correct or remove it.",
            )
