"""The console output of `forecast`."""

from collections.abc import Iterator

from pipeline.cli import console
from pipeline.forecasting.daily_summary import get_energy_unit
from pipeline.report.formatting import format_amount, format_number, format_probability
from pipeline.storage.forecast_writer import get_forecast_file_name
from pipeline.workflows.forecast import ForecastJob
from pipeline.workflows.forecast_output import DAILY_PAGE
from pipeline.workflows.forecast_result import ForecastResult

_MAX_PRINTED_DAYS = 2
_REPAIR_HISTORY_DAYS = 14


def print_forecast_summary(result: ForecastResult, job: ForecastJob) -> None:
    """Print the repairs, the delivery period, the leading series' summary, and the alerts."""
    panel = result.panel
    table = result.table
    issued, first_time, last_time = (
        time.tz_convert(result.timezone).isoformat(timespec="minutes")
        for time in (table["issued"].iloc[0], table["time"].min(), table["time"].max())
    )
    first_step = int(result.origins.cutoff.min()) - _REPAIR_HISTORY_DAYS * panel.steps_per_day
    if job.run_directory is None:  # no training has shown how the data is parsed
        console.log_lines(*console.format_read_summary(panel), "")
    console.log_lines(
        *console.format_repairs(panel, first_step),
        f"Issued {issued}: {len(table):,} steps of {len(result.origins):,} series, "
        f"from {first_time} to {last_time}.",
        *_format_daily_summary(result),
        *_format_explanation(result),
    )
    if job.settings.is_trial:
        console.log_lines("This is a trial: it was not recorded, and it changes no score or band.")
    elif result.is_replay and job.run_directory is not None:
        console.log_lines(
            "This is a replay of a past issue time: it enters neither live scores nor calibration."
        )
    assert job.output_directory is not None
    console.log_lines(
        f"Forecast: {job.output_directory / get_forecast_file_name(job.settings.output)}",
        f"Page: {job.output_directory / DAILY_PAGE}",
    )
    messages = [alert.message for alert in result.alerts if alert.kind != "failed"]
    console.log_warnings(*console.limit_lines(messages, "warnings"))
    if result.degraded_inputs:
        console.log_warnings(
            f"The forecast was written from degraded input ({', '.join(result.degraded_inputs)}), "
            "with its bands widened to match."
        )


def _format_daily_summary(result: ForecastResult) -> Iterator[str]:
    panel = result.panel
    name = result.ranked_series[0]
    days = result.daily[result.daily["series"] == name][:_MAX_PRINTED_DAYS]
    for day in days.to_dict("records"):
        peak, energy = (
            f"{format_amount(day[column], unit)} (80%: {format_number(day[f'{column}_q0.1'])} to "
            f"{format_number(day[f'{column}_q0.9'])})"
            for column, unit in (("peak", panel.unit), ("energy", get_energy_unit(panel)))
        )
        peak_time = day["peak_time"].tz_convert(panel.timezone_by_name[name])
        line = f"{name}, {day['date']}: peak {peak} at {peak_time:%H:%M}, energy {energy}."
        if "exceedance_probability" in day:
            threshold = format_amount(result.settings.threshold, panel.unit)
            probability = format_probability(day["exceedance_probability"])
            line += f" Probability of a peak over {threshold}: {probability}."
        yield line


def _format_explanation(result: ForecastResult) -> Iterator[str]:
    for explanation in result.explanations[:1]:
        contributions = explanation.contributions
        difference = format_amount(sum(contributions.values()), result.panel.unit, "+")
        parts = (
            f"{cause.replace('_', ' ')} {format_number(value, '+')}"
            for cause, value in contributions.items()
        )
        line = (
            f"Mean load of {explanation.series} on {explanation.date} against "
            f"{explanation.comparable_date}: {difference} ({', '.join(parts)})."
        )
        dates = ", ".join(str(day.date) for day in explanation.similar_days)
        yield f"{line} Similar days: {dates}." if dates else line
