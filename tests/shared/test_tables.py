"""Real files as downloaded, against pandas with explicit options for each."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PANDAS_OPTIONS = {
    "formats/fred_new_DGS10.csv": {},
    "formats/fred_new_UNRATE.csv": {},
    "formats/fred_old_DBAA.csv": {"na_values": "."},
    "formats/stooq_english_oilk_us_d.csv": {},
    "formats/treasury_par_yield_2024-09.csv": {},
    "formats/yfinance_3row_GSPC.csv": {"skiprows": [1, 2]},
    "history/2026-02-MD.csv": {"skiprows": [1]},
    "history/2026-02-QD.csv": {"skiprows": [1, 2]},
    "history/TEDRATE_1986_2020.csv": {"na_values": "."},
    "history/wti-daily.csv": {},
}


def assert_summary_matches(summary, table):
    assert summary["rows"] == len(table)
    assert [summary["first"], summary["last"]] == [
        f"{date:%Y-%m-%d}" for date in (table.index.min(), table.index.max())
    ]
    actual = [
        column[key] for column in summary["columns"] for key in ("count", "min", "max")
    ]
    expected = table.agg(["count", "min", "max"]).T.to_numpy().ravel()
    assert actual == pytest.approx(list(expected))


@pytest.mark.parametrize("name", PANDAS_OPTIONS)
def test_time_series_matches_pandas(run_adam, shared_directory, name):
    path = shared_directory / "data" / name
    table = pd.read_csv(path, index_col=0, parse_dates=True, **PANDAS_OPTIONS[name])
    assert_summary_matches(run_adam("data", "show", path), table[table.index.notna()])


def test_reads_largest_sheet_of_workbook(run_adam, shared_directory):
    path = shared_directory / "data/formats/eia_wti-month.xls"
    table = pd.read_excel(path, sheet_name="Data 1", skiprows=2, index_col=0)
    assert_summary_matches(run_adam("data", "show", path), table)


def test_reads_decimal_commas_and_first_of_two_tables(run_adam, shared_directory):
    directory = shared_directory / "data/formats"
    rates = next(directory.glob("bundesbank*"))
    rows = [line.split(";") for line in rates.read_text().splitlines()]
    values = {
        pd.Timestamp(row[0]): pd.to_numeric(row[1].replace(",", "."), errors="coerce")
        for row in rows
        if row[0][:4].isdigit()
    }
    assert_summary_matches(
        run_adam("data", "show", rates), pd.Series(values).to_frame()
    )

    factors = directory / "F-F_Research_Data_Factors.csv"
    rows = [line.split(",") for line in factors.read_text().splitlines()]
    months = {
        pd.Period(row[0], "M").end_time: map(float, row[1:])
        for row in rows
        if len(row[0]) == 6 and row[0].isdigit()
    }
    table = pd.DataFrame({month: list(row) for month, row in months.items()}).T
    assert_summary_matches(run_adam("data", "show", factors), table)


def test_reads_every_data_file(run_adam, shared_directory):
    directories = ["formats", "history", "fed", "portfolios"]
    paths = [
        path
        for name in directories
        for path in (shared_directory / "data" / name).rglob("*.*")
    ]
    assert len(paths) > 45
    for path in paths:
        assert run_adam("data", "show", path)["columns"], path


DATES = [dt.date(2026, 3, day) for day in (7, 8, 9)]
DECIMAL_VALUES = [Decimal("-1234.56"), None, Decimal("0.07")]


@pytest.mark.parametrize(
    ("values", "arrow_type", "as_integer"),
    [
        ([-128, None, 127], pa.int8(), False),
        ([-300, None, 300], pa.int16(), False),
        ([0, None, 255], pa.uint8(), False),
        ([0, None, 65535], pa.uint16(), False),
        ([0, None, 2**32 - 1], pa.uint32(), False),
        ([-0.1, None, 0.3], pa.float32(), False),
        (DECIMAL_VALUES, pa.decimal128(9, 2), True),
        (DECIMAL_VALUES, pa.decimal128(18, 2), True),
        (DECIMAL_VALUES, pa.decimal128(9, 2), False),
        (DECIMAL_VALUES, pa.decimal128(38, 10), False),
        (DECIMAL_VALUES, pa.decimal256(50, 2), False),
    ],
)
def test_preserves_parquet_numeric_values(
    run_adam, tmp_path, values, arrow_type, as_integer
):
    columns = {"date": DATES, "tags": [[1], [], [2]], "v": pa.array(values, arrow_type)}
    pq.write_table(
        pa.table(columns), tmp_path / "t.parquet", store_decimal_as_integer=as_integer
    )
    summary = run_adam("data", "show", "t.parquet")
    assert summary["columns"] == [
        {"name": "v", "count": 2, "min": float(values[0]), "max": float(values[2])}
    ]
    assert "`tags`" in str(summary["leftOut"])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York", "+09:00", "UTC"])
def test_reads_parquet_timestamps_in_their_time_zone(run_adam, tmp_path, zone):
    dates = pd.to_datetime(DATES).tz_localize(zone)
    pq.write_table(pa.table({"date": dates, "v": [1.5] * 3}), tmp_path / "t.parquet")
    summary = run_adam("data", "show", "t.parquet")
    assert (summary["first"], summary["last"]) == ("2026-03-07", "2026-03-09")
