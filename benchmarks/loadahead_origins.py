"""Time the backtest of `task=intraday model=bilstm`: calibrated forecasts from every hour."""

import sys

import pipeline
from benchmarks.child import parse_request, write_seconds
from benchmarks.timing import HOURLY_ORIGIN_COUNT


def main() -> None:
    request = parse_request(sys.argv[1:])
    dataset = request.dataset
    task = dataset.task
    data = {"path": str(dataset.path), "timezone": task.timezone, "country": task.country}
    # Speed does not depend on the weights.
    run = pipeline.train(data=data, task="intraday", model={"steps": 20}, effort="quick")
    scale = HOURLY_ORIGIN_COUNT / run.metrics["counts"]["forecasts"]  # the last day has no issues
    write_seconds(request.output_directory, backtest=scale * run.metrics["seconds"]["backtest"])


if __name__ == "__main__":
    main()
