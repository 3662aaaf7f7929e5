"""Presents the rows of `daily.csv`: each day's peak, energy and exceedance probability."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pipeline.report import formatting
from pipeline.report.tables import Cell, KeyFigure


@dataclass(frozen=True)
class DayFigures:
    """One row of `daily.csv`, with what is needed to format it."""

    row: Mapping[Any, Any]
    timezone: str
    unit: str
    energy_unit: str
    threshold: float | None

    @property
    def date(self) -> dt.date:
        date: dt.date = self.row["date"]
        return date

    @property
    def is_whole_day(self) -> bool:
        """Whether the forecast was issued no later than the day's start."""
        issued = self.row["issued"].tz_convert(self.timezone).tz_localize(None)
        return bool(issued <= pd.Timestamp(self.date))

    def build_key_figures(self) -> list[KeyFigure]:
        """Return the peak, its time, the energy and any exceedance probability."""
        return [
            KeyFigure(label, cell.text, cell.note and f"80% band: {cell.note}")
            for label, cell in self.build_cells().items()
            if cell.text != formatting.MISSING
        ]

    def build_cells(self) -> dict[str, Cell]:
        """Return the table cells by column heading. A cell's note is its 80% band."""
        peak_time = formatting.MISSING
        if not pd.isna(self.row["peak_time"]):
            peak_time = f"{self.row['peak_time'].tz_convert(self.timezone):%H:%M}"
        cells = {
            "Peak": self._build_band_cell("peak", self.unit),
            "Peak time": Cell(peak_time),
            "Energy": self._build_band_cell("energy", self.energy_unit),
        }
        if self.threshold is not None:
            probability = self.row.get("exceedance_probability", float("nan"))
            heading = f"Chance of passing {formatting.format_amount(self.threshold, self.unit)}"
            cells[heading] = Cell(formatting.format_probability(probability), probability)
        return cells

    def _build_band_cell(self, quantity: str, unit: str) -> Cell:
        value = self.row[quantity]
        band = formatting.format_band(self.row[f"{quantity}_q0.1"], self.row[f"{quantity}_q0.9"])
        return Cell(formatting.format_amount(value, unit), value, note=band)


def select_main_day(days: Sequence[DayFigures]) -> DayFigures | None:
    """Return the first day that is forecast whole, or else the first day."""
    return min(days, key=lambda day: (not day.is_whole_day, day.date), default=None)
