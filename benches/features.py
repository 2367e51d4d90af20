"""Times each feature on a small, a typical and a large input, through the command line, the chat, HTTP and MCP.

python benches/features.py [--adam BIN] [--only WORD]

The inputs are random, from a new seed each time unless one is given.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from inputs import InputGenerator
from interfaces import InterfaceClients, ToolCall

STORED_RUN_COUNT = 10_000


def generate_simulation_cases(inputs: InputGenerator) -> Iterator[tuple[str, ToolCall]]:
    def build_run_call(**arguments: object) -> ToolCall:
        return ToolCall(
            "run", {"scenarios": ["credit-crisis"], "keep_paths": 0} | arguments
        )

    for path_count in 1_000, 10_000, 100_000:
        yield f"run, {path_count:,} paths", build_run_call(paths=path_count)
    yield "run, 10,000 paths with 1,000 archived", build_run_call(keep_paths=1000)
    yield "what-if", ToolCall("run", {"shock": ["equities -20%", "oil =150 for 2M"]})
    yield (
        "run, hourly for a quarter",
        build_run_call(scenarios=[inputs.write_hourly_scenario()]),
    )
    yield "why, of that", ToolCall("why", {})
    for variable_count in 50, 500:
        world, scenario, portfolio = inputs.write_world(variable_count)
        yield (
            f"run, a world of {variable_count} variables",
            build_run_call(scenarios=[scenario], world=world, portfolio=portfolio),
        )
    yield "why, of that", ToolCall("why", {})
    yield (
        "kg causes, in that",
        ToolCall("kg_causes", {"variable": "V499", "model": world}),
    )
    for contract_count in 200, 2_000:
        yield (
            f"run, {contract_count:,} options",
            build_run_call(portfolio=inputs.write_option_portfolio(contract_count)),
        )
    for holding_count in 500, 5_000, 50_000:
        portfolio_file = inputs.write_portfolio(holding_count)
        yield (
            f"portfolio show, {holding_count:,} holdings",
            ToolCall("portfolio_show", {"file": portfolio_file}),
        )
        yield (
            f"run, {holding_count:,} holdings",
            build_run_call(portfolio=portfolio_file),
        )
        for name in "show", "why", "risk", "compare", "hedge", "replay":
            yield f"{name}, {holding_count:,} holdings", ToolCall(name, {})
        for tool, file in [
            ("report", "r.html"),
            ("export", "r.xlsx"),
            ("bundle", "r.adam"),
        ]:
            yield (
                f"{tool}, {holding_count:,} holdings",
                ToolCall(tool, {"run": "last", "file": file}, writes_file=True),
            )
        yield (
            f"reverse, {holding_count:,} holdings",
            ToolCall("reverse", {"loss": "20%", "portfolio": portfolio_file}),
        )
    yield "sweep", ToolCall("sweep", {"scenarios": ["credit-crisis"]})
    for portfolio_count in 1, 100:
        yield (
            f"batch, 9 scenarios × {portfolio_count} × 500 holdings",
            ToolCall(
                "batch", {"portfolio": [inputs.write_portfolios(portfolio_count, 500)]}
            ),
        )


def generate_table_cases(inputs: InputGenerator) -> Iterator[tuple[str, ToolCall]]:
    for row_count in 1_000, 10_000, 100_000:
        yield (
            f"data show, {row_count:,} rows",
            ToolCall("data_show", {"file": inputs.write_prices(row_count)}),
        )
    for row_count in 10_000, 100_000, 1_000_000:
        orders = {
            "source": inputs.write_orders(row_count),
            "time": "time",
            "metric": "sum(quantity*price)",
        }
        yield f"detect, {row_count:,} rows", ToolCall("detect", orders)
        yield (
            f"investigate, {row_count:,} rows",
            ToolCall(
                "investigate", orders | {"from": "2026-06-01", "by": "region,channel"}
            ),
        )


def generate_stored_run_cases(
    clients: InterfaceClients, inputs: InputGenerator
) -> Iterator[tuple[str, ToolCall]]:
    world, scenario, portfolio = inputs.write_world(2, days=5)
    for _ in range(STORED_RUN_COUNT):
        clients.call_mcp(
            ToolCall(
                "run",
                {
                    "scenarios": [scenario],
                    "world": world,
                    "portfolio": portfolio,
                    "paths": 1,
                    "keep_paths": 0,
                },
            )
        )
    # Prevent log rotation: the chat would keep writing to the old file, and `call_chat` reads the new one.
    os.truncate(f"{clients.home}/logs/adam.log", 0)
    print(
        f"| The chat's first frame, {STORED_RUN_COUNT:,} runs stored | | {clients.time_first_frame():.0f} | | |"
    )
    yield f"runs, {STORED_RUN_COUNT:,} stored", ToolCall("runs", {})
    yield f"show last, {STORED_RUN_COUNT:,} stored", ToolCall("show", {})
    yield (
        f"show by scenario, {STORED_RUN_COUNT:,} stored",
        ToolCall("show", {"run": "credit-crisis"}),
    )


def measure_latency(send_call: Callable[[ToolCall], None], call: ToolCall) -> str:
    """Returns the median milliseconds of up to three calls, stopping after 0.5 s in total."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.5:
        start_time = time.perf_counter()
        send_call(call)
        times.append(time.perf_counter() - start_time)
    return f"{1000 * statistics.median(times):,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--only", choices=["simulations", "tables", "stored"])
    arguments = parser.parse_args()
    adam_binary = arguments.adam.resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["ADAM_HOME"] = f"{directory}/home"
        inputs = InputGenerator(arguments.seed)
        subprocess.run(
            [adam_binary, "run", "credit-crisis"], check=True, capture_output=True
        )
        with InterfaceClients(adam_binary) as clients:
            suites = {
                "simulations": generate_simulation_cases(inputs),
                "tables": generate_table_cases(inputs),
                "stored": generate_stored_run_cases(clients, inputs),
            }
            print(
                "| Milliseconds | Command | Chat | HTTP | MCP |\n|---|--:|--:|--:|--:|"
            )
            for name in [arguments.only] if arguments.only else suites:
                for label, call in suites[name]:
                    senders = [
                        clients.call_command_line,
                        clients.call_chat,
                        *(
                            []
                            if call.writes_file
                            else [clients.call_http, clients.call_mcp]
                        ),
                    ]
                    times = [measure_latency(sender, call) for sender in senders]
                    cells = [label, *times, *[""] * (4 - len(times))]
                    print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
