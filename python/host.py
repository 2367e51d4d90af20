"""A container's entry point: runs one agent function for Adam, then exits."""

import json
import os
import resource
import select
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

PROTOCOL_OUTPUT = sys.stdout


def write_line(line: str) -> None:
    print(line, file=PROTOCOL_OUTPUT, flush=True)


def exchange_line(line: str) -> str:
    write_line(line)
    return sys.stdin.readline()


def run_agent_function(function_name: str, input_json: str) -> str:
    source = Path(__file__).with_name("agent.py").read_text(encoding="utf-8")
    namespace: dict[str, Any] = {
        "__name__": "agent",
        "_exchange_host_line": exchange_line,
    }
    exec(compile(source, "agent.py", "exec"), namespace)  # noqa: S102
    return (
        '{"return":'
        + str(namespace["_invoke_with_json"](namespace[function_name], input_json))
        + "}"
    )


def format_exception(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    agent_frames = [frame for frame in frames if frame.filename == "agent.py"]
    location = f", at line {agent_frames[-1].lineno}" if agent_frames else ""
    return f"{type(error).__name__}: {error}{location}"


def exit_on_stdin_close() -> None:
    """A container outlives its client, and a sleeping agent never reaches the CPU limit."""
    poller = select.poll()
    poller.register(sys.stdin, select.POLLHUP)
    poller.poll()
    os._exit(1)


def main() -> None:
    request = json.loads(exchange_line("{}"))
    threading.Thread(target=exit_on_stdin_close, daemon=True).start()
    # These limits apply even if the container engine has no cgroups.
    resource.setrlimit(resource.RLIMIT_DATA, (request["bytes"], request["bytes"]))
    resource.setrlimit(resource.RLIMIT_CPU, (request["seconds"] + 2,) * 2)
    with open(os.devnull, "w") as sys.stdout:
        try:
            line = run_agent_function(request["function"], sys.stdin.readline())
        except ValueError as error:
            line = json.dumps({"refuse": str(error)})
        except Exception as error:  # noqa: BLE001
            line = json.dumps({"fail": format_exception(error)})
    write_line(line)


if __name__ == "__main__":
    main()
