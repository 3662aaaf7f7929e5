import subprocess
import sys

from tests.ingest.factories import list_repairs, make_load, make_long_rows, read_input

MELBOURNE = "Australia/Melbourne"


def test_when_no_path_is_given_then_the_sample_is_read_with_its_own_zone_and_country():
    panel = read_input(timezone=None, country=None)
    assert (panel.series[0].timezone, panel.series[0].country) == (MELBOURNE, "AU-VIC")
    assert (panel.unit, list(panel.known_covariates), list_repairs(panel)) == (
        "MW",
        ["temperature"],
        [],
    )


def test_when_the_reader_is_imported_then_no_heavy_library_is():
    code = "import sys, pipeline.ingest; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy", "sklearn", "torch"} & set(loaded)


def test_when_a_name_differs_only_in_white_space_then_it_is_the_same_series():
    rows = make_long_rows(**{"meter 1": make_load(3), "meter  2": make_load(3)})
    rows.iloc[5, -1] = "meter\u00a01"
    panel = read_input(rows)
    assert (panel.names, len(panel.repairs)) == (["meter  2", "meter 1"], 0)
