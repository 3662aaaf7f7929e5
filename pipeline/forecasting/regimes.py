"""Follows a shutdown or a reopening, which a forecaster's training data rarely contains.

A "block" is 24 hours of load, counted back from an origin's cut-off: block 0 is the newest.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.forecaster import MIN_SCALE
from pipeline.timeseries.arrays import BoolArray, FloatArray, IntArray
from pipeline.timeseries.calendars import build_calendar
from pipeline.timeseries.origins import Origins
from pipeline.timeseries.panel import Panel
from pipeline.timeseries.time_conversion import to_epoch_seconds

_WEEK_DAYS = 7
_HISTORY_DAYS = 12 * _WEEK_DAYS  # reaches the load before a summer closure
_REOPENING_DAYS = 2 * _WEEK_DAYS  # after this, the forecaster's lags are all past the closure
_MIN_ZERO_CLOSURE_DAYS = 3  # a shorter run of zeros is rejected as a fault once it has ended
# After a week on standby, an open block's mean and peak are these multiples of the closed ones.
_MIN_MEAN_RATIO = 1.6
_MIN_PEAK_RATIO = 2.5
_MIN_OBSERVED_SHARE = 0.5  # of a block's steps
_MIN_ACTIVE_SHARE = 0.5  # of a week's highest block mean, for a block to count as a working day
# Pretraining includes closures to standby, after which its forecast is better than a repeated day.
# So the repeated day replaces only a forecast whose total is below this share of its own.
_MIN_FOLLOWED_SHARE = 0.8
_RELATIVE_SCALE = 0.1  # half of the 80% interval, as a share of the load while open


@dataclass(frozen=True)
class RegimeChange:
    """A shutdown or a reopening that is in effect at one origin."""

    origin_index: int
    is_shutdown: bool
    start: int  # grid step
    median: FloatArray  # [delivered step]
    scale: FloatArray
    follows_standby: bool = False


@dataclass(frozen=True)
class _History:
    """One origin's usable load and calendar, from `_HISTORY_DAYS` ago to the end of delivery."""

    load: FloatArray  # [step] up to the cut-off
    slots: IntArray  # [step] on the local clock
    is_day_off: BoolArray  # [step]
    is_holiday: BoolArray  # [step]
    delivered: IntArray  # indices of these arrays
    steps_per_day: int
    means: FloatArray  # [block]; NaN if it has too few readings
    peaks: FloatArray  # [block]

    def get_block_start(self, block: int) -> int:
        """Return the index of a block's first step."""
        return len(self.load) - (block + 1) * self.steps_per_day

    def sample_blocks(self, flags: BoolArray) -> BoolArray:
        """Return `flags` at the middle of each block."""
        return flags[self.steps_per_day // 2 : len(self.load) : self.steps_per_day][::-1]


def follow_regime_changes(
    panel: Panel, origins: Origins, median: FloatArray, scale: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return a prediction's `median` and `scale`, replaced where the regime has just changed."""
    median = median.copy()
    scale = scale.copy()
    offsets = np.append(0, np.cumsum(origins.stop - origins.start))
    for change in find_regime_changes(panel, origins):
        rows = slice(offsets[change.origin_index], offsets[change.origin_index + 1])
        if (
            change.follows_standby
            and median[rows].sum() >= _MIN_FOLLOWED_SHARE * change.median.sum()
        ):
            continue
        median[rows] = change.median
        scale[rows] = change.scale
    return median, scale


def describe_regime_changes(panel: Panel, origins: Origins) -> list[str]:
    """Return a note for each origin whose forecast follows a shutdown or a reopening."""
    notes = []
    for change in find_regime_changes(panel, origins):
        series_index = int(origins.series_index[change.origin_index])
        name = panel.series[series_index].name
        since = panel.format_local_time(series_index, change.start)
        if change.is_shutdown:
            notes.append(
                f"{name}: the site is off. Its load has been zero since {since}, and the forecast "
                "follows that. Set data.zeros=false if these zeros are missing readings."
            )
        else:
            notes.append(
                f"{name}: the site reopened on {since[:10]}, and the forecast follows its new load."
            )
    return notes


def find_regime_changes(panel: Panel, origins: Origins) -> Iterator[RegimeChange]:
    """Yield the change in effect at each origin that has one, from the load usable at it."""
    for index in _screen_origins(panel, origins).tolist():
        history = _gather_history(panel, origins, index)
        if (history.load < 0).any():  # a net load passes through zero without being off
            continue
        first_step = int(origins.cutoff[index]) - len(history.load)
        if _is_shut_down(history):
            loaded = np.flatnonzero(history.load > 0)
            start = loaded[-1] + 1 if len(loaded) else np.isnan(history.load).argmin()
            median: FloatArray = np.zeros(len(history.delivered))
            scale = median + MIN_SCALE  # which also excludes these days from the calibration
            yield RegimeChange(index, True, first_step + int(start), median, scale)
        elif closure := _find_closure(history):
            median = _repeat_comparable_day(history, closure)
            scale = _RELATIVE_SCALE * (median + np.nanmean(history.load[closure.stop :])) / 2
            start = first_step + closure.stop
            follows_standby = bool((history.load[closure] > 0).any())
            yield RegimeChange(
                index, False, start, median, np.maximum(scale, MIN_SCALE), follows_standby
            )


def _screen_origins(panel: Panel, origins: Origins) -> IntArray:
    """Return the indices of the origins whose block totals allow a change of regime."""
    block_ends = panel.steps_per_day * np.arange(_REOPENING_DAYS + _WEEK_DAYS + 1)
    edges = (origins.cutoff[:, None] - block_ends).clip(0, len(panel))
    series_index, series_rank = np.unique(origins.series_index, return_inverse=True)
    first_step = int(edges.min(initial=len(panel)))
    load = panel.load[series_index, first_step:]
    arrival = np.arange(first_step + 1, len(panel) + 1)
    is_counted = (panel.fault_cutoffs[series_index, first_step:] > arrival) & (load > 0)
    cumulative = np.zeros((len(load), len(arrival) + 1))
    np.cumsum(np.where(is_counted, load, 0), axis=1, out=cumulative[:, 1:])
    totals = -np.diff(cumulative[series_rank[:, None], edges - first_step])  # [origin, block]
    preceding = sliding_window_view(totals[:, 1:], _WEEK_DAYS, axis=1)
    baseline = preceding.max(axis=2) * (preceding[..., :_MIN_ZERO_CLOSURE_DAYS].max(axis=2) > 0)
    has_risen = totals[:, :_REOPENING_DAYS] > _MIN_MEAN_RATIO * baseline
    has_risen &= edges[:, _MIN_ZERO_CLOSURE_DAYS:][:, :_REOPENING_DAYS] > 0
    return np.flatnonzero((totals[:, 0] == 0) | has_risen.any(axis=1))


def _gather_history(panel: Panel, origins: Origins, index: int) -> _History:
    """Return the history of origin `index`."""
    selected = slice(index, index + 1)
    series = panel.series[origins.series_index[index]]
    steps_per_day = panel.steps_per_day
    length = _HISTORY_DAYS * steps_per_day
    steps = np.arange(origins.cutoff[index] - length, origins.stop[index])
    load = panel.gather_usable_load(
        origins.series_index[selected], steps[None, :length], origins.cutoff[selected]
    )[0]
    local_times = panel.get_times(steps).tz_convert(series.timezone).tz_localize(None)
    slots = to_epoch_seconds(local_times) // panel.step_seconds
    days = slots // steps_per_day
    first_day = int(days.min())
    day_count = int(days.max()) - first_day + 1
    calendar = build_calendar(series.country, series.special_days, first_day, day_count)
    blocks = load.reshape(_HISTORY_DAYS, steps_per_day)[::-1]
    counts = (~np.isnan(blocks)).sum(axis=1)
    divisors = np.where(counts >= _MIN_OBSERVED_SHARE * steps_per_day, counts, np.nan)
    return _History(
        load=load,
        slots=slots,
        is_day_off=calendar.is_day_off[days - first_day],
        is_holiday=calendar.is_holiday[days - first_day],
        delivered=np.flatnonzero(steps >= origins.start[index]),
        steps_per_day=steps_per_day,
        means=np.nansum(blocks, axis=1) / divisors,
        peaks=np.fmax.reduce(blocks, axis=1),
    )


def _is_shut_down(history: _History) -> bool:
    """Return whether the newest blocks are zero, and one of them would have been a working day."""
    means = history.means
    if means[0] != 0:
        return False
    if not (means > 0).any():
        return True
    zero_count = int((means > 0).argmax())
    week_before = means[zero_count : zero_count + _WEEK_DAYS]
    if (week_before > 0).all():
        return True
    # This site also rests at zero on some days of each week, and presumably on holidays.
    blocks = np.arange(zero_count)
    same_weekday = np.append(means, np.zeros(_WEEK_DAYS))[
        zero_count + (blocks - zero_count) % _WEEK_DAYS
    ]
    is_working_day = same_weekday > _MIN_ACTIVE_SHARE * np.nanmax(week_before)
    return bool((is_working_day & ~history.sample_blocks(history.is_holiday)[blocks]).any())


def _find_closure(history: _History) -> slice | None:
    """Return the steps of a closure that has ended recently, if the site is still open."""
    means = history.means
    is_working_day = ~history.sample_blocks(history.is_day_off)
    for first_open in range(_REOPENING_DAYS):
        week = slice(first_open + 1, first_open + 1 + _WEEK_DAYS)
        is_zero_closure = (means[week][:_MIN_ZERO_CLOSURE_DAYS] == 0).all()
        if is_zero_closure:
            is_open = means > 0
        else:
            is_open = means > _MIN_MEAN_RATIO * np.fmax.reduce(means[week])
            is_open &= history.peaks > _MIN_PEAK_RATIO * np.fmax.reduce(history.peaks[week])
            is_open &= np.isnan(means[week]).sum() < _WEEK_DAYS / 2
        latest_working = int(np.append(is_working_day[:first_open], True).argmax())
        if not (is_open[first_open] and is_open[latest_working]):
            continue
        first_closed = first_open + int(np.append(is_open[week.start :], True).argmax())
        start = history.get_block_start(first_closed)
        stop = history.get_block_start(first_open)
        if not is_zero_closure:
            return slice(start, stop)
        if first_closed - first_open < _WEEK_DAYS and _is_weekly_rest(means, week.start):
            continue
        loaded = np.flatnonzero(history.load > 0)
        return slice(
            int(loaded[loaded < start].max(initial=-1)) + 1, int(loaded[loaded >= stop][0])
        )
    return None


def _is_weekly_rest(means: FloatArray, first_block: int) -> bool:
    """Return whether the site also had no load a week before the blocks from `first_block` on."""
    start = first_block + _WEEK_DAYS
    return not (means[start : start + _MIN_ZERO_CLOSURE_DAYS] > 0).all()


def _repeat_comparable_day(history: _History, closure: slice) -> FloatArray:
    """Return for each delivered step the load at that time on the most comparable earlier day."""
    lags = np.arange(1, len(history.slots) // history.steps_per_day + 1)
    slots = history.slots[history.delivered, None] - lags * history.steps_per_day
    indices = np.searchsorted(np.maximum.accumulate(history.slots), slots)  # [step, lag]
    values = np.append(history.load, np.nan)[np.minimum(indices, len(history.load))]
    is_reopened = indices >= closure.stop
    is_closed = (indices >= closure.start) & ~is_reopened
    is_alike = history.is_day_off[indices] == history.is_day_off[history.delivered, None]
    is_same_weekday = lags % _WEEK_DAYS == 0
    preferences = [
        is_reopened & is_alike & is_same_weekday,
        is_reopened & is_alike,
        ~is_closed & is_alike & is_same_weekday,
        is_closed & is_alike & (values > 0) & history.is_day_off[indices],  # the standby load
        ~is_closed,
    ]
    ranks = np.select(preferences, range(len(preferences)), len(preferences))
    best = np.where(np.isnan(values), np.inf, ranks).argmin(axis=1)
    return np.asarray(np.nan_to_num(values[np.arange(len(best)), best]))
