"""Input size limits. Each is checked before the memory that it guards is allocated."""

from pipeline.errors import DataError

MAX_BYTES = 2 * 1024**3  # all files of one `path` together, decompressed
MAX_CELLS = 600_000_000  # rows x columns of one Parquet table or frame
MAX_COLUMNS = 20_000  # of one table
MAX_POINTS = 150_000_000  # series x steps of the grid; 100,000 meters with 8 hourly weeks fit

_DEFAULT_REMEDY = "Give fewer series, a shorter history or a coarser step."


def check_limit(
    limit: int, size: int, subject: str, unit: str, remedy: str = _DEFAULT_REMEDY
) -> None:
    """Raise DataError, naming `subject`, if `size` exceeds `limit`."""
    if size > limit:
        raise DataError(f"{subject} is past the limit of {limit:,} {unit}. {remedy}")


def check_column_count(column_count: int, file_name: str) -> None:
    """Raise DataError if a table has more than MAX_COLUMNS columns."""
    remedy = "Give the series in long form (series,time,load)."
    subject = f"{file_name}, with {column_count:,} columns,"
    check_limit(MAX_COLUMNS, column_count, subject, "columns", remedy)
