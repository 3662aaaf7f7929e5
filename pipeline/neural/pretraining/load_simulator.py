"""Simulated hourly load of grids and buildings, given their weather and calendar.

The numbers in this module are the ranges of the prior from which each series draws its parameters.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from pipeline.neural.pretrained.layout import (
    BRIDGE_DAY,
    DAY_OFF,
    DAY_OFF_RUN,
    HOLIDAY_RADIUS_DAYS,
    HOURS_PER_DAY,
    KEYS_PER_HOLIDAY,
    OBSERVANCE,
    PUBLIC_HOLIDAY,
    YEAR_END,
)
from pipeline.neural.pretraining.random_fields import RandomFields, apply_low_pass, compute_bump
from pipeline.neural.pretraining.weather_simulator import Weather

_HOLIDAY_TABLE_SIZE = 251


class SimulatedCalendar(NamedTuple):
    """Each field is `[series, day, 1]`, except that `features` has the calendar table's columns."""

    features: Tensor
    holiday_keys: Tensor
    day_of_year: Tensor
    summer_time: Tensor  # hours by which the clock is ahead of standard time

    def get_column(self, index: int) -> Tensor:
        return self.features[..., index : index + 1]


class Occupancy(NamedTuple):
    """Activity by hour, between 0 and about 1."""

    work: Tensor
    home: Tensor
    awake: Tensor


def simulate_load(
    random: RandomFields, weather: Weather, calendar: SimulatedCalendar, is_building: Tensor
) -> Tensor:
    """Return `[series, day, hour]` load whose mean magnitude is 1."""
    uniform = random.draw_uniform
    log_uniform = random.draw_log_uniform
    shutdown = _simulate_shutdown(random, calendar, is_building)
    occupancy = _simulate_occupancy(random, weather, calendar, shutdown, is_building)
    work_share = log_uniform(0.06, 0.4) * (1 + is_building * log_uniform(0.5, 12))
    work_share = work_share * random.draw_bernoulli(0.92)
    home_share = uniform(0.12, 0.7) * (1 - is_building * uniform(0, 1.6).clamp(max=1))
    shift_work = apply_low_pass((1 - shutdown).expand(-1, -1, HOURS_PER_DAY), uniform(2, 9))
    load = 1 + work_share * occupancy.work + home_share * occupancy.home
    load = load + random.draw_bernoulli(0.7) * uniform(0, 0.3) * shift_work

    drifting_profile = random.draw_daily_profile(0.5, 3) * random.draw_daily_noise(20, 200)
    profile = random.draw_daily_profile(0.3, 2) + 0.5 * drifting_profile
    profile = profile + 0.6 * shutdown * random.draw_daily_profile(0.5, 3)
    load = load * torch.exp(log_uniform(0.003, 0.03) * (1 + 2 * is_building) * profile)
    thermal = _simulate_thermal_load(random, weather, occupancy, is_building)
    is_additive = uniform(0, 1)
    load = load + thermal * torch.lerp(load, load.mean((1, 2), keepdim=True), is_additive)
    load = load * _simulate_log_error(random, occupancy, is_building).clamp(-2, 2).exp()
    load = load / load.mean((1, 2), keepdim=True)
    load = load + _simulate_equipment(random, occupancy, is_building)

    solar_noise = log_uniform(0.03, 0.25) * random.draw_hourly_noise(1, 8)
    solar_capacity = random.draw_bernoulli(0.3) * log_uniform(0.03, 0.8)
    load = load - solar_capacity * weather.irradiance / 1000 * (1 + solar_noise)
    resolution = log_uniform(0.005, 0.1)
    is_quantized = random.draw_bernoulli(0.03 + 0.12 * is_building)
    load = torch.lerp(load, (load / resolution).round() * resolution, is_quantized)
    return load / load.abs().mean((1, 2), keepdim=True)


