"""A pool of multi-year series to cut windows from: real, simulated, and mixtures of the two."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pipeline.neural.pretraining.load_simulator import SimulatedCalendar, simulate_load
from pipeline.neural.pretraining.random_fields import RandomFields
from pipeline.neural.pretraining.weather_simulator import (
    Weather,
    add_measurement_error,
    simulate_weather,
)

POOL_DAYS = 1080  # about three years, with small prime factors for the FFT
_CHUNK_SIZE = 256  # series simulated at a time, which bounds memory
_MIN_PARTNER_COVERAGE = 0.95  # of a series' days, by the series that it is averaged with


class Corpus(NamedTuple):
    """Real series with their days concatenated, and calendars that share one day axis."""

    load: Tensor  # [day, hour], divided by the series' mean magnitude
    weather: Tensor  # [day, hour, variable], in the order of `Weather`
    series_start: Tensor  # [series]: the index of its first day in `load`
    series_length: Tensor  # [series], in days
    series_first_day: Tensor  # [series]: its first day on the calendars' day axis
    series_calendar: Tensor  # [series]
    is_building: Tensor  # [series]
    is_held_out: Tensor  # [series]
    day_features: Tensor  # [calendar, day, feature]
    holiday_keys: Tensor  # [calendar, day]
    reference_lags: Tensor  # [calendar, day, year]
    day_of_year: Tensor  # [day]


class SeriesPool(NamedTuple):
    """Series of `POOL_DAYS` days, NaN where unknown."""

    load: Tensor  # [series, day, hour]
    weather: Tensor  # [series, day, hour, variable]
    calendar: Tensor  # [series]
    first_day: Tensor  # [series], on the calendars' day axis


@dataclass(frozen=True)
class PoolConfig:
    """The composition of the pool."""

    size: int
    grid_share: float  # of the series: real grids and substations
    building_share: float  # real buildings
    pairing_probability: float  # that a real grid is averaged with another real grid
    mixing_probability: float  # that a real series is mixed with load simulated on its weather
    simulated_building_share: float  # of the simulated series


def build_training_pool(corpus: Corpus, config: PoolConfig) -> SeriesPool:
    """Draw a pool from the series that are not held out, and from the simulator."""
    sizes = [min(_CHUNK_SIZE, config.size - start) for start in range(0, config.size, _CHUNK_SIZE)]
    chunks = [_build_chunk(corpus, config, size) for size in sizes]
    return SeriesPool(*(torch.cat(tensors) for tensors in zip(*chunks, strict=True)))


def extract_real_series(corpus: Corpus, series: Tensor, start_fraction: Tensor) -> SeriesPool:
    """Cut `POOL_DAYS` from each series, starting at that fraction of the possible range."""
    length = corpus.series_length[series]
    offset = (start_fraction * (length - POOL_DAYS).clamp(min=0)).long()
    return _extract_days(corpus, series, corpus.series_first_day[series] + offset)


def _extract_days(corpus: Corpus, series: Tensor, first_day: Tensor) -> SeriesPool:
    """Cut `POOL_DAYS` from each series, starting at `first_day` of the calendars' day axis."""
    offset = first_day - corpus.series_first_day[series]
    day = offset[:, None] + torch.arange(POOL_DAYS, device=series.device)
    is_inside = ((day >= 0) & (day < corpus.series_length[series, None]))[..., None]
    index = (corpus.series_start[series, None] + day).clamp(0, len(corpus.load) - 1)
    return SeriesPool(
        torch.where(is_inside, corpus.load[index], torch.nan),
        torch.where(is_inside[..., None], corpus.weather[index], torch.nan),
        corpus.series_calendar[series],
        first_day,
    )


