"""loadahead's zero-shot forecast: `python -m benchmarks.loadahead_zero_shot MODE OPTIONS`.

`backtest` gives each day's forecast only the task's `context_days`. `time-forecast` times one
forecast from data that is already read and calibrated on, and `time-call` times all of that.
`time-network` times the network with its input windows on one day, and `time-batch` on several.
"""

import sys
from collections.abc import Callable

import pandas as pd

from benchmarks.child import parse_request, write_backtest, write_processor_time
from benchmarks.dataset import Dataset
from benchmarks.tasks import ZERO_SHOT_BATCH_SIZE
from pipeline.forecasting.issue_schedule import get_due_origins
from pipeline.workflows.zero_shot import create_zero_shot_model

CONTEXT_DAYS = 56


def create_frame(dataset: Dataset, day: pd.Timestamp) -> pd.DataFrame:
    """Return the load before `day` and the weather through it, as a user would have them."""
    (series,) = dataset.load.columns
    steps = dataset.get_day_steps(day)
    context = dataset.get_context_steps(steps.start, CONTEXT_DAYS * dataset.steps_per_day)
    weather = dataset.get_weather(series).iloc[context.start : steps.stop]
    return weather.assign(load=dataset.load[series].iloc[context]).reset_index()


def prepare_forecast(
    dataset: Dataset, frame: pd.DataFrame, day: pd.Timestamp
) -> Callable[[], pd.DataFrame]:
    """Read `frame` and calibrate on it. Return the function that then forecasts `day`."""
    location = {"timezone": dataset.task.timezone, "country": dataset.task.country}
    model, panel = create_zero_shot_model({"data": location}, frame, issued=day.isoformat())
    origins = get_due_origins(panel, model.task, day.isoformat())
    return lambda: model.forecast(panel, origins, "live").table


def prepare_batch(
    dataset: Dataset, frame: pd.DataFrame, day: pd.Timestamp, day_count: int
) -> Callable[[], object]:
    """Return the function that runs the network for `day_count` days up to `day`."""
    location = {"timezone": dataset.task.timezone, "country": dataset.task.country}
    model, panel = create_zero_shot_model({"data": location}, frame, issued=day.isoformat())
    first_day = day - pd.Timedelta(days=day_count - 1)
    origins = model.task.build_origins(panel, first_day.date(), day.date())
    return lambda: model.predict(panel, origins)


def run_backtest(dataset: Dataset, days: pd.DatetimeIndex, seed: int) -> pd.DataFrame:
    return pd.concat(prepare_forecast(dataset, create_frame(dataset, day), day)() for day in days)


def main() -> None:
    mode, *arguments = sys.argv[1:]
    request = parse_request(arguments)
    dataset = request.dataset
    day = dataset.task.start
    frame = create_frame(dataset, day)
    match mode:
        case "backtest":
            write_backtest(request, run_backtest)
        case "time-forecast":
            write_processor_time(request, prepare_forecast(dataset, frame, day))
        case "time-network":
            write_processor_time(request, prepare_batch(dataset, frame, day, 1))
        case "time-batch":
            write_processor_time(request, prepare_batch(dataset, frame, day, ZERO_SHOT_BATCH_SIZE))
        case "time-call":
            write_processor_time(request, lambda: prepare_forecast(dataset, frame, day)())
        case _:
            raise SystemExit(__doc__)


if __name__ == "__main__":
    main()
