"""Random inputs of any size, written to the working directory."""

import datetime
from pathlib import Path

import numpy as np
import pandas as pd

SECTORS = ["Energy", "Financials", "Health Care", "Information Technology", "Utilities"]
SCENARIO = """schemaVersion: bssds/1.0
scenarioMetadata: {{ name: A fall }}
globalParameters:
  {{ simulationStartDate: 2026-01-01, simulationEndDate: {end}, timestep: {step}, monteCarloRuns: 10000 }}
timeline:
  - eventID: Fall
    trigger: {{ onDate: 2026-01-03 }}
    duration: 2D
    eventDefinition:
      shockParameters: [{{ variable: {variable}, shockFunction: {{ percentage_change: -0.2 }} }}]
"""


def write_file(name: str, text: str) -> str:
    Path(name).write_text(text)
    return name


class InputGenerator:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def write_hourly_scenario(self) -> str:
        return write_file(
            "hourly.yaml",
            SCENARIO.format(end="2026-03-31", step="1H", variable="equities"),
        )

    def write_world(self, variable_count: int, days: int = 365) -> tuple[str, str, str]:
        """Writes a world of prices with three causes each, a scenario, and a portfolio of every price."""
        names = [f"V{index}" for index in range(variable_count)]
        lines = [
            f":m a acps:CausalModel ; acps:includesVariable :{', :'.join(names)} ."
        ]
        for index, name in enumerate(names):
            lines.append(
                f":{name} wsm:scale wsm:Log ; wsm:initialValue 100 ; wsm:volatility 0.2 ."
            )
            for cause in self.rng.choice(index or 1, min(index, 3), replace=False):
                impact = self.rng.uniform(0.05, 0.3)
                lines.append(
                    f"<< :{name} acps:promotes :V{cause} >> wsm:impact {impact:.3f} ."
                )
        end = datetime.date(2026, 1, 1) + datetime.timedelta(days)
        holdings = "".join(f"{name},{name},1000\n" for name in names)
        return (
            write_file(f"world{variable_count}.ttl", "\n".join(lines)),
            write_file(
                f"fall{variable_count}.yaml",
                SCENARIO.format(end=end, step="1D", variable="V0"),
            ),
            write_file(f"book{variable_count}.csv", "name,variable,value\n" + holdings),
        )

    def write_option_portfolio(self, contract_count: int) -> str:
        """Writes puts and calls on a fund priced at 680."""
        rows = ["symbol,quantity,price", "SPY,1000,680"]
        for _ in range(contract_count):
            strike, month = self.rng.integers((500, 1), (850, 13))
            kind, payoff_sign = ("C", 1) if self.rng.random() < 0.5 else ("P", -1)
            price = max(0, payoff_sign * (680 - strike)) + self.rng.uniform(8, 25)
            rows.append(f"SPY26{month:02}20{kind}{1000 * strike:08},1,{price:.2f}")
        return write_file(f"options{contract_count}.csv", "\n".join(rows))

    def write_portfolio(self, holding_count: int, name: str = "") -> str:
        """Writes a random mix of shares and bonds, 10% of them in euros."""
        is_bond = self.rng.random(holding_count) < self.rng.random()
        sectors = self.rng.choice(SECTORS, holding_count)
        table = {
            "name": [
                f"Issuer {index}" for index in self.rng.permutation(holding_count)
            ],
            "asset class": np.where(is_bond, "Fixed Income", "Equity"),
            "sector": np.where(
                is_bond,
                self.rng.choice(["Treasury", "Corporate"], holding_count),
                sectors,
            ),
            "duration": np.where(
                is_bond, self.rng.uniform(0.5, 20, holding_count).round(2), np.nan
            ),
            "currency": self.rng.choice(["USD", "EUR"], holding_count, p=[0.9, 0.1]),
            "value": self.rng.lognormal(11, 1, holding_count).round(2),
        }
        name = name or f"holdings{holding_count}.csv"
        pd.DataFrame(table).to_csv(name, index=False)
        return name

    def write_portfolios(self, count: int, holding_count: int) -> str:
        directory = f"books{count}"
        Path(directory).mkdir()
        for index in range(count):
            self.write_portfolio(holding_count, f"{directory}/desk{index}.csv")
        return directory

    def write_prices(self, row_count: int) -> str:
        prices = 100 * np.exp(self.rng.normal(0, 0.001, (row_count, 10)).cumsum(axis=0))
        times = pd.date_range("2010-01-01", periods=row_count, freq="h", name="time")
        pd.DataFrame(prices.round(4), times).add_prefix("price").to_csv(
            name := f"prices{row_count}.csv"
        )
        return name

    def write_orders(self, row_count: int) -> str:
        """Writes half a year of orders. One region's prices halve in June."""
        seconds = np.sort(self.rng.integers(0, 181 * 86400, row_count))
        orders = pd.DataFrame(
            {
                "time": pd.Timestamp("2026-01-01") + pd.to_timedelta(seconds, "s"),
                "region": self.rng.choice(
                    [f"region{index}" for index in range(12)], row_count
                ),
                "channel": self.rng.choice(["web", "app", "shop"], row_count),
                "quantity": self.rng.integers(1, 6, row_count),
                "price": self.rng.lognormal(3, 0.5, row_count).round(2),
            }
        )
        orders.loc[
            (orders.region == "region3") & (orders.time >= "2026-06-01"), "price"
        ] /= 2
        orders.to_csv(name := f"orders{row_count}.csv", index=False)
        return name
