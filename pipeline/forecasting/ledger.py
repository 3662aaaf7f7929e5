"""The record of out-of-sample forecasts and their outcomes, from which intervals are calibrated.

A ledger is a table with a row for each forecast step. Times are UTC seconds.

- `series`, `issued`, `time`, and `cutoff`: the time before which the load was known
- `median`, `scale`: the forecaster's prediction, reconciled if there is a hierarchy
- `base_median`: the median before reconciliation; absent or NaN without a hierarchy
- `weather_error`: the change in the median under a simulated weather forecast; absent or NaN
  unless the row is of a backtest on observed weather
- `local_hour`, `day_type`: see `day_types.classify_steps`; absent or NaN in format 1
- `actual`: NaN until settled. It counts from `available_at` until `rejected_at` (as a fault)
- `source`: a value of `Source`
"""

from typing import Literal

import numpy as np
import pandas as pd

from pipeline.forecaster import Prediction
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray, gather_values
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import NEVER, Panel

Source = Literal["backtest", "live"]  # made during training, or by the daily job
NEVER_REJECTED = np.iinfo(np.int64).max


def create_entries(
    panel: Panel, origins: Origins, prediction: Prediction, source: Source
) -> pd.DataFrame:
    """Return new ledger rows, not yet settled."""
    origin_index, steps = origins.expand_steps()
    return pd.DataFrame(
        {
            "series": pd.array(panel.names, "str").take(origins.series_index[origin_index]),
            "issued": origins.issue_time[origin_index],
            "time": panel.get_epoch_seconds(steps),
            "cutoff": panel.get_epoch_seconds(origins.cutoff)[origin_index],
            "median": prediction.median,
            "scale": prediction.scale,
            "actual": np.nan,
            "available_at": panel.get_epoch_seconds(steps + 1),
            "rejected_at": NEVER_REJECTED,
            "source": source,
        }
    )


def settle_entries(ledger: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """Return the ledger with the outcomes that `panel` has. A revised value replaces the old."""
    series_index = get_series_index(ledger, panel.names)
    steps = (ledger["time"].to_numpy() - int(panel.start.timestamp())) // panel.step_seconds
    steps = np.where(series_index >= 0, steps, -1)

    def gather_entries(values: FloatArray | IntArray | BoolArray, fill_value: float) -> FloatArray:
        return gather_values(values, series_index, steps[:, None], fill_value)[:, 0]

    def to_seconds(cutoffs: IntArray) -> IntArray:
        return np.where(cutoffs == NEVER, NEVER_REJECTED, panel.get_epoch_seconds(cutoffs))

    actual = gather_entries(panel.load, np.nan)
    if panel.hierarchy.estimated_shares:
        is_estimated = panel.hierarchy.find_estimated_readings(panel.names, len(panel))
        actual[gather_entries(is_estimated, 0) > 0] = np.nan
    is_present = ~np.isnan(actual)
    rejected_at = to_seconds(gather_entries(panel.fault_cutoffs, NEVER).astype(np.int64))
    # A shorter history may not show a fault that a longer one did, so only a revision clears it.
    is_revised = is_present & (actual != ledger["actual"].to_numpy())
    rejected_at = np.where(is_revised, rejected_at, np.minimum(ledger["rejected_at"], rejected_at))
    available_cutoffs = steps + 1
    if panel.provisional_until is not None:
        confirmed = gather_entries(panel.provisional_until, 0).astype(np.int64)
        available_cutoffs = np.maximum(available_cutoffs, confirmed)
    return ledger.assign(
        actual=np.where(is_present, actual, ledger["actual"]),
        available_at=np.where(is_present, to_seconds(available_cutoffs), ledger["available_at"]),
        rejected_at=rejected_at,
    )


def get_series_index(ledger: pd.DataFrame, names: list[str]) -> IntArray:
    """Return the position of each row's series in `names`, or -1."""
    codes, unique_names = pd.factorize(ledger["series"])
    return np.asarray(pd.Index(names).get_indexer(unique_names)[codes])


def add_weather_errors(ledger: pd.DataFrame, simulated_median: FloatArray) -> pd.DataFrame:
    """Return the ledger with `weather_error` for its last rows, one for each `simulated_median`.

    A row whose `simulated_median` is NaN gets the previous error of its series and lead time.
    """
    median = ledger.get("base_median", ledger["median"]).fillna(ledger["median"]).to_numpy()
    errors = pd.Series(np.nan, ledger.index)
    rows = slice(len(ledger) - len(simulated_median), None)
    errors.iloc[rows] = simulated_median - median[rows]
    lead_seconds = ledger["time"] - ledger["issued"]
    return ledger.assign(weather_error=errors.groupby([ledger["series"], lead_seconds]).ffill())


def apply_weather_errors(ledger: pd.DataFrame) -> pd.DataFrame:
    """Return the ledger as if its backtest had used weather forecasts, not observations."""
    if "weather_error" not in ledger:
        return ledger
    return ledger.assign(median=ledger["median"] + ledger["weather_error"].fillna(0))


def select_valid_entries(ledger: pd.DataFrame) -> pd.DataFrame:
    """Return the rows whose actual is known and not rejected."""
    is_valid = ledger["actual"].notna() & (ledger["rejected_at"] == NEVER_REJECTED)
    return ledger[is_valid & (ledger["available_at"] != NEVER_REJECTED)]


def merge_ledgers(
    preferred: pd.DataFrame, other: pd.DataFrame, key: tuple[str, ...] = ("series", "issued")
) -> pd.DataFrame:
    """Return `preferred`, followed by the rows of `other` whose `key` it does not have."""
    preferred_keys = pd.MultiIndex.from_frame(preferred[list(key)])
    is_duplicate = pd.MultiIndex.from_frame(other[list(key)]).isin(preferred_keys)
    return pd.concat([preferred, other[~is_duplicate]], ignore_index=True)
