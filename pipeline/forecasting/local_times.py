"""Times on the clock of each series of a panel."""

import numpy as np
import pandas as pd

from pipeline.timeseries.arrays import IntArray
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import from_epoch_seconds, to_epoch_seconds


def convert_to_local_seconds(panel: Panel, series_index: IntArray, seconds: IntArray) -> IntArray:
    """Convert UTC `seconds` to seconds since 1970 on the clock of each `series_index`."""
    codes, unique_seconds = pd.factorize(seconds)
    times = from_epoch_seconds(unique_seconds)
    by_zone = [to_epoch_seconds(times.tz_convert(zone).tz_localize(None)) for zone in panel.zones]
    return np.asarray(np.stack(by_zone)[panel.zone_index[series_index], codes])