def _simulate_shutdown(
    random: RandomFields, calendar: SimulatedCalendar, is_building: Tensor
) -> Tensor:
    """Return how much work stops on each day: 0 on a working day, and 1 on a Sunday."""
    uniform = random.draw_uniform
    column = calendar.get_column
    is_public = column(PUBLIC_HOLIDAY)
    is_weekend = column(DAY_OFF) * torch.maximum(1 - is_public, column(5) + column(6))
    is_saturday = column(5)
    weekend = is_weekend * (1 - is_saturday * (uniform(0.1, 0.65) - 0.4 * is_building).clamp(min=0))

    def draw_by_key(keys: Tensor) -> Tensor:
        return random.draw_normal(_HOLIDAY_TABLE_SIZE).gather(1, keys % _HOLIDAY_TABLE_SIZE)

    # A holiday keeps its depth from year to year, and so do the days around it.
    keys = calendar.holiday_keys
    depth = uniform(0.4, 1.1) + uniform(0.1, 0.4) * draw_by_key(keys // KEYS_PER_HOLIDAY)
    # Continuous industry stops only for festivals of several days, such as Eid or Lunar New Year.
    adjacent_holidays = is_public.roll(1, 1) + is_public.roll(-1, 1)
    festival_depth = uniform(0, 0.8) * adjacent_holidays.sqrt() * is_public
    depth = depth + (festival_depth + uniform(0, 0.4) * column(DAY_OFF_RUN)) * (1 - is_building)
    depth = depth + uniform(0.02, 0.15) * (draw_by_key(keys) + random.draw_normal(random.day_count))
    depth = depth.clamp(min=0).minimum(2.2 - 1.15 * is_building)
    distance = (keys % KEYS_PER_HOLIDAY - HOLIDAY_RADIUS_DAYS).abs()
    nearby = (keys > 0) * uniform(0, 0.45) * torch.exp(-distance / uniform(0.4, 1.5))
    holiday = depth * torch.maximum(is_public + column(OBSERVANCE) * uniform(0, 0.7), nearby)
    causes = [holiday, column(BRIDGE_DAY) * uniform(0.05, 0.6)]
    causes.append(column(YEAR_END) * random.draw_bernoulli(0.7) * uniform(0.2, 0.9))

    # Vacations recur each year, from the start of a week. Closures are unannounced.
    weekday = calendar.features[..., :7].argmax(-1, keepdim=True)
    for _ in range(3):
        days_since_start = (calendar.day_of_year - weekday - uniform(0, 365)) % 365
        is_vacation = days_since_start < 7 * random.draw_log_uniform(1, 7).floor()
        vacation_depth = uniform(0.05, 0.45) + is_building * uniform(0, 0.55)
        causes.append(is_vacation * random.draw_bernoulli(0.3) * vacation_depth)
    closure_depth = random.draw_bernoulli(0.15 + 0.3 * is_building) * uniform(0.05, 0.25)
    is_closed = random.draw_daily_noise(3, 25) > uniform(1.2, 2.5)
    causes.append(is_closed * closure_depth * (1 + 3 * is_building))
    causes.append(random.draw_bernoulli(0.003, random.day_count) * uniform(0, 1, random.day_count))
    special = torch.stack(causes).amax(0)
    return torch.maximum(weekend, special) + uniform(0, 0.35) * weekend * special


def _simulate_occupancy(
    random: RandomFields,
    weather: Weather,
    calendar: SimulatedCalendar,
    shutdown: Tensor,
    is_building: Tensor,
) -> Occupancy:
    uniform = random.draw_uniform
    log_uniform = random.draw_log_uniform
    # Some files keep standard time or UTC all year, while people follow summer time.
    hours = random.hours + random.draw_bernoulli(0.15) * calendar.summer_time.roll(1, 0)

    def draw_by_weekday() -> Tensor:
        return calendar.features[..., :7] @ random.draw_normal(7)

    def draw_schedule_shift() -> Tensor:
        regimes = random.draw_bernoulli(0.5) * random.draw_regimes(log_uniform(0.003, 0.04))
        jitter = log_uniform(0.02, 0.7) * random.draw_normal(random.day_count)
        shift = uniform(0, 1.2) * regimes + log_uniform(0.05, 1.5) * draw_by_weekday() + jitter
        return (0.08 + 0.92 * is_building) * shift

    def compute_plateau(start: Tensor, stop: Tensor, rise: Tensor, fall: Tensor) -> Tensor:
        return torch.sigmoid((hours - start) / rise) * torch.sigmoid((stop - hours) / fall)

    ramp = log_uniform(0.4, 1.2) * (1 - 0.65 * is_building)
    opening = uniform(5.5, 9) + 0.5 * draw_schedule_shift()
    closing = uniform(15.5, 21.5) - calendar.get_column(4) * uniform(0, 1.2) + draw_schedule_shift()
    intensity = draw_by_weekday() + random.draw_daily_noise(0.4, 5) * uniform(0.3, 1.5)
    intensity = 1 - shutdown + log_uniform(0.005, 0.05) * (1 + 3 * is_building) * intensity
    lunch = random.draw_bernoulli(0.4) * uniform(0, 0.3) * compute_bump(hours, 12.5, 0.6)
    work = compute_plateau(opening, closing, ramp, ramp * uniform(1, 3)) * (1 - lunch) * intensity

    rest = shutdown.clamp(max=1)
    wake_time = uniform(5.3, 7.5) + rest * uniform(0.6, 2.2)
    bedtime = uniform(21.5, 24.5) + rest.roll(-1, 1) * uniform(0, 0.8)
    awake = compute_plateau(wake_time, bedtime, uniform(0.4, 1.1), uniform(0.6, 1.4))
    awake = apply_low_pass(awake, uniform(0.3, 1.5))
    is_dark = torch.sigmoid((uniform(40, 140) - weather.irradiance) / 35)
    morning = compute_bump(hours, wake_time + uniform(0.7, 2), uniform(0.8, 2))
    evening = compute_bump(hours, uniform(17.5, 21.5), uniform(1.2, 2.6))
    night_tariff = compute_bump(hours, uniform(22, 27), uniform(0.5, 2))
    home = awake * (uniform(0.3, 1) + uniform(0, 0.5) * is_dark)
    home = home + uniform(0, 0.45) * morning * (1 - uniform(0, 0.6) * rest)
    home = home + uniform(0, 0.6) * evening + uniform(0, 0.15) * rest * compute_bump(hours, 12, 2.5)
    home = home + random.draw_bernoulli(0.4) * uniform(0, 0.35) * night_tariff
    return Occupancy(work, home, awake)


def _simulate_thermal_load(
    random: RandomFields, weather: Weather, occupancy: Occupancy, is_building: Tensor
) -> Tensor:
    """Return cooling plus heating, relative to the base load."""
    uniform = random.draw_uniform
    log_uniform = random.draw_log_uniform
    sunshine = apply_low_pass(weather.irradiance / 1000, uniform(1, 4))

    def compute_response(
        temperature: Tensor, sign: int, threshold: Tensor, exponent: Tensor
    ) -> Tensor:
        slow = torch.lerp(
            apply_low_pass(temperature, log_uniform(40, 150)),
            apply_low_pass(temperature, log_uniform(8, 30)),
            uniform(0.3, 0.95),
        )
        effective = slow.lerp(apply_low_pass(temperature, log_uniform(0.4, 6)), uniform(0.25, 0.85))
        effective = effective + log_uniform(0.08, 1.0) * random.draw_hourly_noise(8, 50)
        # People switch equipment on and off with the season.
        threshold = threshold + uniform(0, 1.5) * random.draw_daily_noise(15, 80)
        width = uniform(1, 4)
        degrees = width * softplus(sign * (effective - threshold) / width)
        work_weight = uniform(0, 0.6) + 0.4 * is_building
        presence = 1.5 * torch.lerp(occupancy.home, occupancy.work, work_weight)
        usage = 1 + uniform(0.1, 0.8) * (presence - 1)
        return (degrees / 10 + 1e-6) ** exponent * usage.clamp(min=0)

    mugginess = (weather.humidity - 65) / 30 * softplus((weather.temperature - 18) / 6)
    apparent = weather.temperature + uniform(0, 2) * mugginess + uniform(0, 4) * sunshine
    cooling = compute_response(apparent, 1, uniform(15, 25), uniform(0.9, 1.5))
    apparent = weather.temperature - uniform(0, 0.5) * (weather.wind - 3) + uniform(0, 7) * sunshine
    heating = compute_response(apparent, -1, uniform(9, 18), uniform(0.85, 1.25))
    cooling_share = random.draw_bernoulli(0.88 - 0.25 * is_building) * log_uniform(0.08, 0.9)
    heating_share = random.draw_bernoulli(0.88 - 0.4 * is_building) * log_uniform(0.03, 0.5)
    return cooling_share * cooling + heating_share * heating


def _simulate_log_error(random: RandomFields, occupancy: Occupancy, is_building: Tensor) -> Tensor:
    """Return the part of the log load that weather and calendar do not explain."""
    uniform = random.draw_uniform
    log_uniform = random.draw_log_uniform
    fast = log_uniform(0.1, 1) * (1 + is_building) * random.draw_hourly_noise(0.3, 1.5)
    medium = apply_low_pass(random.draw_hourly_noise(3, 20), uniform(0.3, 2))
    volatility = (uniform(0, 0.5) * random.draw_daily_noise(1, 10)).exp()
    error = volatility * (fast + medium) * (0.6 + 0.6 * occupancy.awake)
    error = error + log_uniform(0.3, 2) * random.draw_hourly_noise(40, 300)
    for _ in range(3):
        hours = compute_bump(random.hours, uniform(0, 24), uniform(1, 5))
        error = error + log_uniform(0.2, 1.5) * random.draw_daily_noise(1, 30) * hours
    steps = random.draw_regimes(log_uniform(0.002, 0.05))
    error = error + random.draw_bernoulli(0.35) * uniform(1, 5) * steps
    is_small = random.draw_bernoulli(0.25)  # an island or a feeder
    noise_scale = log_uniform(0.002, 0.01) * (1 + is_small * uniform(0.5, 2))
    noise_scale = noise_scale * (1 + is_building * log_uniform(1, 8))
    trend = log_uniform(0.005, 0.06) * random.draw_hourly_noise(1500, 8000)
    return noise_scale * error + trend


def _simulate_equipment(random: RandomFields, occupancy: Occupancy, is_building: Tensor) -> Tensor:
    """Return the load of machines that switch on and off, as in a building or a factory."""
    uniform = random.draw_uniform
    log_uniform = random.draw_log_uniform
    is_running = random.draw_hourly_noise(1, 100) > uniform(-1, 2.2)
    irregular = is_running * (1 - uniform(0, 1) * (1 - occupancy.work.clamp(0, 1)))
    is_scheduled = compute_bump(random.hours, uniform(0, 24), uniform(0.5, 4)) > 0.6
    scheduled = is_scheduled * (random.draw_daily_noise(0.5, 30) > uniform(-1, 1.2))
    spikes = (uniform(0.5, 1.3) * random.draw_hourly_noise(0.3, 2)).exp() * occupancy.awake / 4
    load = torch.zeros_like(irregular)
    for source in (irregular, scheduled, spikes):
        size = log_uniform(0.02, 0.5) * (0.12 + 0.88 * is_building)
        load = load + random.draw_bernoulli(0.1 + 0.3 * is_building) * size * source
    return load
