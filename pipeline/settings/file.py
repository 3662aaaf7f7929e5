"""Settings for reading one table."""

from typing import Literal

from pipeline.settings.section import Names, Section


class FileSettings(Section, frozen=True, kw_only=True):
    """How to read one table of timestamped readings. `None` infers the value from the file."""

    path: Names | None = None
    timezone: str | dict[str, str] | None = None
    clock: str | None = None
    # "default_end" is the end, unless a header says the start.
    stamps: Literal["start", "end", "default_end"] | None = None
    time: Names | None = None
    target: Names | None = None
    series: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    dayfirst: bool | None = None
    decimal: Literal[".", ","] | None = None
