"""CSV output that is safe to open in a spreadsheet.

Arrow formats the cells, several times as fast as `DataFrame.to_csv`. Its own CSV writer is not
used, because it quotes every text cell.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_SPECIAL_CHARACTERS = re.compile('[,"\r\n]')
_CHUNK_CELL_COUNT = 1_000_000
_DECIMAL_RANGE = (1e-4, 1e10)  # of the magnitudes that Arrow and Python both write without exponent


def write_csv(
    table: pd.DataFrame, path: Path, zones: Mapping[str, str] | None = None, *, append: bool = False
) -> None:
    """Write a table with `format_times`, and with text escaped so that no formula can run."""
    row_count = _CHUNK_CELL_COUNT // table.shape[1] + 1
    with path.open("ab" if append else "wb") as file:
        if not append:
            file.write((",".join(map(_format_text, table.columns)) + "\n").encode())
        for start in range(0, len(table), row_count):
            chunk = table.iloc[start : start + row_count]
            cells = [_format_column(chunk, column, zones) for _, column in chunk.items()]
            lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
            text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
            file.writelines([text[0].as_buffer(), b"\n"])


def escape_formula(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value


def format_times(
    table: pd.DataFrame, times: pd.Series, zones: Mapping[str, str] | None
) -> pa.StringArray:
    """Return a column of `table` as ISO 8601 text, in `zones[series]` or else its own zone."""
    utc_times = pd.DatetimeIndex(times).tz_convert("UTC").as_unit("s")
    if zones:
        series_codes, names = pd.factorize(table["series"], use_na_sentinel=False)
        zone_codes, zone_names = pd.factorize(np.array([zones.get(name, "UTC") for name in names]))
        zone_codes = zone_codes[series_codes]
    else:
        zone_codes = np.zeros(len(times), int)
        zone_names = np.array([times.dt.tz])
    local_times = np.empty(len(times), "datetime64[s]")
    for code, zone in enumerate(zone_names.tolist()):
        is_in_zone = zone_codes == code
        local_times[is_in_zone] = utc_times[is_in_zone].tz_convert(zone).tz_localize(None)
    offset_codes, offsets = pd.factorize((local_times.view(np.int64) - utc_times.asi8) // 60)
    suffixes = [
        f"{'-' if one < 0 else '+'}{abs(one) // 60:02}:{abs(one) % 60:02}" for one in offsets
    ]
    text = pc.binary_replace_slice(pa.array(local_times).cast("string"), 10, 11, "T")
    text = pc.binary_join_element_wise(text, pa.array(suffixes, "string").take(offset_codes), "")
    return text.fill_null("")


def _format_column(
    table: pd.DataFrame, column: pd.Series, zones: Mapping[str, str] | None
) -> pa.StringArray:
    """Return the cells of a column as CSV fields, which are null where missing."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return format_times(table, column, zones)
    if column.dtype == np.float64:
        return _format_floats(column.to_numpy())
    codes, values = pd.factorize(column)
    fields = pa.array(map(_format_text, values.to_numpy()), "string")
    return fields.take(pa.array(codes, mask=codes < 0))


def _format_floats(values: np.ndarray) -> pa.StringArray:
    """Return what `repr` gives for each value, and null for NaN."""
    text = pa.array(values, from_pandas=True).cast("string")
    magnitudes = np.abs(values)
    has_exponent = (magnitudes >= _DECIMAL_RANGE[1]) | (magnitudes < _DECIMAL_RANGE[0]) & (
        values != 0
    )
    if (is_whole := np.floor(values) == values).any():
        text = pc.if_else(is_whole, pc.binary_join_element_wise(text, ".0", ""), text)
    if has_exponent.any():
        text = pc.replace_with_mask(
            text, has_exponent, list(map(repr, values[has_exponent].tolist()))
        )
    return text


def _format_text(value: object) -> str:
    """Return one field, quoted if it needs to be."""
    text = str(escape_formula(value))
    return '"' + text.replace('"', '""') + '"' if _SPECIAL_CHARACTERS.search(text) else text
