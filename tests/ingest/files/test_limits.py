import gzip
import tracemalloc

import openpyxl
import pandas as pd
import pytest

from pipeline.errors import DataError
from pipeline.ingest import limits
from pipeline.ingest.files import sources
from tests.ingest.factories import (
    assert_reads_as,
    make_load,
    read_input,
    write_input,
)


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576"])
def test_when_a_workbook_has_a_distant_stray_cell_then_the_error_names_it(tmp_path, cell):
    workbook = openpyxl.Workbook()
    workbook.active.append(["time", "load"])
    workbook.active.append(["2024-01-15 00:00", 5])
    workbook.active[cell] = "x"
    workbook.save(tmp_path / "load.xlsx")
    with pytest.raises(DataError, match=f"extends to {cell}"):
        read_input(tmp_path / "load.xlsx")


def test_when_one_row_has_20000_fields_then_the_error_names_the_row(tmp_path):
    lines = make_load(40).to_csv().splitlines()
    lines[500] += ",1" * 20_000
    with pytest.raises(DataError, match="row 501: there are more values"):
        read_input(write_input(tmp_path, "\n".join(lines)))


def test_when_a_text_file_has_50000_columns_then_it_is_refused(tmp_path):
    header = "time," + ",".join(f"m{index}" for index in range(50_000))
    rows = [f"2024-01-15 0{hour}:00" + ",1" * 50_000 for hour in range(3)]
    with pytest.raises(DataError, match=r"50,001 columns.*long form"):
        read_input(write_input(tmp_path, "\n".join([header, *rows])))


def test_when_a_stream_decompresses_past_the_limit_then_it_is_not_held_in_memory(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_BYTES", 20_000_000)
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 100_000)
    monkeypatch.setattr(sources, "_SINGLE_PASS_BYTES", 1_000)
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(b"0" * 1_000_000) * 21)
    (tmp_path / "load.csv.gz").write_bytes(gzip.compress(make_load(2).to_csv().encode()))
    assert_reads_as(read_input(tmp_path / "load.csv.gz"), make_load(2))
    tracemalloc.start()
    with pytest.raises(DataError, match="past the limit"):
        read_input(tmp_path / "huge.csv.gz")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2_000_000


def test_when_a_file_is_past_the_size_limit_then_it_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(DataError, match="past the limit"):
        read_input(tmp_path / "huge.csv")


def test_when_a_small_file_unpacks_past_the_limit_then_it_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    (tmp_path / "load.csv.gz").write_bytes(gzip.compress(b"0" * 20_000))
    with pytest.raises(DataError, match="past the limit"):
        read_input(tmp_path / "load.csv.gz")


def test_when_few_rows_span_a_huge_grid_then_it_is_refused_before_it_is_built():
    load = pd.concat([make_load(1, start, step="1s")[:9] for start in ("1950-01-01", "2150-01-01")])
    with pytest.raises(DataError, match="past the limit of 150,000,000 readings"):
        read_input(load)
