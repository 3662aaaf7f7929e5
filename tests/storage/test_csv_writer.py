import datetime as dt

import numpy as np
import pandas as pd

from pipeline.storage import csv_writer
from pipeline.storage.csv_writer import write_csv


def test_cells_are_written_as_pandas_writes_them(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_writer, "_CHUNK_CELL_COUNT", 1000)
    rng = np.random.default_rng(0)
    row_count = 600
    special = [0.0, -0.0, 1.0, 1e-4, 9.9e-5, 1e10, 1e16, np.nan, np.inf, -np.inf]
    table = pd.DataFrame(
        {
            "wide range": rng.normal(size=row_count) * 10.0 ** rng.integers(-9, 20, row_count),
            "special": np.resize(special, row_count),
            "single": np.resize(np.float32([0.1, np.nan, 3]), row_count),
            "count": np.resize([-1, 2], row_count),
            "flag": np.resize([True, False], row_count),
            "date": dt.date(2024, 1, 31),
            'a "b", c': ["x,y", 'say "hi"', "two\nlines", "", None, "전력"] * (row_count // 6),
        }
    )
    write_csv(table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text("utf-8") == table.to_csv(index=False)


def test_times_are_local_to_each_series_and_formulas_are_escaped(tmp_path):
    times = pd.to_datetime(["2024-11-03T05:30Z", "2024-11-03T06:30Z", "2024-11-03T06:30Z", None])
    table = pd.DataFrame({"series": ["a", "a", "=1+1", "a"], "time": times})
    zones = {"a": "America/New_York", "=1+1": "Asia/Kolkata"}
    write_csv(table[:0], tmp_path / "table.csv", zones)
    write_csv(table, tmp_path / "table.csv", zones, append=True)
    assert (tmp_path / "table.csv").read_text().splitlines() == [
        "series,time",
        "a,2024-11-03T01:30:00-04:00",
        "a,2024-11-03T01:30:00-05:00",
        "'=1+1,2024-11-03T12:00:00+05:30",
        "a,",
    ]
