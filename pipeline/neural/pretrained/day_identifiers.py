"""Looks up what the adapter's embeddings read for each target day."""

import numpy as np

from pipeline.features.statistics import FeatureStatistics
from pipeline.neural.pretrained.inputs import WindowBuilder
from pipeline.neural.pretrained.interface import DayIdentifiers
from pipeline.neural.pretrained.layout import DAY_OFF
from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.origins import Origins

HOLIDAY_OFFSETS = (-1, 0, 1)  # a day also gets the names of the days next to it
_SEASON_HARMONICS = (1, 2, 3)
CALENDAR_FEATURE_COUNT = DAY_OFF + 1 + 2 * len(_SEASON_HARMONICS)
_DAYS_PER_YEAR = 365.2425


class DayIdentifierLookup:
    """Numbers holidays and series as the statistics of training do."""

    def __init__(self, statistics: FeatureStatistics, builder: WindowBuilder) -> None:
        self._builder = builder
        self._holidays = tuple(statistics.holidays)
        self._has_season = not statistics.is_short_history
        codes = {name: code for code, name in enumerate(sorted(statistics.load), 1)}
        self._series_codes = np.array([codes.get(name, 0) for name in builder.panel.names])

    def identify_days(self, origins: Origins, days: IntArray) -> DayIdentifiers[np.ndarray]:
        """Look up the origins' `[batch, target]` local days."""
        builder = self._builder
        vocabulary = self._holidays
        codes = np.stack(
            [builder.get_holiday_codes(vocabulary, origins, days + one) for one in HOLIDAY_OFFSETS],
            axis=-1,
        )
        holidays = (codes + len(vocabulary) * np.arange(len(HOLIDAY_OFFSETS))) * (codes > 0)
        years = (builder.extractor.first_day + days[..., None]) / _DAYS_PER_YEAR
        angles = 2 * np.pi * years * _SEASON_HARMONICS
        season = self._has_season * np.concatenate([np.sin(angles), np.cos(angles)], axis=-1)
        weekdays = builder.get_day_features(origins, days)[..., : DAY_OFF + 1]
        return DayIdentifiers(
            holidays,
            self._series_codes[origins.series_index, None].repeat(days.shape[1], axis=1),
            np.concatenate([weekdays, season], axis=-1, dtype=np.float32),
        )
