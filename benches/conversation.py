"""Reports the latency of intent parsing, from Adam's log.

python benches/conversation.py [--adam BIN]
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from chat import ChatSession, print_latency

SENTENCES = [
    "equities fall a fifth and oil hits 150 for two months",
    "make that 30%",
    "10-year up 150 bp",
    "what drove the loss?",
    "how does oil feed through to inflation?",
] * 6


def read_parse_latencies(home: str) -> list[float]:
    log = Path(home, "logs/adam.log").read_text()
    matches = re.findall(r"understood .*took=([\d.]+)(µs|ms)", log)
    return [
        float(duration) / (1000 if unit == "µs" else 1) for duration, unit in matches
    ]


def time_ask_command(adam_binary: Path, sentence: str) -> float:
    start_time = time.perf_counter()
    subprocess.run([adam_binary, "ask", sentence], capture_output=True, check=True)
    return 1000 * (time.perf_counter() - start_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    adam_binary = parser.parse_args().adam
    with tempfile.TemporaryDirectory() as home:
        chat = ChatSession(adam_binary, home)
        chat.send_and_wait("", "machine")
        for sentence in SENTENCES:
            chat.send_and_wait(sentence + "\r", "\x1b[")
            time.sleep(0.8)
            chat.drain_output()
        chat.process.terminate()
        chat.process.wait()
        print_latency("In the chat", read_parse_latencies(home))
    with tempfile.TemporaryDirectory() as home:
        os.environ["ADAM_HOME"] = home
        process_latencies = [
            time_ask_command(adam_binary, sentence) for sentence in SENTENCES
        ]
        print_latency("In a new process", read_parse_latencies(home))
        print_latency("A whole what-if", process_latencies[::5])


if __name__ == "__main__":
    main()
