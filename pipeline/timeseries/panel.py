"""Load and covariates of one or many series on one regular UTC grid."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.errors import DataError
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.calendars import SpecialDays
from pipeline.timeseries.covariates import Vintages, WeatherData
from pipeline.timeseries.hierarchy import Hierarchy
from pipeline.timeseries.time_conversion import DAY

NEVER = np.iinfo(np.int32).max
TEMPERATURE = "temperature"
REPAIR_COLUMNS = ("series", "column", "kind", "start", "end", "steps", "known", "detail")


@dataclass(frozen=True)
class SeriesMetadata:
    """The name, location and static attributes of one meter or grid."""

    name: str
    timezone: str
    country: str | None = None
    special_days: SpecialDays = ()
    attributes: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True)
class Panel:
    """Readings as the file gave them. Nothing is imputed, and faults are only flagged.

    A cut-off `c` is a grid index: steps `0 .. c-1` are known at it. The reading at `[s, t]` is
    usable at that cut-off when `t < c` and `provisional_until[s, t] <= c < fault_cutoffs[s, t]`.

    Covariates are `[series, step]`, or `[1, step]` when all series share them, and NaN where
    missing. The grid extends past the last load for as long as there are known covariates.
    """

    start: pd.Timestamp  # UTC start of step 0
    step: pd.Timedelta
    series: tuple[SeriesMetadata, ...]
    load: FloatArray  # [series, step]
    # [series, step]: the first cut-off at which a reading is known to be a fault, or NEVER.
    fault_cutoffs: IntArray
    known_covariates: Mapping[str, FloatArray] = field(default_factory=dict)
    past_covariates: Mapping[str, FloatArray] = field(default_factory=dict)
    vintages: Mapping[str, Vintages] = field(default_factory=dict)  # of some known covariates
    reference: FloatArray | None = None  # [series, step]
    unit: str = ""
    # REPAIR_COLUMNS; `start`, `end` (exclusive) and `known` are UTC times.
    repairs: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=REPAIR_COLUMNS))
    read_summary: Mapping[str, str] = field(default_factory=dict)  # how the files were parsed
    # [series, step]: the cut-off from which later readings confirm an implausible one. It is 0 for
    # a plausible reading, and NEVER for one that is still unconfirmed. None means all 0.
    provisional_until: IntArray | None = None
    weather: WeatherData = field(default_factory=WeatherData)
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    energy_series: frozenset[str] = frozenset()  # their readings are energy per step, not power

    def __post_init__(self) -> None:
        if self.step <= pd.Timedelta(0) or DAY % self.step:
            raise DataError(
                f"The readings are {self.step} apart, which does not divide a day. "
                "Set data.step to one that does, such as 15min or 1h."
            )
        if not self.load.shape == self.fault_cutoffs.shape == (len(self.series), len(self)):
            raise ValueError("load and fault_cutoffs must both be [series, step]")

    def __len__(self) -> int:
        return int(self.load.shape[1])

    @property
    def names(self) -> list[str]:
        return [series.name for series in self.series]

    @property
    def step_seconds(self) -> int:
        return int(self.step.total_seconds())

    @property
    def steps_per_day(self) -> int:
        return int(DAY // self.step)

    @property
    def timezone_by_name(self) -> dict[str, str]:
        return {series.name: series.timezone for series in self.series}

    @cached_property
    def zones(self) -> dict[str, IntArray]:
        """The indices of the series in each time zone."""
        zones = np.array([series.timezone for series in self.series])
        return {str(zone): np.flatnonzero(zones == zone) for zone in np.unique(zones)}

    @cached_property
    def zone_index(self) -> IntArray:
        """The position of each series' time zone in `zones`."""
        return np.unique([series.timezone for series in self.series], return_inverse=True)[1]

    @cached_property
    def load_end(self) -> int:
        """The cut-off just after the last reading of any series."""
        observed = np.flatnonzero(~np.isnan(self.load).all(axis=0))
        return int(observed[-1]) + 1 if len(observed) else 0

    @cached_property
    def is_fault(self) -> BoolArray:
        """`[series, step]`: whether a reading is rejected in view of all the data."""
        is_fault: BoolArray = self.fault_cutoffs != NEVER
        if self.provisional_until is None:
            return is_fault
        return is_fault | np.equal(self.provisional_until, NEVER)

    def get_time(self, step: int | np.integer) -> pd.Timestamp:
        """Return the UTC start of a grid step."""
        return self.start + int(step) * self.step

    def get_times(self, steps: IntArray | None = None) -> pd.DatetimeIndex:
        """Return the UTC starts of `steps`, which may lie off the grid. Default: all steps."""
        steps = np.arange(len(self)) if steps is None else steps
        return pd.DatetimeIndex(self.get_epoch_seconds(steps).astype("datetime64[s]"), tz="UTC")

    def get_epoch_seconds(self, steps: IntArray) -> IntArray:
        """Return the starts of `steps` in UTC seconds."""
        return int(self.start.timestamp()) + steps.astype(np.int64) * self.step_seconds

    def format_local_time(self, series_index: int, step: int) -> str:
        """Return the start of a step in ISO 8601, on the clock of one series."""
        zone = self.series[series_index].timezone
        return self.get_time(step).tz_convert(zone).isoformat(timespec="minutes")

    def floor_to_step(self, times: pd.DatetimeIndex) -> IntArray:
        """Return the step that contains each time, which is also the cut-off at that time."""
        return np.asarray((times - self.start) // self.step, dtype=np.int64)

    def ceil_to_step(self, times: pd.DatetimeIndex) -> IntArray:
        """Return the first step that starts at or after each time."""
        return -np.asarray((self.start - times) // self.step, dtype=np.int64)

    def gather_usable_load(
        self, series_index: IntArray, steps: IntArray, cutoff: IntArray
    ) -> FloatArray:
        """Return the load at `[batch, n]` steps; NaN unless usable at the `[batch]` cut-offs."""
        cutoff = cutoff[:, None]
        cells = steps + series_index[:, None] * (len(self) if len(self.load) > 1 else 0)
        is_unusable = (steps < 0) | (steps >= np.minimum(cutoff, len(self)))
        is_unusable |= self.fault_cutoffs.reshape(-1).take(cells, mode="clip") <= cutoff
        if self.provisional_until is not None:
            is_unusable |= self.provisional_until.reshape(-1).take(cells, mode="clip") > cutoff
        load = self.load.reshape(-1).take(cells, mode="clip")
        np.copyto(load, np.nan, where=is_unusable)
        return load

    def get_usable_load(self, cutoff: int) -> FloatArray:
        """Return `[series, step]` load before `cutoff`, with NaN for readings rejected at it."""
        before = np.s_[:, : max(cutoff, 0)]
        is_usable = self.fault_cutoffs[before] > cutoff
        if self.provisional_until is not None:
            is_usable &= self.provisional_until[before] <= cutoff
        return np.where(is_usable, self.load[before], np.nan)

    def truncate_load(self, stop: int) -> Panel:
        """Return the panel without its load from step `stop` on, or what that load revealed."""
        if stop >= self.load_end:
            return self
        load = self.load.copy()
        load[:, stop:] = np.nan
        provisional_until = self.provisional_until
        if provisional_until is not None:
            provisional_until = np.where(provisional_until > stop, NEVER, provisional_until)
            provisional_until[:, stop:] = 0
        return replace(
            self,
            load=load,
            fault_cutoffs=np.where(self.fault_cutoffs > stop, NEVER, self.fault_cutoffs),
            provisional_until=provisional_until,
            repairs=self.repairs[self.repairs["known"] <= self.get_time(stop)],
        )

    def compute_fingerprint(self) -> str:
        """Return a digest of the load, its series names and its timestamps."""
        digest = hashlib.sha256(repr((self.start.value, self.step.value, self.names)).encode())
        digest.update(np.nan_to_num(self.load[:, : self.load_end], nan=-np.inf).tobytes())
        return digest.hexdigest()[:16]
