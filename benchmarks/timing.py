"""Tasks that are timed and not scored."""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.contenders import CHRONOS, DARTS
from benchmarks.tasks import TASKS, ZERO_SHOT_BATCH_SIZE

TIMED_TASK = TASKS["newengland"]
HOURLY_ORIGIN_COUNT = 8760


@dataclass(frozen=True)
class TimingTask:
    """Each contender's module calls `child.parse_request`, and writes its time."""

    title: str
    reference: str  # the contender whose time the others are divided by
    modules: Mapping[str, list[str]]  # by contender: what follows `python -m`


TIMING_TASKS = {
    "hourly-origins": TimingTask(
        f"Backtest alone, from {HOURLY_ORIGIN_COUNT:,} hourly origins of {TIMED_TASK.name}, "
        "with an LSTM trained from scratch",
        DARTS.name,
        {
            DARTS.name: ["benchmarks.peers.darts_origins"],
            "loadahead-standard": ["benchmarks.loadahead_origins"],
        },
    ),
    "zero-shot-time": TimingTask(
        f"Processor time of one zero-shot forecast of {TIMED_TASK.name}, with the weights loaded",
        CHRONOS.name,
        {
            CHRONOS.name: ["benchmarks.peers.chronos2_time", "time-forecast"],
            "loadahead-pretrained": ["benchmarks.loadahead_zero_shot", "time-forecast"],
        },
    ),
    "zero-shot-network-time": TimingTask(
        "Processor time of the networks alone, for one daily forecast",
        CHRONOS.name,
        {
            CHRONOS.name: ["benchmarks.peers.chronos2_time", "time-forecast"],
            "loadahead-pretrained": ["benchmarks.loadahead_zero_shot", "time-network"],
        },
    ),
    "zero-shot-batch-time": TimingTask(
        f"Processor time of the networks alone, for {ZERO_SHOT_BATCH_SIZE} daily forecasts at once",
        CHRONOS.name,
        {
            CHRONOS.name: ["benchmarks.peers.chronos2_time", "time-batch"],
            "loadahead-pretrained": ["benchmarks.loadahead_zero_shot", "time-batch"],
        },
    ),
    "zero-shot-call-time": TimingTask(
        "Processor time of one zero-shot forecast, with loadahead also reading the table and "
        "calibrating its bands",
        CHRONOS.name,
        {
            CHRONOS.name: ["benchmarks.peers.chronos2_time", "time-forecast"],
            "loadahead-pretrained": ["benchmarks.loadahead_zero_shot", "time-call"],
        },
    ),
}
