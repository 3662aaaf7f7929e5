"""Past forecast errors, aligned by issue time, series and lead time."""

import numpy as np
import pandas as pd

from pipeline.forecasting import ledger
from pipeline.forecasting.local_times import convert_to_local_seconds
from pipeline.timeseries.arrays import FloatArray, IntArray
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import DAY_SECONDS

MAX_ISSUE_COUNT = 120


class ErrorHistory:
    """A ledger's errors as an `[issue, series, position]` array, for the series of one panel.

    A position counts the delivered steps of a forecast. Issues are keyed by local time, so that
    the midnight forecasts of different time zones are aligned.
    """

    def __init__(
        self, entries: pd.DataFrame, errors: FloatArray, panel: Panel, origins: Origins
    ) -> None:
        """Index `errors`, one for each row of `entries`, as far as `origins` can use them."""
        self._panel = panel
        series_index = ledger.get_series_index(entries, panel.names)
        issued = entries["issued"].to_numpy()
        keys = convert_to_local_seconds(panel, series_index, issued)
        requested = convert_to_local_seconds(panel, origins.series_index, origins.issue_time)
        keep = series_index >= 0
        keep &= np.isin(keys % DAY_SECONDS, np.unique(requested % DAY_SECONDS))
        issue_index, self._keys = pd.factorize(keys[keep], sort=True)
        leads = (entries["time"].to_numpy() - issued)[keep] // panel.step_seconds
        first_leads = self._get_first_leads(origins)
        self._min_lead = int(first_leads.min())
        length = int((first_leads + origins.stop - origins.start).max()) - self._min_lead
        # Leads that no origin has go to one extra position, which is never read.
        positions = np.where(
            leads < self._min_lead, length, (leads - self._min_lead).clip(0, length)
        )
        index = (issue_index, series_index[keep], positions)
        shape = (len(self._keys), len(panel.series), length + 1)
        self._errors = np.full(shape, np.nan)
        self._errors[index] = errors[keep]
        self._available_at = np.zeros(shape, np.int64)
        self._available_at[index] = entries["available_at"].to_numpy()[keep]
        self._rejected_at = np.zeros(shape, np.int64)
        self._rejected_at[index] = entries["rejected_at"].to_numpy()[keep]

    def gather_errors(self, origins: Origins) -> FloatArray:
        """Return `[earlier issue, origin, position]` errors for one of `iterate_issue_batches`.

        They are those of the latest issues at the same time of day, newest first, with NaN
        wherever the outcome was unknown or rejected at the origin's cut-off.
        """
        panel = self._panel
        key = get_issue_key(panel, origins)
        is_earlier = (self._keys < key) & ((self._keys - key) % DAY_SECONDS == 0)
        issue_index = np.flatnonzero(is_earlier)[::-1][:MAX_ISSUE_COUNT]
        first = int(self._get_first_leads(origins)[0]) - self._min_lead
        positions = slice(first, first + int(origins.stop[0] - origins.start[0]))
        index = (issue_index[:, None], origins.series_index, positions)
        cutoff = panel.get_epoch_seconds(origins.cutoff)[:, None]
        is_known = (self._available_at[index] <= cutoff) & (self._rejected_at[index] > cutoff)
        return np.where(is_known, self._errors[index], np.nan)

    def _get_first_leads(self, origins: Origins) -> IntArray:
        """Return the whole steps from each issue time to the first delivered step."""
        seconds = self._panel.get_epoch_seconds(origins.start) - origins.issue_time
        return seconds // self._panel.step_seconds


def get_issue_key(panel: Panel, origins: Origins) -> int:
    """Return the local time, in seconds, of the issue that `origins` share."""
    time = pd.Timestamp(int(origins.issue_time[0]), unit="s", tz="UTC")
    zone = panel.series[origins.series_index[0]].timezone
    return int(time.tz_convert(zone).tz_localize(None).timestamp())
