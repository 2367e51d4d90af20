"""The Federal Reserve's tables on real holdings, against independent calculations."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.optimize import brentq
from scipy.stats import norm

DOW_COLUMN = "Dow Jones Total Stock Market Index (Level)"
EQUITY_SHOCK_SCENARIO = """
schemaVersion: bssds/1.0
globalParameters:
  { simulationStartDate: 2026-01-01, simulationEndDate: 2026-01-02, timestep: 1D }
timeline:
  - eventID: Fall
    trigger: { onDate: 2026-01-02 }
    duration: 1D
    eventDefinition:
      shockParameters:
        - { variable: SP500_Index, shockFunction: { percentage_change: -0.2 } }
        - { variable: VIX_Index, shockFunction: { absolute_change: 20 } }
"""


def list_severely_adverse_tables(shared_directory, year=2026):
    return sorted((shared_directory / f"data/fed/{year}").glob("*Severely*"))


def export_mean_paths(run_adam, tmp_path):
    run_adam("export", "last", "bands.csv")
    bands = pd.read_csv(tmp_path / "bands.csv")
    return bands.pivot(index="date", columns="variable", values="mean")


def test_reproduces_all_28_columns_from_last_history_row(
    run_adam, shared_directory, tmp_path
):
    run = run_adam(
        "run", *list_severely_adverse_tables(shared_directory), "--paths", 200
    )
    mean_paths = export_mean_paths(run_adam, tmp_path)
    names = {
        alias.lower().replace(".", ""): variable["name"]
        for variable in run_adam("variables")
        for alias in [variable["label"], *variable["aliases"]]
    }
    histories = sorted((shared_directory / "data/fed/2026").glob("*Historic*"))
    matched_count = 0
    for history, table in zip(
        histories, list_severely_adverse_tables(shared_directory), strict=True
    ):
        given = pd.concat([pd.read_csv(history).tail(1), pd.read_csv(table)])
        for header in given.columns[2:]:
            name = names[header.lower().replace(".", "")]
            assert list(mean_paths[name]) == pytest.approx(
                list(given[header]), abs=1e-9
            )
            matched_count += run["variables"][name]["role"] == "given"
    assert matched_count == 28
    ratio = mean_paths.SP500_Index / mean_paths.Dow_Jones_Total_Market
    # The two indices drift apart by 1.8% a year, which is 3.3% over the table.
    assert list(ratio) == pytest.approx([ratio.iloc[0]] * 14, rel=0.033)


def test_gdp_growth_compounds_to_published_trough(run_adam, shared_directory, tmp_path):
    history = next((shared_directory / "data/fed/2025").glob("*1A*"))
    run_adam(
        "run",
        list_severely_adverse_tables(shared_directory, 2025)[0],
        "--history",
        history,
        "--paths",
        50,
    )
    output = export_mean_paths(run_adam, tmp_path).US_Real_GDP
    assert output.min() / output.iloc[0] - 1 == pytest.approx(-0.0780, abs=5e-5)


@pytest.mark.parametrize(
    ("file", "options"),
    [("IVV_holdings.csv", []), ("holdings-daily-us-en-spy.xlsx", ["--value", "1M"])],
)
def test_index_fund_loss_matches_market_decline(
    run_adam, shared_directory, file, options
):
    table, holdings = (
        list_severely_adverse_tables(shared_directory)[0],
        shared_directory / "data/portfolios" / file,
    )
    run = run_adam("run", table, "--portfolio", holdings, "--paths", 1000, *options)
    expected_decline = 1 - pd.read_csv(table)[DOW_COLUMN].min() / 67501.5
    loss = run["portfolio"]
    assert (loss["peakDate"], loss["unmapped"]) == ("2026-09-30", [])
    assert loss["peakLoss"] / loss["value"] == pytest.approx(
        expected_decline, abs=0.015
    )


def test_bond_fund_loss_matches_discounted_cash_flows(
    run_adam, shared_directory, tmp_path
):
    path = shared_directory / "data/portfolios/LQD_holdings.csv"
    loss = run_adam(
        "run",
        list_severely_adverse_tables(shared_directory)[0],
        "--portfolio",
        path,
        "--paths",
        1000,
    )
    mean_paths = export_mean_paths(run_adam, tmp_path)
    moves = mean_paths.loc["2026-06-30"] - mean_paths.iloc[0]
    curve = [moves[f"US_{tenor}_Yield"] for tenor in ("2Y", "5Y", "10Y", "30Y")]
    spread = moves.BBB_Corporate_Yield - moves.US_10Y_Yield

    rows = pd.read_csv(path, thousands=",").dropna(subset="Market Value")
    expected = 0
    for _, bond in rows[rows["Asset Class"] == "Fixed Income"].iterrows():
        years = (pd.Timestamp(bond.Maturity) - pd.Timestamp("2025-12-31")).days / 365
        times = np.arange(years, 0, -0.5)
        flows = bond["Coupon (%)"] / 2 + 100 * (times == years)
        yield_change = spread + np.interp(years, [2, 5, 10, 30], curve)
        before, after = (
            (flows / (1 + (bond["YTM (%)"] + change) / 200) ** (2 * times)).sum()
            for change in (0, yield_change)
        )
        expected += bond["Market Value"] * (1 - after / before)
    loss = loss["portfolio"]
    assert loss["value"] == pytest.approx(rows["Market Value"].sum())
    assert loss["peakDate"] == "2026-06-30"
    # The file's durations allow for calls, and so are a little shorter than these.
    assert loss["peakLoss"] == pytest.approx(expected, rel=0.05)


def price_black_scholes(spot, strike, years, volatility, side):
    strike *= np.exp(-0.037 * years)
    spread = volatility * np.sqrt(years)
    d1 = np.log(spot / strike) / spread + spread / 2
    return side * (spot * norm.cdf(side * d1) - strike * norm.cdf(side * (d1 - spread)))


def run_equity_shock(run_adam, shared_directory, tmp_path, file):
    (tmp_path / "fall.yaml").write_text(EQUITY_SHOCK_SCENARIO)
    holdings = shared_directory / "data/portfolios" / file
    return run_adam("run", "fall.yaml", "--portfolio", holdings)["portfolio"]


def test_values_broker_export_with_shares_funds_cash_and_call(
    run_adam, shared_directory, tmp_path
):
    loss = run_equity_shock(
        run_adam, shared_directory, tmp_path, "fidelity_positions_sample.csv"
    )
    implied = brentq(
        lambda v: price_black_scholes(71.71, 80, 37 / 365, v, 1) - 4.1, 0.1, 3
    )
    call = price_black_scholes(0.8 * 71.71, 80, 37 / 365, implied + 0.2, 1)
    shares = 2868.40 + 1786.65 + 2176.45 + 717.10 + 458.48
    assert loss["value"] == pytest.approx(shares + 410 + 1250 + 500 - 50)
    assert loss["meanLoss"] == pytest.approx(0.2 * shares + 410 - 100 * call, abs=2)


@pytest.mark.parametrize("broker", ["ibkr", "schwab"])
def test_values_short_put_without_underlying_price(
    run_adam, shared_directory, tmp_path, broker
):
    loss = run_equity_shock(
        run_adam, shared_directory, tmp_path, f"{broker}_positions_minimal.csv"
    )
    spot = brentq(
        lambda s: price_black_scholes(s, 10, 171 / 365, 0.3, -1) - 0.55, 1, 50
    )
    put = price_black_scholes(0.8 * spot, 10, 171 / 365, 0.5, -1)
    assert loss["value"] == 19000 - 55
    assert loss["meanLoss"] == pytest.approx(3800 + 100 * put - 55, abs=2)


@pytest.mark.parametrize("year", [2008, 2020, 2022])
def test_historical_replay_matches_observed_changes(
    run_adam, shared_directory, tmp_path, year
):
    text = run_adam("scenarios", f"replay-{year}")["text"]
    dates = re.findall(r"# (\S+) to (\S+)\n  - eventID", text)
    assert len(dates) == len(yaml.safe_load(text)["timeline"])
    run = run_adam("run", f"replay-{year}", "--paths", 10)["variables"]

    def read_endpoints(file, column):
        values = pd.read_csv(shared_directory / "data/history" / file, index_col=0)[
            column
        ]
        return values[dates[0][0]], values[dates[-1][1]]

    first, last = read_endpoints("spx_stooq.csv", "Close")
    shares = run["SP500_Index"]
    assert shares["mean"] / shares["start"] == pytest.approx(last / first, abs=0.002)
    for name, series_id in [("US_10Y_Yield", "DGS10"), ("Baa_Credit_Spread", "BAA10Y")]:
        first, last = read_endpoints(f"{series_id}.csv", series_id)
        assert run[name]["mean"] - run[name]["start"] == pytest.approx(last - first)
