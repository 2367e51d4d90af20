"""Agents against podman and a real registry, and the API against schemathesis."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import jsonschema
import pytest

NUMBER_SCHEMA = {
    "type": "object",
    "properties": {"x": {"type": "number"}},
    "required": ["x"],
}
PROPOSAL = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$id": "https://adam.system/schemas/v20.0/agent_proposal.schema.json",
    "proposalMetadata": {
        "proposalID": "0b1e5c2a-7d44-4c1f-9a55-3f1c2b7e9d10",
        "timestamp": "2026-03-31T09:30:00Z",
        "originatingAgent": "Tests",
        "triggeringEvent": {},
    },
    "agentDefinition": {
        "agentId": "ProbeAgent",
        "agentName": "Probe",
        "description": "Doubles a number.",
        "instructions": "Give twice x.",
    },
    "capabilityManifest": [
        {
            "capabilityName": "probe",
            "description": "Tool to double. Use when once is not enough.",
            "inputSchema": NUMBER_SCHEMA,
            "outputSchema": NUMBER_SCHEMA,
        }
    ],
    "collaborationProtocol": {"publishedEvents": ["Probed"]},
}

PROBE_SOURCE = """
import os
import socket
import time

def probe(request: dict) -> dict:
    action = request.get("action")
    while action == "loop":
        pass
    if action == "allocate":
        return {"x": len([bytearray(10**7) for _ in range(10**6)])}
    if action == "recurse":
        return probe(request)
    if action == "read":
        open(request["file"]).read()
    if action == "write":
        open("/tmp/x", "w").close()
    if action == "share":
        open("/dev/shm/x", "w").close()
    if action == "sleep":
        time.sleep(600)
    if action == "connect":
        socket.create_connection(("127.0.0.1", request["port"]), 1)
    print("noise")
    emit("Probed")
    return {"x": 2 * request["x"], "user": os.getuid(), "names": list(os.environ)}
"""


def find_free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture
def registry(tmp_path):
    if not (shutil.which("podman") and shutil.which("docker-registry")):
        pytest.skip("this needs Debian's podman, runc and docker-registry")
    port = find_free_port()
    config_file = tmp_path / "registry.yml"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    http = {"addr": f"127.0.0.1:{port}"}
    config_file.write_text(
        json.dumps({"version": "0.1", "storage": storage, "http": http})
    )
    server = subprocess.Popen(
        ["docker-registry", "serve", config_file],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
        time.sleep(0.05)
    yield http["addr"]
    server.terminate()


def write_python_rootfs(path):
    """Archives the system's Python and its libraries as the root filesystem of a base image."""
    python = "/usr/bin/python3"
    library = Path(
        subprocess.check_output(
            [python, "-c", "import os; print(os.__file__)"], text=True
        )
    ).parent
    ldd_output = subprocess.check_output(["ldd", python], text=True)

    def filter_entry(entry):
        return (
            None
            if re.search("/(test|config-.*|sitecustomize.py)$", entry.name)
            else entry
        )

    with tarfile.open(path, "w", dereference=True) as tar:
        for name in [python, library, *re.findall(r"(/\S+) \(", ldd_output)]:
            tar.add(name, filter=filter_entry)
        tmp_directory = tarfile.TarInfo("tmp")
        tmp_directory.type, tmp_directory.mode = tarfile.DIRTYPE, 0o1777
        tar.addfile(tmp_directory)
    return path


