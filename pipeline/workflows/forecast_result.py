"""An issued forecast with its daily summary, alerts and explanations."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.errors import LoadaheadError, SettingError, format_suggestions
from pipeline.evaluation.live_records import Alert, Explanation
from pipeline.evaluation.series_priority import FEATURED_SERIES_COUNT, rank_series
from pipeline.evaluation.similar_days import find_similar_days
from pipeline.forecasting.explanations import attribute_forecast
from pipeline.forecasting.local_days import to_date
from pipeline.forecasting.model import Model
from pipeline.forecasting.snapshots import build_snapshots
from pipeline.settings.forecast import ForecastSettings
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel


@dataclass(frozen=True, repr=False, kw_only=True)
class ForecastResult:
    """The result of one forecast. Times in the tables are UTC."""

    table: pd.DataFrame  # the rows of forecast.csv
    daily: pd.DataFrame  # the rows of daily.csv
    samples: pd.DataFrame | None  # the rows of samples.parquet
    alerts: tuple[Alert, ...]  # most severe first
    failures: Mapping[str, LoadaheadError]  # by series
    is_replay: bool
    model_id: str
    created: pd.Timestamp
    settings: ForecastSettings
    model: Model
    panel: Panel  # the data as known at the cut-off, with any scenario applied
    completed_panel: Panel  # `panel` with estimates of the late load
    origins: Origins

    def __repr__(self) -> str:
        issued = self.table["issued"].iloc[0].tz_convert(self.timezone)
        state = f", degraded ({', '.join(self.degraded_inputs)})" if self.degraded_inputs else ""
        return (
            f"<ForecastResult: {len(self.origins):,} series, {len(self.table):,} steps, issued "
            f"{issued.isoformat(timespec='minutes')}{state}>"
        )

    @property
    def timezone(self) -> str:
        """The time zone of the first series that was forecast."""
        return self.panel.series[int(self.origins.series_index[0])].timezone

    @property
    def total(self) -> str | None:
        """The series that the others sum to."""
        return self.panel.hierarchy.total

    @cached_property
    def degraded_inputs(self) -> list[str]:
        """The names of the inputs that were degraded for any series."""
        labels = self.table["degraded"].unique() if "degraded" in self.table else []
        return sorted({name for label in labels if label for name in label.split("; ")})

    @cached_property
    def ranked_series(self) -> list[str]:
        """The forecast series: the total first, and then those that need attention."""
        days = self.daily if len(self.daily) else self.table.assign(peak=self.table["forecast"])
        return rank_series(days, self.alerts, self.total)

    @cached_property
    def explanations(self) -> list[Explanation]:
        """The explanations of the first few of `ranked_series`."""
        names = self.ranked_series[:FEATURED_SERIES_COUNT]
        return [explanation for explanation in map(self.explain, names) if explanation]

    def explain(self, series: str) -> Explanation | None:
        """Explain a series' first forecast day. Return None if it has no comparable day."""
        forecast = self.table.loc[self.table["series"] == series, "forecast"].to_numpy()
        if not len(forecast):
            raise SettingError(
                f"The forecast has no series {series!r}. "
                f"{format_suggestions(series, self.ranked_series)}"
            )
        origin = self.origins[np.equal(self.origins.series_index, self.panel.names.index(series))]
        attribution = attribute_forecast(self.model, self.completed_panel, origin, forecast)
        if attribution is None:
            return None
        snapshot, _ = build_snapshots(self.panel, origin, self.model.statistics)
        return Explanation(
            series=series,
            date=to_date(attribution.day_number),
            comparable_date=to_date(attribution.comparable_day_number),
            comparable_load=attribution.comparable_load,
            contributions=attribution.contributions,
            similar_days=find_similar_days(snapshot, attribution.day_number),
        )
