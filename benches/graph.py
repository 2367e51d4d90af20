"""Times d-separation and adjustment sets against networkx, `why`, and the explorer's keys.

python benches/graph.py MUNIN_BIF [--adam BIN]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import networkx as nx
from chat import ChatSession, print_latency
from simulator import time_command

CASE_COUNT = 300
PEER_SCRIPT = """import networkx as nx, sys
graph = nx.read_edgelist(sys.argv[1], create_using=nx.DiGraph)
print(nx.is_d_separator(graph, sys.argv[2], sys.argv[3], set()))"""


def time_function(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def benchmark_algorithms(graph: "nx.DiGraph[str]", munin: Path) -> None:
    """Adam and networkx run the same queries on a graph that is already in memory."""
    rng = random.Random(1)
    cases = [rng.sample(sorted(graph), 5) for _ in range(CASE_COUNT)]
    pairs = [rng.choice(sorted(graph.edges)) for _ in range(CASE_COUNT)]
    bench_result = subprocess.run(
        ["cargo", "bench", "--quiet", "--bench", "separation", "--", munin],
        input=json.dumps([cases, pairs]),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )

    def check_separation() -> list[bool]:
        return [nx.is_d_separator(graph, x, y, set(z)) for x, y, *z in cases]

    def check_adjustment() -> list[bool]:
        results = []
        for x, y in pairs:
            allowed = set(graph) - nx.descendants(graph, x) - {x}
            outgoing_edges = list(graph.out_edges(x))
            graph.remove_edges_from(outgoing_edges)
            separator = nx.find_minimal_d_separator(graph, x, y, restricted=allowed)
            graph.add_edges_from(outgoing_edges)
            results.append(separator is not None)
        return results

    peers = {
        "d-separation": check_separation,
        "A minimal adjustment set": check_adjustment,
    }
    for (label, peer), (answers, adam_seconds) in zip(
        peers.items(), json.loads(bench_result.stdout)
    ):
        assert answers == peer()
        peer_seconds = statistics.median(time_function(peer) for _ in range(3))
        print(
            f"{label:32} {1e6 * adam_seconds / CASE_COUNT:6.1f} µs, networkx "
            f"{1e6 * peer_seconds / CASE_COUNT:6.0f} µs, ratio {peer_seconds / adam_seconds:.0f}"
        )


def benchmark_explorer(
    adam_binary: Path, home: str, model: str, first: str, last: str
) -> None:
    chat = ChatSession(adam_binary, home)
    chat.send_and_wait("", "commands")
    print_latency(
        f"Opening {model}",
        [chat.send_and_wait(f"/explore {first} --model {model}\r", "effect")],
    )
    latencies = []
    for key in ["\x1b[C", "\x1b[C", "b", "c", *last, "\r", "\x1b[B", "b", "/", *first]:
        time.sleep(0.05)
        chat.drain_output()
        latencies.append(chat.send_and_wait(key, "\x1b["))
    print_latency(f"A key on {model}", latencies)
    chat.process.terminate()
    chat.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("munin", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    arguments = parser.parse_args()
    adam_binary = arguments.adam
    rng = random.Random(1)
    with tempfile.TemporaryDirectory() as home:
        os.environ["ADAM_HOME"] = home
        time_command(adam_binary, "kg", "import", arguments.munin, "--name", "munin")
        links = json.loads(
            time_command(adam_binary, "kg", "links", "--model=munin", "--json").output
        )
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_edges_from((link["cause"], link["effect"]) for link in links)
        benchmark_algorithms(graph, arguments.munin.resolve())

        nx.write_edgelist(graph, f"{home}/edges", data=False)
        longest_path = nx.dag_longest_path(graph)
        endpoints = longest_path[0], longest_path[-1]
        commands: dict[str, list[str | Path]] = {
            "kg independent": [
                adam_binary,
                "kg",
                "independent",
                *endpoints,
                "--model=munin",
            ],
            "The same in Python": [
                sys.executable,
                "-c",
                PEER_SCRIPT,
                f"{home}/edges",
                *endpoints,
            ],
            "run cyberattack": [adam_binary, "run", "cyberattack"],
            "why": [adam_binary, "why", "last"],
        }
        for label, command in commands.items():
            print_latency(
                label, [1000 * time_command(*command).seconds for _ in range(7)]
            )

        rows = (
            f"v{rng.randrange(max(0, effect - 200), effect)},v{effect}\n"
            for effect in range(1, 10_000)
            for _ in range(3)
        )
        Path(home, "large.csv").write_text("cause,effect\n" + "".join(rows))
        time_command(adam_binary, "kg", "import", Path(home, "large.csv"))
        benchmark_explorer(adam_binary, home, "munin", *endpoints)
        benchmark_explorer(adam_binary, home, "large", "v0", "v9999")


if __name__ == "__main__":
    main()
