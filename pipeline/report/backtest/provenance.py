"""Tables of how a run was made: its data split, inputs, model and repairs."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd

from pipeline.evaluation.backtest_record import Evaluation
from pipeline.evaluation.summary_schema import RunMetadata
from pipeline.report.formatting import format_count, format_date_range
from pipeline.report.tables import Table
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import HOUR

_MAX_LISTED_REPAIRS = 1000


def build_split_table(evaluation: Evaluation) -> Table:
    """Return the dates and the lengths of the training, validation and test periods."""
    panel = evaluation.panel
    first_step = int(np.argmax(~np.isnan(panel.load).all(axis=0)))
    first_date = panel.get_time(first_step).tz_convert(panel.series[0].timezone).date()
    last_training_date = evaluation.start - dt.timedelta(days=1)
    validation_days = evaluation.validation_day_count
    training_days = (evaluation.start - first_date).days - validation_days
    test_days = (evaluation.end - last_training_date).days
    rows = [
        ["History", format_date_range(first_date, last_training_date), f"{training_days:,}"],
        ["Validation, to calibrate the bands", "Before the test", f"{validation_days:,}"],
        ["Test", format_date_range(evaluation.start, evaluation.end), f"{test_days:,}"],
    ]
    return Table("split", ["Part", "Local dates", "Days"], rows, (0, 1))


def describe_run(panel: Panel, metadata: RunMetadata) -> dict[str, str]:
    """Return the run's inputs, model size and duration, by label."""
    counts = {
        "member": metadata.members,
        "parameter": metadata.parameters,
        "training step": metadata.training_steps,
    }
    sizes = [format_count(count, noun) for noun, count in counts.items() if count]
    seconds = metadata.seconds
    return {
        "Series": f"{len(panel.series):,}, a reading every {_format_step(panel.step)}",
        "Inputs known ahead": ", ".join(["calendar", *panel.known_covariates]),
        "Inputs up to the cut-off": ", ".join(["load", *panel.past_covariates]),
        **({"Networks": ", ".join(sizes)} if sizes else {}),
        "Time taken": f"{seconds['fit']:.1f} s to fit, {seconds['backtest']:.1f} s to backtest",
        "Data fingerprint": metadata.fingerprint,
    }


def build_repairs_table(panel: Panel) -> Table | None:
    """Return the longest repairs, in their original order."""
    repairs = panel.repairs
    if repairs.empty:
        return None
    timezones = panel.timezone_by_name
    longest = repairs.sort_values("steps", ascending=False, kind="stable").head(_MAX_LISTED_REPAIRS)
    rows = []
    for repair in longest.sort_index().to_dict("records"):
        timezone = timezones.get(repair["series"], panel.series[0].timezone)
        rows.append(
            [
                *(_format_text(repair[name]) for name in ("series", "column", "kind")),
                *(_format_local_time(repair[name], timezone) for name in ("start", "end")),
                f"{repair['steps']:,}",
                _format_text(repair["detail"]),
            ]
        )
    kind_counts = repairs["kind"].value_counts()
    caption = f"By kind: {', '.join(f'{kind} {count:,}' for kind, count in kind_counts.items())}."
    if len(longest) < len(repairs):
        caption += f" These are the longest {len(longest):,}; repairs.csv has all."
    header = ["Series", "Column", "Kind", "From (local)", "Until", "Steps", "Detail"]
    return Table("repairs", header, rows, (0, 1, 2, 3, 4, 6), caption)


def _format_step(step: pd.Timedelta) -> str:
    return f"{60 * (step / HOUR):g} min" if step % HOUR else f"{step / HOUR:g} h"


def _format_text(value: Any) -> str:
    return "" if pd.isna(value) else str(value)


def _format_local_time(time: pd.Timestamp, timezone: str) -> str:
    return "" if pd.isna(time) else f"{time.tz_convert(timezone):%Y-%m-%d %H:%M}"
