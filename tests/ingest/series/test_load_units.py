import pytest

from pipeline.errors import DataError
from tests.ingest.factories import (
    assert_reads_as,
    list_repairs,
    make_load,
    make_local_rows,
    make_long_rows,
    read_input,
    write_input,
)


@pytest.mark.parametrize(("unit", "factor"), [("MW", 1e-3), ("W", 1e3), ("MWh", 5e-4), ("Wh", 500)])
def test_when_two_files_declare_different_units_then_they_are_one_series(tmp_path, unit, factor):
    load = make_load(4, step="30min")
    write_input(tmp_path, make_local_rows(load[:96].rename("Load (kW)")), "a.csv")
    write_input(tmp_path, make_local_rows(load[96:].rename(f"Load ({unit})") * factor), "b.csv")
    for target in (None, "Load (kW)"):
        panel = read_input(tmp_path / "*.csv", target=target)
        assert_reads_as(panel, load)
        assert (panel.names, panel.unit) == (["Load (kW)"], "kW")
        assert panel.read_summary["converted"] == f"{unit} to kW"


def test_when_a_unit_column_changes_then_the_later_rows_are_converted():
    load = make_load(4)
    rows = make_local_rows(load).assign(unit="kW")
    rows.loc[80:, "load"] /= 1000
    rows.loc[80:, "unit"] = "MW"
    panel = read_input(rows)
    assert_reads_as(panel, load)
    assert (panel.unit, list_repairs(panel)) == ("kW", [])
    assert_reads_as(read_input(rows[80:], unit="kW"), load[80:])


@pytest.mark.parametrize(
    ("header", "step", "settings", "factor"),
    [
        ("kWh", "30min", {"unit": "MW"}, 2e-3),
        ("kW", "30min", {"unit": "kWh"}, 0.5),
        ("MWh", "1h", {"unit": "MW"}, 1),
        ("kWh", "30min", {"unit": "MW", "quantity": "power"}, 1e-3),
    ],
)
def test_when_the_requested_unit_is_of_the_other_quantity_then_the_load_is_converted(
    header, step, settings, factor
):
    load = make_load(4, step=step)
    panel = read_input(load.rename(f"Load ({header})"), **settings)
    assert_reads_as(panel, load * factor)
    assert (panel.unit, bool(panel.energy_series)) == (settings["unit"], "h" in settings["unit"])


def test_when_a_register_is_read_as_power_then_its_increments_are_converted():
    energy = make_load(4, step="30min")
    register = energy.cumsum().shift(fill_value=0).rename("Register (kWh)")
    panel = read_input(register, unit="kW")
    assert panel.load[0, : len(energy) - 1] == pytest.approx(2 * energy.to_numpy()[:-1])
    assert not panel.energy_series


def test_when_a_unit_cannot_be_converted_then_the_error_names_it():
    rows = make_local_rows(make_load(2)).assign(unit=["kWh"] * 24 + ["kVArh"] * 24)
    with pytest.raises(DataError, match="kWh, kVArh, which cannot be converted"):
        read_input(rows)


def test_when_series_in_different_units_are_summed_then_a_common_unit_is_required():
    load = make_load(2)
    rows = make_long_rows(a=load, b=load / 1000)
    rows["unit"] = rows["unique_id"].map({"a": "kW", "b": "MW"})
    with pytest.raises(DataError, match="a is in kW, b is in MW"):
        read_input(rows, total="all")
    assert_reads_as(read_input(rows, total="all", unit="kW"), load, row=1)


def test_when_files_differ_in_more_than_the_unit_then_they_stay_apart(tmp_path):
    for name in ("north", "south"):
        write_input(
            tmp_path, make_local_rows(make_load(2).rename(f"Load ({name}) kW")), f"{name}.csv"
        )
    assert read_input(tmp_path / "*.csv").names == ["Load (north) kW", "Load (south) kW"]


@pytest.mark.parametrize(
    "header", ["Unit,kWh\ntime,value\n", "time,value\n,kWh\n", "Meter,Unit\n17,kWh\ntime,value\n"]
)
def test_when_the_unit_is_outside_the_header_then_it_still_decides_the_resampling(tmp_path, header):
    load = make_load(2, step="15min")
    panel = read_input(write_input(tmp_path, header + load.to_csv(header=False)), step="1h")
    assert_reads_as(panel, load.resample("1h").sum())
    assert panel.unit == "kWh"
