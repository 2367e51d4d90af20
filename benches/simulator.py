"""Times `adam run` against the NumPy and Numba peers, alternating between them, and prints the ratios.

python benches/simulator.py YARDSTICK_DIR [--adam target/release/adam]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    output: bytes


def time_command(*command: str | Path) -> Timing:
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return Timing(time.perf_counter() - start_time, usage.ru_maxrss / 1024, output)


@dataclass(frozen=True)
class Workload:
    adam_binary: Path
    yardstick: Path
    directory: Path

    def generate_inputs(self, variable_count: int, day_count: int, seed: int) -> None:
        sizes = f"--variables {variable_count} --days {day_count} --seed {seed}".split()
        time_command(
            sys.executable, self.yardstick / "workload.py", self.directory, *sizes
        )

    def run_adam(self, path_count: int, *options: str) -> Timing:
        return time_command(
            *(self.adam_binary, "run", self.directory / "scenario.yaml", "--json"),
            *("--world", self.directory / "world.ttl"),
            *("--portfolio", self.directory / "portfolio.csv"),
            *("--paths", str(path_count), "--threads", "2", *options),
        )

    def run_peer(self, name: str, path_count: int) -> Timing:
        options = f"--peer {name} --paths {path_count} --threads 2".split()
        return time_command(
            sys.executable, self.yardstick / "peers.py", self.directory, *options
        )


def compare_timings(
    label: str,
    round_count: int,
    time_adam: Callable[[], float],
    time_peer: Callable[[], float],
) -> None:
    times = [(time_adam(), time_peer()) for _ in range(round_count)]
    adam_seconds, peer_seconds = (
        statistics.median(column) for column in zip(*times, strict=True)
    )
    print(
        f"{label:58} adam {adam_seconds:6.3f} s  peer {peer_seconds:6.3f} s  {peer_seconds / adam_seconds:4.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["ADAM_HOME"] = f"{directory}/home"
        workload = Workload(arguments.adam, arguments.yardstick, Path(directory))
        for variable_count, day_count, seed in [
            (8, 730, 5),
            (200, 90, 6),
            (32, 365, 7),
        ]:
            workload.generate_inputs(variable_count, day_count, seed)
            compare_timings(
                f"{variable_count} variables, {day_count} days, 100,000 paths: Numba's kernel",
                arguments.rounds,
                lambda: workload.run_adam(100_000, "--keep-paths", "0").seconds,
                lambda: float(
                    json.loads(workload.run_peer("numba", 100_000).output)["seconds"]
                ),
            )
        compare_timings(
            "32 variables, 365 days, 1,000 paths archived: all of NumPy",
            arguments.rounds,
            lambda: workload.run_adam(1000, "--keep-paths", "1000").seconds,
            lambda: workload.run_peer("numpy", 1000).seconds,
        )
        for path_count in [100_000, 1_000_000]:
            run = workload.run_adam(path_count)
            print(
                f"{path_count:9,} paths: {run.seconds:5.2f} s, {run.megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
