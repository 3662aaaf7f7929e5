import pandas as pd
import pytest

from pipeline.errors import DataError
from tests.ingest.factories import (
    assert_reads_as,
    list_repairs,
    make_load,
    make_local_rows,
    read_input,
    write_input,
)

CHICAGO = "America/Chicago"
STANDARD_TIME = "Etc/GMT+6"


def make_rows(load, clock, header="time"):
    return make_local_rows(load.tz_convert(clock)).rename(columns={"time": header})


@pytest.mark.parametrize(
    ("start", "days"),
    [("2024-03-09", 3), ("2024-03-01", 21), ("2024-10-24", 21), ("2024-01-01", 366)],
    ids=["three days", "spring", "autumn", "year"],
)
@pytest.mark.parametrize("clock", [STANDARD_TIME, "UTC"])
def test_when_an_unmarked_file_ignores_summer_time_then_its_clock_is_asked_for(start, days, clock):
    load = make_load(days, start, CHICAGO, "30min")
    rows = make_rows(load, clock)
    with pytest.raises(DataError, match=r"Set data\.clock to Etc/GMT\+6 for standard time"):
        read_input(rows, timezone=CHICAGO)
    assert_reads_as(read_input(rows, timezone=CHICAGO, clock=clock), load)


def test_when_unmarked_utc_covers_whole_local_days_then_its_clock_is_asked_for():
    rows = make_rows(make_load(7, zone="Asia/Seoul"), "UTC")
    with pytest.raises(DataError, match=r"whole local days if that is UTC.*\n.*data\.clock"):
        read_input(rows, timezone="Asia/Seoul")


def test_when_a_local_file_has_24_rows_every_day_then_the_filler_is_dropped():
    load = make_load(366, "2024-01-01")
    panel = read_input(make_local_rows(load), timezone=CHICAGO)
    assert [kind for kind, _, _ in list_repairs(panel)] == ["skipped hour", "gap"]


@pytest.mark.parametrize("method", ["zero", "copy", "mean"])
def test_when_the_skipped_hour_holds_a_filler_then_the_file_is_local(method):
    load = make_load(3, "2024-03-09", CHICAGO)
    filler = {"zero": 0, "copy": load.iloc[25], "mean": round(load.iloc[25:27].mean(), 2)}[method]
    extra = pd.DataFrame({"time": [pd.Timestamp("2024-03-10 02:00")], "load": [filler]})
    rows = pd.concat([make_local_rows(load), extra]).sort_values("time")
    assert_reads_as(read_input(rows, timezone=CHICAGO), load)


def test_when_a_station_reports_in_the_skipped_hour_then_its_clock_is_asked_for():
    load = make_load(3, "2024-03-09", CHICAGO)
    weather = make_rows((load / 100).rename("temperature"), STANDARD_TIME)
    with pytest.raises(DataError, match=r"Set data\.weather\.clock"):
        read_input(load, weather, timezone=CHICAGO)


@pytest.mark.parametrize(
    ("header", "clock"),
    [
        ("Time (CST)", STANDARD_TIME),
        ("Time (EST)", "Etc/GMT+5"),
        ("Local standard time", STANDARD_TIME),
        ("Time (UTC-06:00)", STANDARD_TIME),
        ("Time (UTC+5:30)", "Asia/Kolkata"),
        ("Time (EST/EDT)", "America/New_York"),
    ],
)
@pytest.mark.parametrize("start", ["2024-03-09", "2024-07-01", "2024-11-02"])
def test_when_the_header_names_a_clock_then_it_is_used_in_every_season(header, clock, start):
    load = make_load(3, start, CHICAGO)
    panel = read_input(make_rows(load, clock, header), timezone=CHICAGO)
    assert_reads_as(panel, load)
    assert "from the header" in panel.read_summary["clock"]


@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_when_the_rows_contradict_the_headers_standard_time_then_the_clock_is_asked_for(start):
    rows = make_rows(make_load(3, start, CHICAGO), CHICAGO, "Time (CST)")
    with pytest.raises(DataError, match=r"data\.clock=America/Chicago"):
        read_input(rows, timezone=CHICAGO)


@pytest.mark.parametrize(
    ("preamble", "clock"),
    [
        ("latitude,longitude,utc_offset_seconds,timezone\n41.9,-87.6,0,GMT\n\n", "UTC"),
        ("latitude,utc_offset_seconds,timezone\n41.9,-21600,America/Chicago\n\n", STANDARD_TIME),
        ("latitude,longitude,utc_offset_seconds\nEdited\n41.9,-87.6,0\n\n", "UTC"),
        ("Time zone,Europe/Paris\n", "Europe/Paris"),
        ("# timezone: UTC\n", "UTC"),
        ("All times are in UTC\n", "UTC"),
        ("Exported 2024-08-01 10:00 UTC\n", CHICAGO),
    ],
)
def test_when_the_preamble_names_a_clock_then_it_is_used(tmp_path, preamble, clock):
    load = make_load(3, "2024-07-01", CHICAGO)
    path = write_input(tmp_path, preamble + make_rows(load, clock).to_csv(index=False))
    assert_reads_as(read_input(path, timezone=CHICAGO), load)


@pytest.mark.parametrize("step", ["1h", "30min"])
@pytest.mark.parametrize("has_offsets", [False, True])
def test_when_plain_timestamps_run_to_midnight_then_the_convention_is_asked_for(step, has_offsets):
    load = make_load(3, zone=CHICAGO, step=step)
    ends = load.shift(1, step)
    rows = ends if has_offsets else make_local_rows(ends)
    with pytest.raises(DataError, match=r"Set data\.stamps to end"):
        read_input(rows, timezone=CHICAGO)
    assert_reads_as(read_input(rows, timezone=CHICAGO, stamps="end"), load)
    assert_reads_as(read_input(rows, timezone=CHICAGO, stamps="start"), ends)


def test_when_whole_utc_days_run_from_one_to_midnight_locally_then_they_are_starts():
    load = make_load(3)
    assert_reads_as(read_input(load.tz_convert("Europe/Berlin"), timezone="Europe/Berlin"), load)


@pytest.mark.parametrize("offset", ["59min59s", "59min"])
@pytest.mark.parametrize("start", ["2024-03-09", "2024-11-02"])
def test_when_timestamps_end_in_59_then_they_are_ends(offset, start):
    load = make_load(3, start, CHICAGO)
    assert_reads_as(read_input(make_local_rows(load.shift(1, offset)), timezone=CHICAGO), load)
