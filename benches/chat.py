"""Times the chat on a pseudo-terminal: first frame, key latency and idle CPU time.

python benches/chat.py [--adam BIN]
"""

import argparse
import os
import pty
import select
import statistics
import subprocess
import tempfile
import termios
import time
from pathlib import Path


class ChatSession:
    def __init__(self, adam_binary: Path, home: str) -> None:
        self.terminal_fd, child_fd = pty.openpty()
        termios.tcsetwinsize(child_fd, (24, 80))
        self.process = subprocess.Popen(
            [adam_binary],
            stdin=child_fd,
            stdout=child_fd,
            env=os.environ | {"ADAM_HOME": home, "TERM": "xterm-256color"},
            start_new_session=True,
        )

    def send_and_wait(self, keys: str, expected_text: str) -> float:
        """Sends `keys`, and returns the milliseconds until `expected_text` is drawn."""
        start_time = time.perf_counter()
        output = b""
        os.write(self.terminal_fd, keys.encode())
        while expected_text.encode() not in output:
            if not select.select([self.terminal_fd], [], [], 30)[0]:
                raise TimeoutError(expected_text)
            output += os.read(self.terminal_fd, 1 << 16)
        return 1000 * (time.perf_counter() - start_time)

    def drain_output(self) -> None:
        """Discards pending output."""
        while select.select([self.terminal_fd], [], [], 0)[0]:
            os.read(self.terminal_fd, 1 << 16)

    def measure_idle_ticks(self, seconds: float) -> int:
        """Returns the CPU clock ticks that the process uses in `seconds` without input."""

        def read_cpu_ticks() -> int:
            fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
            return int(fields[13]) + int(fields[14])

        initial_ticks = read_cpu_ticks()
        time.sleep(seconds)
        return read_cpu_ticks() - initial_ticks


def print_latency(label: str, latencies: list[float]) -> None:
    print(
        f"{label:32} median {statistics.median(latencies):5.1f}  max {max(latencies):5.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        start_time = time.perf_counter()
        chat = ChatSession(arguments.adam, home)
        chat.send_and_wait("", "Adam")
        print_latency("First frame", [1000 * (time.perf_counter() - start_time)])
        time.sleep(0.5)
        print(f"Idle for 3 s: {chat.measure_idle_ticks(3)} ticks")
        chat.send_and_wait("/run cyberattack --paths 20000000\r", "Simulating")
        latencies = []
        for letter in "äöüßéèêç" * 8:
            time.sleep(0.03)
            latencies.append(chat.send_and_wait(letter, letter))
        print_latency("A key during a run", latencies)
        print_latency("Esc", [chat.send_and_wait("\x1b", "Cancelled")])
        chat.process.terminate()
        chat.process.wait()


if __name__ == "__main__":
    main()
