"""Times `hedge` against HiGHS and the other decision commands, and cross-validates the risk model by scenario.

python benches/decisions.py YARDSTICK [--adam BIN]
"""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd


class AdamClient:
    def __init__(self, adam_binary: Path, home: Path) -> None:
        self.adam_binary = adam_binary
        self.home = home
        self.seconds = 0.0

    def __call__(self, *arguments: object) -> Any:
        start_time = time.perf_counter()
        output = subprocess.check_output(
            [self.adam_binary, *map(str, arguments), "--json"],
            env=os.environ | {"ADAM_HOME": str(self.home)},
            stderr=subprocess.DEVNULL,
        )
        self.seconds = time.perf_counter() - start_time
        return json.loads(output)


def benchmark_optimizer(adam: AdamClient, yardstick: Path, directory: Path) -> None:
    sys.path.append(str(yardstick))
    peer = importlib.import_module("shortfall")
    for path_count, asset_count in (
        (2_000, 10),
        (20_000, 20),
        (2_500, 1_000),
        (200_000, 100),
    ):
        returns = peer.sample(path_count, asset_count, seed=1)
        table = pd.DataFrame(returns).add_prefix("asset")
        table.to_csv(directory / "returns.csv", index=False)
        table.to_parquet(directory / "returns.parquet")
        for file in "returns.parquet", "returns.csv":
            adam_es = adam("hedge", "--returns", directory / file)["es"]
            print(
                f"{path_count:,} × {asset_count}, {file}: {adam_es:.8f} in {adam.seconds:.3f} s"
            )
        if path_count < 100_000:
            start_time = time.perf_counter()
            peer_es, seconds = (
                peer.solve(returns, 0.95),
                time.perf_counter() - start_time,
            )
            print(
                f"  HiGHS: {peer_es:.8f} in {seconds:.2f} s, {seconds / adam.seconds:.1f}×"
            )


def benchmark_commands(adam: AdamClient) -> None:
    for command in [
        "run credit-crisis",
        "hedge",
        "reverse --loss 20%",
        "sweep credit-crisis",
        "sweep oil-shock --vary oil=80..160",
        "model tag credit-crisis",
        "model predict",
        "redteam pandemic",
    ]:
        adam(*command.split())
        print(f"{command}: {adam.seconds:.2f} s")


def run_leave_one_out(adam: AdamClient) -> None:
    names = [scenario["name"] for scenario in adam("scenarios")]
    runs = {name: adam("run", name)["runId"] for name in names}

    def print_row(label: str, *scenario: str) -> None:
        report = adam("redteam", *scenario)
        percentages = [
            report[key]["estimate"] / 1e5 for key in ("finalValue", "es", "cost")
        ]
        print(
            "",
            label,
            *(f"{percentage:+.2f}" for percentage in percentages),
            report["verdict"],
            "",
            sep=" | ",
        )

    for name in names:
        training = [run for other, run in runs.items() if other != name]
        adam("model", "tag", *training)
        print_row(name, name)
        for run in training:
            adam("model", "untag", run)
    adam("model", "tag", *runs.values())
    print_row("A year with no crisis", "--shock", "UK_Inflation +0")
    print_row("Shares up 25% in six months", "--shock", "equities +25% over 6M")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        benchmark_commands(AdamClient(arguments.adam, directory / "timed"))
        run_leave_one_out(AdamClient(arguments.adam, directory / "trained"))
        benchmark_optimizer(
            AdamClient(arguments.adam, directory / "timed"),
            arguments.yardstick,
            directory,
        )


if __name__ == "__main__":
    main()
