"""Days off: weekends, public holidays and the user's own special days."""

import datetime as dt
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import mode

import holidays
import numpy as np
from numpy.typing import NDArray

from pipeline.errors import SettingError, format_list, format_suggestions

SpecialDays = tuple[tuple[dt.date, str], ...]
EPOCH = dt.date(1970, 1, 1)
# After a US state's code, this makes every holiday of its government a day off.
GOVERNMENT_SUFFIX = "+government"
# Not public holidays, but days on which many do not work, such as Korea's Workers' Day.
_OBSERVANCE_CATEGORIES = {"bank", "de_facto", "half_day", "optional", "unofficial"}
# Shares of a country's regions, above which their holiday counts as public, and as an observance.
_PUBLIC_REGION_SHARE = 1 / 2
_OBSERVANCE_REGION_SHARE = 1 / 3
_MAJOR_US_HOLIDAYS = ("Thanksgiving", "Christmas")  # most people also rest on the days beside these
_SATURDAY = 5
# A future year with fewer holidays than this share of the current year's is past a lunar table.
_MIN_HOLIDAY_SHARE = 2 / 3
# A cache by country and year, as one forecast asks for several overlapping ranges of years.
_regional_holidays: dict[tuple[str, int], dict[dt.date, list[str]]] = {}


@dataclass(frozen=True)
class Calendar:
    """Consecutive local days."""

    name: NDArray[np.object_]  # the holiday, observance or special day, or ""
    is_holiday: NDArray[np.bool_]
    is_day_off: NDArray[np.bool_]  # a weekend or a public holiday
    country: str | None
    first_day: int  # counted from EPOCH


def get_public_holidays(
    country: str, years: Sequence[int] | None = None, categories: Sequence[str] | None = None
) -> holidays.HolidayBase:
    """Return the calendar of a code such as `KR` or `AU-VIC`, with English names in any locale."""
    code, _, region = country.removesuffix(GOVERNMENT_SUFFIX).partition("-")
    try:
        # `describe_uncovered_years` reports what the library would warn of.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return holidays.country_holidays(
                code.upper(), region or None, years, language="en_US", categories=categories
            )
    except NotImplementedError:
        regions = holidays.list_supported_countries()
        valid = [f"{code.upper()}-{name}" for name in regions.get(code.upper(), [])] or [*regions]
        raise SettingError(
            f"data.country={country} has no holiday calendar. {format_suggestions(country, valid)} "
            "Use an ISO 3166 code, or data.country=none for no holidays."
        ) from None


@lru_cache(maxsize=256)
def build_calendar(
    country: str | None, special_days: SpecialDays, first_day: int, day_count: int
) -> Calendar:
    """Return `day_count` days from day number `first_day`, counted from EPOCH."""
    dates = [EPOCH + dt.timedelta(first_day + offset) for offset in range(day_count)]
    public: dict[dt.date, str] = {}
    observances: dict[dt.date, str] = {}
    is_weekend = [date.weekday() >= _SATURDAY for date in dates]
    if country:
        years = range(dates[0].year, dates[-1].year + 1)
        calendar = get_public_holidays(country, years)
        public, observances = _classify_holidays(country, calendar, years)
        is_weekend = [
            calendar.is_weekend(date) and date not in calendar.weekend_workdays for date in dates
        ]
    is_holiday = np.array([date in public for date in dates])
    name_by_date = observances | dict(special_days) | public
    names = np.array([name_by_date.get(date, "").split("; ")[0] for date in dates], object)
    return Calendar(names, is_holiday, is_holiday | is_weekend, country, first_day)


def _classify_holidays(
    country: str, calendar: holidays.HolidayBase, years: range
) -> tuple[dict[dt.date, str], dict[dt.date, str]]:
    """Return the names of the days off, and of the observances that most people work on."""
    public = dict(calendar)
    observances: dict[dt.date, str] = {}
    if categories := sorted(_OBSERVANCE_CATEGORIES & set(calendar.supported_categories)):
        observances = dict(get_public_holidays(country, years, categories))
    if not calendar.subdiv:
        # National calendars lack such days as Easter Monday in Britain and Switzerland.
        regions = tuple(calendar.subdivisions)
        for date, names in _collect_regional_holidays(calendar.country, regions, years).items():
            share = len(names) / len(regions)
            if share > _PUBLIC_REGION_SHARE:
                public.setdefault(date, mode(names))
            elif share > _OBSERVANCE_REGION_SHARE:
                observances.setdefault(date, mode(names))
    elif calendar.country == "US" and not country.endswith(GOVERNMENT_SUFFIX):
        # A state's own holidays close its government's offices, and little else.
        federal = get_public_holidays("US", years)
        for date in public.keys() - federal.keys():
            if not any(word in public[date] for word in _MAJOR_US_HOLIDAYS):
                observances[date] = public.pop(date)
    return public, observances


def _collect_regional_holidays(
    country: str, regions: tuple[str, ...], years: range
) -> dict[dt.date, list[str]]:
    """Return for each date its name in each of the regions where it is a holiday."""
    if new_years := [year for year in years if (country, year) not in _regional_holidays]:
        by_year: dict[int, dict[dt.date, list[str]]] = {year: {} for year in new_years}
        for region in regions:
            for date, name in get_public_holidays(f"{country}-{region}", new_years).items():
                if date.year in by_year:
                    by_year[date.year].setdefault(date, []).append(name)
        _regional_holidays.update({(country, year): names for year, names in by_year.items()})
    return dict(item for year in years for item in _regional_holidays[country, year].items())


def describe_uncovered_years(countries: Iterable[str | None], years: range) -> list[str]:
    """Return a note for each country whose holidays the library lacks in some of `years`."""
    notes = []
    for country in sorted(set(filter(None, countries))):
        if uncovered := [year for year in years if not _is_year_covered(country, year)]:
            notes.append(
                f"The holiday calendar of {country} is missing or incomplete for "
                f"{format_list(map(str, uncovered), 4)}, so some holidays are treated as working "
                "days. List them in data.special_days, or upgrade the package holidays."
            )
    return notes


@lru_cache(maxsize=1024)
def _is_year_covered(country: str, year: int) -> bool:
    """Return whether the library has all of a country's holidays in `year`."""
    calendar = get_public_holidays(country)
    with warnings.catch_warnings(record=True, action="always") as caught:
        calendar.get(dt.date(year, 1, 1))  # computes that year
    has_warned = any(issubclass(warning.category, UserWarning) for warning in caught)
    if has_warned or not calendar.start_year <= year <= calendar.end_year:
        return False
    current_year = dt.date.today().year
    if year <= current_year:
        return True
    current = get_public_holidays(country, range(current_year, current_year + 1))
    return len(set(calendar.values())) >= _MIN_HOLIDAY_SHARE * len(set(current.values()))