def _average_with_partners(
    corpus: Corpus, series: Tensor, real: SeriesPool, partner_weight: Tensor
) -> SeriesPool:
    """Average each series' load and weather with those of a random series of the same days.

    The partner has the same kind and calendar, so the result resembles a larger grid.
    `partner_weight` is `[series, 1, 1]`.
    """
    start = real.first_day[:, None]
    length = corpus.series_length[series, None].clamp(max=POOL_DAYS)
    overlap_end = torch.minimum(start + length, corpus.series_first_day + corpus.series_length)
    overlap = overlap_end - torch.maximum(start, corpus.series_first_day)
    is_candidate = (overlap >= _MIN_PARTNER_COVERAGE * length) & ~corpus.is_held_out
    is_candidate &= corpus.series_calendar == real.calendar[:, None]
    is_candidate &= corpus.is_building == corpus.is_building[series, None]
    partners = torch.multinomial(is_candidate.float(), 1)[:, 0]  # a series is its own candidate
    partner = _extract_days(corpus, partners, real.first_day)
    load = torch.lerp(real.load, partner.load, partner_weight.half())
    weather = torch.lerp(real.weather, partner.weather, partner_weight[..., None].half())
    return real._replace(
        load=torch.where(partner_weight > 0, load, real.load),
        weather=torch.where(weather.isfinite(), weather, real.weather),
    )


def _build_chunk(corpus: Corpus, config: PoolConfig, size: int) -> SeriesPool:
    device = corpus.load.device
    random = RandomFields(size, POOL_DAYS, device)
    source = random.draw_uniform(0, 1)
    is_real = source < config.grid_share + config.building_share
    is_real_building = source < config.building_share
    # A long series is drawn more often, though less than in proportion to its length.
    weights = corpus.series_length.sqrt() * ~corpus.is_held_out
    is_same_kind = corpus.is_building == is_real_building[:, 0]
    series = torch.multinomial(weights * (is_same_kind + 1e-9), 1)[:, 0]
    real = extract_real_series(corpus, series, torch.rand(size, device=device))
    partner_weight = random.draw_bernoulli(config.pairing_probability) * random.draw_uniform(0, 0.5)
    real = _average_with_partners(corpus, series, real, partner_weight * ~is_real_building)
    has_real_weather = is_real | (random.draw_bernoulli(0.25) > 0)

    calendar_count, calendar_days = corpus.holiday_keys.shape
    any_calendar = torch.randint(calendar_count, (size,), device=device)
    calendar = torch.where(is_real.flatten(), real.calendar, any_calendar)
    any_first_day = torch.randint(calendar_days - POOL_DAYS, (size,), device=device)
    first_day = torch.where(has_real_weather.flatten(), real.first_day, any_first_day)
    day = first_day[:, None] + torch.arange(POOL_DAYS, device=device)
    day_of_year = corpus.day_of_year[day][..., None]
    is_northern = torch.maximum(random.draw_bernoulli(0.75), has_real_weather.float())
    simulated_weather, summer_time = simulate_weather(random, day_of_year, is_northern)

    # The simulator fills in what a real series did not measure, and the network does not see it.
    is_measured = has_real_weather[..., None] & real.weather.isfinite()
    true_weather = torch.where(is_measured, real.weather, torch.stack(simulated_weather, dim=-1))
    weather = Weather(*true_weather.unbind(-1))
    recorded = torch.stack(add_measurement_error(random, weather), dim=-1)
    recorded = torch.where(has_real_weather[..., None] & ~is_measured, torch.nan, recorded)
    recorded = torch.where(is_real[..., None], real.weather, recorded.half())

    is_simulated_building = random.draw_bernoulli(config.simulated_building_share) > 0
    is_building = torch.where(is_real, is_real_building, is_simulated_building).float()
    simulated_calendar = SimulatedCalendar(
        corpus.day_features[calendar[:, None], day].float(),
        corpus.holiday_keys[calendar[:, None], day][..., None].long(),
        day_of_year,
        summer_time,
    )
    load = simulate_load(random, weather, simulated_calendar, is_building)
    load = torch.where(has_real_weather & ~is_measured[..., 0], torch.nan, load)
    mixing = random.draw_bernoulli(config.mixing_probability) * random.draw_uniform(0.05, 0.75)
    load = torch.where(is_real, torch.lerp(real.load.float(), load, mixing), load)
    return SeriesPool(load.half(), recorded, calendar, first_day)
