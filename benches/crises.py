"""Predicts rates and spreads in each crisis from the S&P 500's path alone.

    python benches/crises.py HISTORY_DIR [--adam BIN]

The world is fitted on the history before each crisis, and observes the index weekly.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

# The last Friday before each fall, and the Friday nearest to its low.
CRISES = [
    ("2008-09-12", "2009-03-06"),
    ("2020-02-21", "2020-03-20"),
    ("2021-12-31", "2022-10-14"),
]
SERIES = {
    "Baa_Credit_Spread": "BAA10Y",
    "High_Yield_Spread": "BAMLH0A0HYM2",
    "US_10Y_Yield": "DGS10",
    "US_3M_Yield": "DGS3MO",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    arguments = parser.parse_args()

    def read_weekly_closes(file: str, column: str) -> "pd.Series[float]":
        path = arguments.history / f"{file}.csv"
        values = pd.read_csv(path, index_col=0, parse_dates=True)[column]
        return values.dropna().resample("W-FRI").last().astype(float)

    with tempfile.TemporaryDirectory() as directory:

        def run_adam(*command_arguments: str | Path) -> Any:
            command = [arguments.adam, *command_arguments, "--json"]
            environment = os.environ | {"ADAM_HOME": f"{directory}/home"}
            result = subprocess.run(
                command, env=environment, check=True, capture_output=True
            )
            return json.loads(result.stdout)

        print("| Crisis | Variable | Start | Predicted | 5% to 95% | Actual |")
        print("|---|---|--:|--:|--:|--:|")
        for start, end in CRISES:
            index_levels = (
                read_weekly_closes("spx_stooq", "Close")
                .loc[start:end]
                .rename("SP500_Index")
            )
            index_levels.iloc[1:].to_csv(f"{directory}/shares.csv")
            run_adam("calibrate", arguments.history, "--name", start, "--as-of", start)
            run = run_adam("run", f"{directory}/shares.csv", "--world", start)
            crisis = f"{start} to {end}, {index_levels.iloc[-1] / index_levels.iloc[0] - 1:.0%}"
            for name, series_id in SERIES.items():
                predicted, actual = (
                    run["variables"][name],
                    read_weekly_closes(series_id, series_id)[end],
                )
                miss_note = (
                    "" if predicted["p5"] <= actual <= predicted["p95"] else " (missed)"
                )
                print(
                    f"| {crisis} | `{name}` | {predicted['start']:.2f} | {predicted['p50']:.2f} "
                    f"| {predicted['p5']:.2f} to {predicted['p95']:.2f} | {actual:.2f}{miss_note} |"
                )
                crisis = ""


if __name__ == "__main__":
    main()
