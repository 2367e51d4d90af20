"""Times the review pane, the API and agents, with 10,000 proposals and 100,000 audit entries stored.

python benches/lifecycle.py [--adam BIN]
"""

import argparse
import hashlib
import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from chat import ChatSession, print_latency

PROPOSAL_COUNT = 10_000
AUDIT_ENTRY_COUNT = 100_000
AGENT_CODE = (
    "def handleDouble(request: dict) -> dict:\n    return {'y': 2 * request['x']}\n"
)
PEER_SCRIPT = "import json, pandas, sys; pandas.json_normalize(json.load(open(sys.argv[1]))['features']).describe()"


def measure_latencies(
    function: Callable[[], object], repeat_count: int = 30
) -> list[float]:
    def time_call() -> float:
        start_time = time.perf_counter()
        function()
        return 1000 * (time.perf_counter() - start_time)

    return [time_call() for _ in range(repeat_count)]


def call_store_daemon(home: Path, request: dict[str, Any]) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(home / "store/keeper.sock"))
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(connection.makefile().readlines()[1])["Ok"]


def to_compact_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def pad_audit_log(home: Path) -> None:
    """Appends entries, 1,000 per commit. `audit verify` then checks their hashes."""
    chain_state = json.loads(call_store_daemon(home, {"Get": ["ledger"]})[0])
    head = chain_state["head"]
    while head["entries"] < AUDIT_ENTRY_COUNT:
        puts = {}
        for number in range(
            head["entries"] + 1, min(head["entries"] + 1000, AUDIT_ENTRY_COUNT) + 1
        ):
            fields = {
                "actor": f"desk{number % 50}",
                "via": "token",
                "action": f"agent.{number % 7}",
                "subject": f"S{number % 999}",
            }
            entry = {
                "number": number,
                "time": head["time"],
                **fields,
                "detail": "",
                "selfApproval": False,
                "traceId": f"{number:x}",
                "previous": head["hash"],
            }
            digest = hashlib.sha256(
                to_compact_json(list(entry.values())).encode()
            ).hexdigest()
            head.update(entries=number, hash=digest)
            puts[f"audit/{number:020}"] = to_compact_json(entry | {"hash": digest})
            del fields["via"]
            fields |= {
                "trace": f"{number:x}",
                "both": "{action} {actor}".format(**fields),
            }
            for field, value in fields.items():
                puts[f"audit-by/{field}/{value}\0{number:020}"] = str(number)
        changes = [
            {"Put": pair}
            for pair in (puts | {"ledger": to_compact_json(chain_state)}).items()
        ]
        call_store_daemon(
            home, {"Commit": {"id": uuid.uuid4().hex, "changes": changes}}
        )


def write_geojson(path: Path, count: int) -> Path:
    def build_feature(index: int) -> dict[str, Any]:
        point = {
            "type": "Point",
            "coordinates": [index % 360 - 179.5, index % 170 - 84.5],
        }
        return {
            "type": "Feature",
            "geometry": point,
            "properties": {
                "site": f"Site {index}",
                "tonnes": 1.5 * index,
                "berths": index % 9,
            },
        }

    features = [build_feature(index) for index in range(count)]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def run_benchmarks(adam_binary: Path, home: Path) -> None:
    def run_adam(*arguments: object) -> Any:
        return json.loads(
            subprocess.check_output(
                [adam_binary, *map(str, arguments), "--json"], stderr=subprocess.DEVNULL
            )
        )

    (home / "config.toml").write_text("[serve]\nrequests_per_second = 100000")
    (home / "agent.py").write_text(AGENT_CODE)
    doubler = run_adam(
        "agents", "request", "double", "--input", '{"x": 1}', "--output", '{"y": 2}'
    )
    reader = run_adam(
        "agents", "request", "--file", write_geojson(home / "few.geojson", 100)
    )
    run_adam("proposals", "approve", doubler["proposalID"])
    run_adam("proposals", "code", doubler["proposalID"], home / "agent.py")
    print_latency(
        "Approving, building, deploying",
        measure_latencies(
            lambda: run_adam("proposals", "approve", reader["proposalID"]), 1
        ),
    )
    for count in 100, 5_000, 50_000:
        file = write_geojson(home / "places.geojson", count)
        print_latency(
            f"GeoJSON, {count:,} features",
            measure_latencies(
                lambda: run_adam("data", "show", home / "places.geojson"), 3
            ),
        )
        peer = [sys.executable, "-c", PEER_SCRIPT, str(file)]
        print_latency(
            "  pandas, a whole process",
            measure_latencies(partial(subprocess.check_call, peer), 3),
        )

    token = run_adam("token", "create", "bench", "--role", "agent")["token"]
    server = subprocess.Popen(
        [adam_binary, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
    )
    assert server.stdout
    client = http.client.HTTPConnection(
        server.stdout.readline().split("//")[1].split(",")[0]
    )

    def send_request(path: str, body: Any = None) -> None:
        client.request(
            "POST" if body else "GET",
            path,
            body and json.dumps(body),
            {"Authorization": f"Bearer {token}"},
        )
        response = client.getresponse()
        assert response.read() and response.status < 300, path

    try:
        print_latency(
            "Submitting",
            measure_latencies(
                lambda: send_request("/proposals", doubler), PROPOSAL_COUNT
            ),
        )
        pad_audit_log(home)
        print_latency(
            "audit verify", measure_latencies(lambda: run_adam("audit", "verify"), 1)
        )
        for path in [
            "/proposals?status=pending_review&before=5000",
            "/audit?actor=desk7&before=60000",
            "/audit?actor=desk7&action=agent.3",
        ]:
            print_latency(path, measure_latencies(partial(send_request, path)))
        print_latency(
            "The same as a command",
            measure_latencies(
                lambda: run_adam(
                    "audit", "--actor", "desk7", "--action", "agent.3", "--limit", 100
                )
            ),
        )
        print_latency(
            "A call by HTTP",
            measure_latencies(
                lambda: send_request(
                    "/agents/DoubleAgent/capabilities/handleDouble", {"x": 2}
                )
            ),
        )
        print_latency(
            "A call as a command",
            measure_latencies(
                lambda: run_adam("agents", "call", "double", "--input", '{"x": 2}')
            ),
        )
    finally:
        server.terminate()

    chat = ChatSession(adam_binary, str(home))
    chat.send_and_wait("", "review:")
    open_latencies = []
    for _ in range(20):
        chat.send_and_wait("/review ", "\x1b[")
        open_latencies.append(chat.send_and_wait("\r", "decide"))
        chat.send_and_wait("q", "words")
    print_latency("Opening the pane", open_latencies)
    chat.process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    with tempfile.TemporaryDirectory() as home:
        os.environ["ADAM_HOME"] = home
        run_benchmarks(parser.parse_args().adam, Path(home))


if __name__ == "__main__":
    main()
