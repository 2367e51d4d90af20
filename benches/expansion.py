"""Scores `calibrate` and `run` on scenario expansion, against the yardstick's methods.

    python benches/expansion.py YARDSTICK_DIR HISTORIC_DOMESTIC.csv [--adam BIN]

At each year end the world is fitted on the table up to then. It is given the next
eight quarters of four drivers, and its medians predict seven other variables.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pandas as pd

TARGET_VARIABLES = [
    "US_CPI_Inflation",
    "US_10Y_Yield",
    "BBB_Corporate_Yield",
    "Mortgage_Rate",
    "House_Price_Index",
    "Commercial_Real_Estate_Index",
    "VIX_Index",
]
LOG_VARIABLES = TARGET_VARIABLES[4:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("history", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    parser.add_argument("--world", default="structure")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.yardstick))
    yardstick = importlib.import_module("expansion")
    raw_history = pd.read_csv(arguments.history, index_col="Date")
    adam_binary = arguments.adam.resolve()

    with tempfile.TemporaryDirectory() as directory:

        def run_command(command: str) -> None:
            environment = os.environ | {"ADAM_HOME": f"{directory}/home"}
            command_line = [str(adam_binary), *command.split()]
            subprocess.run(
                command_line,
                cwd=directory,
                env=environment,
                check=True,
                stdout=subprocess.PIPE,
            )

        def predict_with_adam(
            past: pd.DataFrame, drivers: pd.DataFrame
        ) -> npt.NDArray[np.float64]:
            name = f"w{len(past)}"
            raw_history.loc[: past.index[-1]].to_csv(f"{directory}/past.csv")
            raw_history.loc[drivers.index, yardstick.DRIVERS].to_csv(
                f"{directory}/drivers.csv"
            )
            run_command(f"calibrate past.csv --name {name} --world {arguments.world}")
            run_command(f"run drivers.csv --world {name} --paths 2000 --keep-paths 0")
            run_command("export last bands.csv")
            bands = pd.read_csv(f"{directory}/bands.csv")
            medians = bands.pivot(index="date", columns="variable", values="p50")
            medians[LOG_VARIABLES] = np.log(medians[LOG_VARIABLES])
            return medians[TARGET_VARIABLES].iloc[1:].to_numpy()

        history = yardstick.load(arguments.history)
        no_change_rmse = yardstick.rmse(history, yardstick.no_change)
        for method in (
            yardstick.regression,
            yardstick.conditional_var,
            predict_with_adam,
        ):
            ratios = yardstick.rmse(history, method) / no_change_rmse
            print(f"{method.__name__:18} {ratios.mean():.3f}  {np.round(ratios, 2)}")


if __name__ == "__main__":
    main()
