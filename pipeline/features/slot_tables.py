"""The tables between a panel's grid steps and the slots of each time zone's local clock."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.time_conversion import DAY, to_epoch_seconds

NO_STEP = -(2**40)  # the grid index of a slot that a clock change skips


class SlotTables(NamedTuple):
    """Slots are counted from the midnight that starts `first_day`. The arrays are read-only."""

    first_day: int  # days since 1970
    slot_by_step: IntArray  # [zone, step + margin]
    step_by_slot: IntArray  # [zone, slot], for whole days; a repeated slot has its first step


@lru_cache(maxsize=2)  # every prediction needs them, and years of short steps take 0.2 s
def build_slot_tables(
    start: pd.Timestamp, step: pd.Timedelta, length: int, margin: int, zones: tuple[str, ...]
) -> SlotTables:
    """Return the tables for a grid of `length` steps, extended by `margin` at both ends."""
    steps = np.arange(-margin, length + margin)
    times = pd.date_range(start - margin * step, periods=len(steps), freq=step, unit="s")
    local_seconds = [to_epoch_seconds(times.tz_convert(zone).tz_localize(None)) for zone in zones]
    slots = np.stack(local_seconds) // int(step.total_seconds())
    steps_per_day = DAY // step
    first_day = int(slots.min() // steps_per_day)
    slots -= first_day * steps_per_day
    day_count = int(slots.max() // steps_per_day) + 1
    step_by_slot = np.full((len(zones), day_count * steps_per_day), NO_STEP)
    for zone_steps, zone_slots in zip(step_by_slot, slots, strict=True):
        unique_slots, first_index = np.unique(zone_slots, return_index=True)
        zone_steps[unique_slots] = steps[first_index]
    slots.flags.writeable = False
    step_by_slot.flags.writeable = False
    return SlotTables(first_day, slots, step_by_slot)
