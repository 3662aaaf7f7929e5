"""Classifies and matches column names, ignoring case, spacing and units, in several languages."""

import re
import unicodedata
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from pipeline.ingest import units
from pipeline.settings.section import Names

_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_CACHE_SIZE = 1 << 16
_ALTERNATIVE_SEPARATOR = " | "


class ColumnNamePattern:
    """The column names of one role, as a regular expression over lower-case words."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    # Compiling every pattern at import would slow each command, and most are never used.
    @cached_property
    def _full_pattern(self) -> re.Pattern[str]:
        return re.compile(self._pattern.replace(" ", ""))

    @cached_property
    def _word_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<![a-z])(?:{self._pattern})(?![a-z])")

    def matches_header(self, header: str) -> bool:
        """Return whether the whole header matches, apart from a unit."""
        return bool(self._full_pattern.fullmatch(strip_unit(header)))

    def occurs_in(self, header: str) -> bool:
        """Return whether some words of the header match."""
        return bool(self._word_pattern.search(_split_words(header)))


LOAD = ColumnNamePattern(
    "(?:(?:actual|total|system|net|electric|electricity|power|energy) )*"
    "(?:load|demand|consumption|usage|power|energy)|y|[kmg]wh?|consommation|netzlast|verbrauch"
    "|last|demanda|consumo|carga|(?:현재|전력)?(?:수요|사용량|부하)량?|実績|(?:エリア)?需要"
)
TEMPERATURE = ColumnNamePattern(
    "(?:(?:air|outdoor|outside|ambient|dry bulb) )?"
    "(?:temp|temperature|température|temperatur|temperatura)(?: 2m)?(?: (?:deg)?[cf])?"
    "|lufttemperatur|dry bulb|t2m|기온|온도|気温|温度"
)
OTHER_TEMPERATURE = ColumnNamePattern(
    "dew|dewpoint|wet|ground|soil|surface|water|sea|apparent|feels|quality|qc|flag|code"
    "|이슬점|지면|지중|체감|플래그|露点|地面|品質|均質"
)
FORECAST = ColumnNamePattern(
    "forecasts?|predicted|prediction|prévision|prognose|previsión|예측|予測|予想"
)
NOT_LOAD = ColumnNamePattern(
    "humidity|wind|rain|precipitation|pressure|cloud|irradiance|dew|price|holiday|weekday|weekend"
    "|quality|flag|습도|풍속|강수량|湿度|風速|降水量"
)
COUNTER = ColumnNamePattern(r"id|index|row|no|(?:unnamed|column) \d+|week|day of week|dow")
TIME = ColumnNamePattern(
    "time|date|datetime|timestamp|stamp|ds|epoch|unix|utc|datum|zeit|fecha|horodate"
    "|일시|일자|날짜|시간|시각|日時|日付|年月日"
)
YEAR = ColumnNamePattern("year|yr|jahr|année|año|년|연도|年")
MONTH = ColumnNamePattern("month|monat|mois|mes|월|月")
DAY = ColumnNamePattern("day|tag|jour|día|일|日")
HOUR = ColumnNamePattern(
    "(?:hour|hr)(?: (?:ending|end|beginning|of day))?|he|h|time|stunde|heures?|hora|ora"
    "|기준시|시간|시각|시|時刻|時"
)
MINUTE = ColumnNamePattern("minute|min|분|分")
PERIOD = ColumnNamePattern(
    "(?:(?:settlement|trading) )?(?:period|interval)(?: id)?|sp|periodo|コマ"
)
START = ColumnNamePattern("start|starting|beginning|begin|from|von|début|시작|開始")
END = ColumnNamePattern("end|ending|hourending|he|to|until|bis|ende|fin|종료|終了")
ZONE = ColumnNamePattern("time zone|tz")
ISSUED = ColumnNamePattern(
    "(?:forecast )?(?:issued?|run|init|reference|creation|created|available)"
    "(?: (?:at|time|date|datetime))?(?: utc)?|발표(?:시각|일시|시간)"
)
SERIES = ColumnNamePattern(
    "(?:unique|item|entity|statistic) id|(?:series|meter|site)(?: (?:id|name))?"
)
UNIT = ColumnNamePattern(
    "(?:(?:value|load) )?units?|unit of measure(?:ment)?|uom|einheit|unit[eé]|unidad|단위|単位"
)
IMPORT = ColumnNamePattern("import|imported|delivered|bezug|netzbezug|afname|soutirage|1 8 [0-9]")
EXPORT = ColumnNamePattern(
    "export|exported|received|returned|feed in|einspeisung|netzeinspeisung|teruglevering"
    "|injectie|injection|2 8 [0-9]"
)
TARIFF = ColumnNamePattern(
    "(?:t|tariff?|tarief|rate) ?[1-9]|[12] 8 [1-9]|(?:on|off)? ?peak|shoulder|day|night|ht|nt|hp|hc"
)
REGISTER = ColumnNamePattern(
    "register|cumulative|counter|meter reading|zählerstand|meterstand|누적|積算"
)
GROUP = ColumnNamePattern(
    "id|(?:zone|region|area|station|customer|client|building|feeder|node|country)"
    "(?: (?:id|name|code))?|name|지점명?|지역"
)


def to_list(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def normalize_header(header: str) -> str:
    """Return the name without its case, spaces and punctuation."""
    return _split_words(header).replace(" ", "")


@lru_cache(maxsize=_CACHE_SIZE)
def strip_unit(header: str) -> str:
    """Return the normalized name without its unit or any other text in brackets."""
    name = _BRACKETS.sub(" ", unicodedata.normalize("NFKC", header))
    return remove_power_unit(name) or normalize_header(header)


def remove_power_unit(header: str) -> str:
    """Return the normalized name without its unit of power or energy."""
    return normalize_header(units.UNIT_PATTERN.sub(" ", unicodedata.normalize("NFKC", header)))


def get_header_signature(header: str) -> tuple[bool, str]:
    """Return what columns of one kind share: whether they name a load, and their bracketed text."""
    names_load = LOAD.occurs_in(_BRACKETS.sub(" ", header))
    return names_load, normalize_header("".join(_BRACKETS.findall(header)))


def match_columns(name: str, headers: list[str]) -> list[str]:
    """Return the headers that match `name` exactly, or else loosely.

    `*` stands for any text. Of alternatives such as `a | b`, the first with a match is used.
    """
    if name in headers:
        return [name]
    for alternative in dict.fromkeys([name, *name.split(_ALTERNATIVE_SEPARATOR)]):
        if matches := _match_loosely(alternative, headers):
            return matches
    return []


def _match_loosely(name: str, headers: list[str]) -> list[str]:
    pattern = "*".join(normalize_header(part) for part in name.split("*"))
    matches = [header for header in headers if fnmatchcase(normalize_header(header), pattern)]
    matches = matches or [header for header in headers if strip_unit(header) == pattern]
    if matches or "*" in name or not units.parse_unit(name):
        return matches
    # `Load (kW)` also names `Load (MW)`.
    key = remove_power_unit(name)
    return [header for header in headers if remove_power_unit(header) == key]


@lru_cache(maxsize=_CACHE_SIZE)
def _split_words(header: str) -> str:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))
