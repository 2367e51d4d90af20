"""Times a batch of 100 portfolios against a batch of one, and shards against a single run.

python benches/batches.py [--adam BIN]
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from inputs import InputGenerator
from simulator import time_command

PATH_COUNT = 2_000_000


def benchmark_batches(adam_binary: Path) -> None:
    inputs = InputGenerator(int(time.time()))
    scenario_names = [
        path.stem for path in (Path(__file__).parents[1] / "scenarios").iterdir()
    ]
    batch_arguments = [*scenario_names, "--shock", "equities -30%", "--portfolio"]
    single_portfolio, many_portfolios = (
        inputs.write_portfolios(1, 500),
        inputs.write_portfolios(100, 500),
    )
    rounds = [
        [
            time_command(
                adam_binary, "batch", *batch_arguments, portfolio_directory
            ).seconds
            for portfolio_directory in (single_portfolio, many_portfolios)
        ]
        for _ in range(3)
    ]
    single_seconds, batch_seconds = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"{len(scenario_names) + 1} scenarios: 1 portfolio {single_seconds:.2f} s, 100 {batch_seconds:.2f} s, {batch_seconds / single_seconds:.2f}x"
    )


def benchmark_shards(adam_binary: Path) -> None:
    time_command(adam_binary, "run", "credit-crisis")
    time_command(adam_binary, "bundle", "last", "crisis.adam")
    for path_count in 4 * 32, PATH_COUNT:
        command = f"run crisis.adam --paths {4 * path_count} --shard 2/4 --threads 1 --out part"
        shard, size = (
            time_command(adam_binary, *command.split()),
            Path("part").stat().st_size,
        )
        print(
            f"A shard of {path_count:,} paths on one core: {shard.seconds:.2f} s, {shard.megabytes:.0f} MB of memory, {size:,} bytes"
        )
    for shard_number in range(1, 9):
        time_command(
            adam_binary,
            *f"run crisis.adam --paths {PATH_COUNT} --shard {shard_number}/8 --out parts/".split(),
        )
    merge = time_command(adam_binary, "merge", "parts")
    print(
        f"Merging and storing {PATH_COUNT:,} paths: {merge.seconds:.2f} s, {merge.megabytes:.0f} MB of memory"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    adam_binary = parser.parse_args().adam.resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["ADAM_HOME"] = f"{directory}/home"
        benchmark_batches(adam_binary)
        benchmark_shards(adam_binary)


if __name__ == "__main__":
    main()
