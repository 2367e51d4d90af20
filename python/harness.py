"""The host functions that an agent may call. Every runtime appends this to the agent's code."""

import json as _json
import typing as _typing

if _typing.TYPE_CHECKING:

    def _exchange_host_line(line: str) -> str: ...


def _send_host_request(operation: str, arguments: list[_typing.Any]) -> _typing.Any:
    response = _json.loads(
        _exchange_host_line(_json.dumps({"ask": [operation, arguments]}))
    )
    if "Err" in response:
        raise RuntimeError(response["Err"])
    return response["Ok"]


def emit(event_type: str, data: _typing.Any = None) -> None:
    _send_host_request("emit", [event_type, data])


def secret(name: str) -> str:
    return str(_send_host_request("secret", [name]))


def read_data(source_name: str) -> str:
    return str(_send_host_request("read_data", [source_name]))


def call_api(
    api_name: str,
    body: _typing.Any = None,
    query: dict[str, _typing.Any] | None = None,
    headers: dict[str, str] | None = None,
) -> _typing.Any:
    return _send_host_request("call_api", [api_name, body, query, headers])


def _invoke_with_json(function: _typing.Any, input_json: str) -> str:
    return _json.dumps(function(_json.loads(input_json)), separators=(",", ":"))
