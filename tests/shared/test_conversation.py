"""What-ifs on a real fund, the official MCP client, and a real language model."""

import asyncio
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.request

import pytest
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


def test_lqd_loss_for_150_bp_matches_duration(run_adam, shared_directory):
    fund = shared_directory / "data/portfolios/LQD_holdings.csv"
    reply = run_adam("ask", "rates up 150 bp", "--portfolio", fund)
    portfolio = reply["result"]["portfolio"]
    assert portfolio["peakLoss"] / portfolio["value"] == pytest.approx(0.11, abs=0.015)


def test_official_mcp_client_lists_tools_and_runs_scenario(
    adam_binary, run_adam, tmp_path
):
    environment = {"ADAM_HOME": str(tmp_path / "home")}
    server = StdioServerParameters(
        command=str(adam_binary), args=["mcp"], env=environment
    )

    async def run_session():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            tools = (await session.list_tools()).tools
            run = await session.call_tool(
                "run", {"scenarios": ["pandemic"], "paths": 200}
            )
            return [tool.name for tool in tools], run.model_dump(by_alias=True)

    names, run = asyncio.run(run_session())
    assert {"run", "why", "compare"} <= set(names) and "kg_promote" not in names
    assert (
        run["structuredContent"]["digest"]
        == run_adam("run", "pandemic", "--paths", 200)["digest"]
    )
    assert "The peak loss occurs" in run["content"][0]["text"]


@pytest.fixture
def llama_server(shared_directory, monkeypatch):
    if not shutil.which("micromamba"):
        pytest.skip("llama.cpp is installed with micromamba")
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    directory = os.environ.get("LLAMA", "target/llama")
    server = subprocess.Popen(
        [shared_directory / "servers/llm", directory, str(port)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # Greedy decoding makes the test deterministic.
        env=os.environ | {"LLAMA_ARG_TOP_K": "1"},
        start_new_session=True,
    )
    try:
        while server.poll() is None:
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health")
                break
            except OSError:
                time.sleep(1)
        assert server.poll() is None, "llama.cpp did not start"
        monkeypatch.setenv("ADAM_LLM_URL", f"http://127.0.0.1:{port}/v1")
        yield
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)


def test_real_model_calls_tool_and_completes_turn(run_adam, llama_server):
    reply = run_adam("ask", "Call the agents tool now, with empty arguments.")
    assert reply["command"] == "agents list"
    assert reply["model"]["usage"]["promptTokens"] > 0
    descriptions = " ".join(
        agent["description"] for agent in run_adam("agents", "list")
    )
    answer_numbers = re.findall(r"\d+", reply["answer"].split("warning:")[0])
    assert set(answer_numbers) <= set(re.findall(r"\d+", descriptions))