def test_builds_pushes_pulls_and_sandboxes_image(
    run_adam, adam_binary, registry, tmp_path, tmp_path_factory, monkeypatch
):
    # podman limits the length of --runroot.
    state_directory = tmp_path_factory.mktemp("p")
    options = [
        "--runtime=runc",
        f"--root={state_directory}/i",
        f"--runroot={state_directory}/r",
    ]

    def run_podman(*arguments):
        return subprocess.check_output(["podman", *options, *arguments], text=True)

    run_podman(
        "import", write_python_rootfs(tmp_path / "python.tar"), "localhost/python"
    )
    (tmp_path / "home").mkdir()
    (tmp_path / "home/config.toml").write_text(f"""
        [agents]
        runtime = "podman"
        deploy = false
        memory_mb = 256
        [container]
        registry = "{registry}"
        base_image = "localhost/python"
        options = {json.dumps(options)}
        run_options = ["--ulimit=nofile=256:256", "--ulimit=nproc=64:64"]
    """)
    (tmp_path / "p.json").write_text(json.dumps(PROPOSAL))
    (tmp_path / "agent.py").write_text(PROBE_SOURCE)
    (tmp_path / "a.xml").write_text("<a><b><c>1</c></b><b><c>2.5</c></b></a>")
    probe_id = run_adam("proposals", "submit", "p.json")["proposalID"]
    reader_id = run_adam("agents", "request", "--file", "a.xml")["proposalID"]
    run_adam("proposals", "approve", probe_id)
    run_adam("proposals", "approve", reader_id)
    image = run_adam("proposals", "code", probe_id, "agent.py")["imageUri"]
    name, digest = re.fullmatch(f"{registry}/(.+)@sha256:(.{{64}})", image).groups()
    assert (
        tmp_path
        / f"registry/docker/registry/v2/repositories/{name}/_manifests/revisions/sha256/{digest}"
    ).is_dir()

    run_podman("rmi", "--all", "--force")
    for proposal in probe_id, reader_id:
        assert run_adam("agents", "deploy", proposal)["statusNow"] == "deployed"
    assert run_adam("data", "show", "a.xml")["columns"][0]["max"] == 2.5

    def call_agent(**request):
        return run_adam(
            "agents", "call", "ProbeAgent", "--input", json.dumps({"x": 21} | request)
        )

    monkeypatch.setenv("http_proxy", f"http://{registry}")
    output = call_agent()["output"]
    assert (output["x"], output["user"]) == (42, 65534)
    assert not {"ADAM_HOME", "http_proxy"} & set(output["names"])
    assert run_adam("agents", "events")[0]["eventType"] == "Probed"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for action, expected_error in {
            "loop": "time limit",
            "allocate": "256 MB of memory",
            "recurse": "RecursionError",
            "read": "FileNotFoundError",
            "write": "Read-only file system",
            "share": "/dev/shm/x",
            "connect": "ConnectionRefusedError",
        }.items():
            with pytest.raises(AssertionError, match=expected_error):
                call_agent(
                    action=action,
                    file=str(tmp_path / "p.json"),
                    port=listener.getsockname()[1],
                )
    assert run_podman("ps", "--all", "--quiet") == ""

    sleep_request = json.dumps({"x": 1, "action": "sleep"})
    with subprocess.Popen(
        [adam_binary, "agents", "call", "ProbeAgent", "--input", sleep_request],
        env=os.environ | {"ADAM_HOME": str(tmp_path / "home")},
    ) as caller:
        while caller.poll() is None and not run_podman("ps", "--quiet"):
            pass
        time.sleep(1)
        caller.kill()
    assert caller.returncode == -9
    assert any(
        time.sleep(0.2) or not run_podman("ps", "--all", "--quiet") for _ in range(100)
    )
    run_podman("rmi", "--all", "--force")


def test_jsonschema_validates_proposals_against_shipped_schema():
    schema = json.loads(Path("schemas/agent_proposal.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    capability = PROPOSAL["capabilityManifest"][0] | {"inputSchema": {"type": "strin"}}
    assert validator.is_valid(PROPOSAL)
    assert not validator.is_valid(PROPOSAL | {"capabilityManifest": [capability]})


def test_schemathesis_finds_no_failure_or_undocumented_response(
    run_adam, adam_binary, tmp_path
):
    token = run_adam("token", "create", "fuzzer", "--role", "reviewer")["token"]
    (tmp_path / "p.json").write_text(json.dumps(PROPOSAL))
    run_adam("proposals", "submit", "p.json")
    port = find_free_port()
    server = subprocess.Popen(
        [adam_binary, "serve", "--port", str(port)],
        env=os.environ | {"ADAM_HOME": str(tmp_path / "home")},
        stdout=subprocess.PIPE,
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    try:
        server.stdout.readline()
        process = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"http://127.0.0.1:{port}/openapi.json",
                f"--header=Authorization: Bearer {token}",
                f"--checks={checks}",
                "--seed=1",
                "--max-examples=25",
                "--suppress-health-check=all",
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
    finally:
        server.terminate()
    assert process.returncode == 0, process.stdout
    assert run_adam("audit", "verify")["entries"] > 2
