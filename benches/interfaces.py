"""Runs a command through each of Adam's interfaces, all on the workspace in ADAM_HOME."""

import http.client
import json
import os
import select
import shlex
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from chat import ChatSession

POSITIONAL_ARGUMENTS = ["scenarios", "run", "file", "source", "variable"]


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: dict[str, Any]
    #: HTTP and MCP do not expose commands that write a file.
    writes_file: bool = False

    def to_command_line(self) -> list[str]:
        arguments = self.tool.split("_")
        for name, values in self.arguments.items():
            for value in values if isinstance(values, list) else [values]:
                option = (
                    []
                    if name in POSITIONAL_ARGUMENTS
                    else ["--" + name.replace("_", "-")]
                )
                arguments += [*option, str(value)]
        return arguments


class InterfaceClients:
    def __init__(self, adam_binary: Path) -> None:
        self.adam_binary = adam_binary
        self.home = os.environ["ADAM_HOME"]
        create_arguments = ["token", "create", "bench", "--role", "reviewer", "--json"]
        self.token = json.loads(
            subprocess.check_output([adam_binary, *create_arguments])
        )["token"]
        self.http_server = self.spawn_process("serve --port 0 --commands .")
        assert self.http_server.stdout is not None
        self.address = self.http_server.stdout.readline().split("//")[1].split(",")[0]
        self.mcp_server = self.spawn_process("mcp .")
        client_info = {"name": "bench", "version": "1"}
        self.send_request(
            "initialize",
            {
                "protocolVersion": "2025-06-18",
                "capabilities": {},
                "clientInfo": client_info,
            },
        )
        self.send_message({"method": "notifications/initialized"})
        self.chat_session = ChatSession(adam_binary, self.home)
        self.chat_session.send_and_wait("", "Adam")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.http_server, self.mcp_server, self.chat_session.process:
            process.kill()

    def spawn_process(self, arguments: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [self.adam_binary, *arguments.split()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def call_command_line(self, call: ToolCall) -> None:
        result = subprocess.run(
            [self.adam_binary, *call.to_command_line()],
            capture_output=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr

    def call_chat(self, call: ToolCall) -> None:
        """Waits until the log reports that the job finished and a further key has been echoed."""
        with open(f"{self.home}/logs/adam.log") as log:
            log.seek(0, os.SEEK_END)
            line = shlex.join(call.to_command_line())
            log_text = ""
            os.write(
                self.chat_session.terminal_fd, f"\x1b[200~/{line}\x1b[201~\r".encode()
            )
            while "finished" not in log_text:
                select.select([self.chat_session.terminal_fd], [], [], 0.001)
                self.chat_session.drain_output()
                log_text += log.read()
        assert "error=Some" not in log_text, log_text
        self.chat_session.send_and_wait("þ", "þ")
        os.write(self.chat_session.terminal_fd, b"\x7f")

    def time_first_frame(self) -> float:
        start_time = time.perf_counter()
        chat = ChatSession(self.adam_binary, self.home)
        chat.send_and_wait("", "Adam")
        chat.process.kill()
        return 1000 * (time.perf_counter() - start_time)

    def call_http(self, call: ToolCall) -> None:
        connection = http.client.HTTPConnection(self.address)
        headers = {"Authorization": f"Bearer {self.token}"}
        connection.request(
            "POST",
            f"/commands/{call.tool}",
            json.dumps(call.arguments).encode(),
            headers,
        )
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, body

    def call_mcp(self, call: ToolCall) -> None:
        response = self.send_request(
            "tools/call", {"name": call.tool, "arguments": call.arguments}
        )
        assert '"isError":true' not in response and '"result"' in response, response

    def send_request(self, method: str, params: object) -> str:
        self.send_message({"id": time.time_ns(), "method": method, "params": params})
        assert self.mcp_server.stdout is not None
        return self.mcp_server.stdout.readline()

    def send_message(self, message: dict[str, object]) -> None:
        print(
            json.dumps({"jsonrpc": "2.0"} | message),
            file=self.mcp_server.stdin,
            flush=True,
        )
