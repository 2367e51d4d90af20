"""Times the built-in world, calibration, real holdings and the table reader.

python benches/real_data.py YARDSTICK_DIR DATA_DIR [--adam BIN]
"""

import argparse
import itertools
import json
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from simulator import Workload, compare_timings, time_command


def time_pandas_read(path: Path, metadata_row_count: int) -> float:
    """Excludes the start-up time of Python and pandas."""
    start_time = time.perf_counter()
    pd.read_csv(
        path, index_col=0, parse_dates=True, skiprows=range(1, metadata_row_count + 1)
    )
    return time.perf_counter() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    arguments = parser.parse_args()
    history = arguments.data / "history"

    def time_adam(*command_arguments: str | Path) -> float:
        return time_command(arguments.adam, *command_arguments).seconds

    def time_adam_read(path: Path, minimal_file: Path) -> float:
        return time_adam("data", "show", path) - time_adam("data", "show", minimal_file)

    with tempfile.TemporaryDirectory() as directory:
        os.environ["ADAM_HOME"] = f"{directory}/home"
        workload = Workload(arguments.adam, arguments.yardstick, Path(directory))
        variables = json.loads(
            time_command(arguments.adam, "variables", "--json").output
        )
        workload.generate_inputs(len(variables), 364, 1)
        compare_timings(
            "Built-in world, 100,000 paths: a Gaussian one of its size",
            5,
            lambda: time_adam("run", "cyberattack", "--paths=100000", "--keep-paths=0"),
            lambda: workload.run_adam(100_000, "--keep-paths", "0").seconds,
        )
        (minimal_file := Path(directory) / "tiny.csv").write_text(
            "date,x\n2026-01-02,1\n"
        )
        for name, metadata_row_count in [("spx_stooq", 0), ("2026-02-MD", 1)]:
            path = history / f"{name}.csv"
            compare_timings(
                f"Reading {path.name}, without start-up: pandas",
                21,
                partial(time_adam_read, path, minimal_file),
                partial(time_pandas_read, path, metadata_row_count),
            )
        severely_adverse_table = next(
            (arguments.data / "fed/2026").glob("*Severely*Domestic*")
        )
        bonds = ["--portfolio", arguments.data / "portfolios/LQD_holdings.csv"]
        backtest = [history / "spx_stooq.csv", history / "vix-daily.csv"]
        names = (f"--name=w{number}" for number in itertools.count())
        run = ["run", "--keep-paths=1000"]
        commands: dict[str, Callable[[], float]] = {
            "The cyberattack scenario": lambda: time_adam(*run, "cyberattack"),
            "The same on 3,000 bonds": lambda: time_adam(*run, "cyberattack", *bonds),
            "The Fed's table on 3,000 bonds": lambda: time_adam(
                *run, severely_adverse_table, *bonds
            ),
            "Calibration on all history": lambda: time_adam(
                "calibrate", history, next(names)
            ),
            "A backtest of 26 years": lambda: time_adam(
                "backtest", *backtest, "--variable=SPX", "--from=2000-01-01"
            ),
        }
        for label, command in commands.items():
            print(
                f"{label:58} adam {statistics.median(command() for _ in range(5)):6.3f} s"
            )


if __name__ == "__main__":
    main()
