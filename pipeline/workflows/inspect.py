"""The `inspect` command: reads the data and writes it as it was understood."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.ingest import read_panel
from pipeline.settings.data import DataSettings
from pipeline.storage import atomic_files
from pipeline.storage.csv_writer import write_csv
from pipeline.timeseries.panel import Panel

_RESERVED_COLUMNS = {"series", "time", "load", "reference", "rejected"}
_CHUNK_ROWS = 50_000  # formatting a row takes about 1 kB


def inspect_data(
    settings: DataSettings, out: Path | None = None, frame: pd.DataFrame | None = None
) -> Panel:
    """Read the data. With `out`, write clean.csv, repairs.csv and plots/data.png there."""
    panel = read_panel(settings, frame, need_country=False)
    if out is None:
        return panel
    from pipeline.report.figures import inspection, style

    zones = panel.timezone_by_name
    zones[""] = panel.series[0].timezone  # a repair of a shared covariate has no series
    with atomic_files.stage_outputs(out) as stage:
        for index, chunk in enumerate(_iterate_clean_rows(panel)):
            write_csv(chunk, stage / "clean.csv", zones, append=index > 0)
        write_csv(panel.repairs, stage / "repairs.csv", zones)
        (stage / "plots").mkdir()
        image = style.render_png(inspection.plot_inspection(panel))
        (stage / "plots" / "data.png").write_bytes(image)
    return panel


def _iterate_clean_rows(panel: Panel) -> Iterator[pd.DataFrame]:
    """Yield chunks of a row for each series and step. A fault moves from `load` to `rejected`."""
    extra_columns = {
        f"{name} (covariate)" if name in _RESERVED_COLUMNS else name: values
        for name, values in (*panel.known_covariates.items(), *panel.past_covariates.items())
    }
    if panel.reference is not None:
        extra_columns["reference"] = panel.reference
    names = np.array(panel.names, object)
    is_fault = panel.is_fault
    for start in range(0, panel.load.size, _CHUNK_ROWS):
        positions = np.arange(start, min(start + _CHUNK_ROWS, panel.load.size))
        index = np.divmod(positions, len(panel))  # of the series and of the step
        load = panel.load[index]
        yield pd.DataFrame(
            {
                "series": names[index[0]],
                "time": panel.get_times(index[1]),
                "load": np.where(is_fault[index], np.nan, load),
                **{
                    name: np.broadcast_to(values, panel.load.shape)[index]
                    for name, values in extra_columns.items()
                },
                "rejected": np.where(is_fault[index], load, np.nan),
            }
        )
