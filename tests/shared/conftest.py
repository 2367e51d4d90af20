"""Checks against the specifications, real data and peers, which are not part of the project.

SHARED=../shared ADAM=target/debug/adam pytest tests/shared
"""

import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_directory():
    return Path(os.environ.get("SHARED", "../shared")).resolve()


@pytest.fixture(scope="session")
def adam_binary():
    return Path(os.environ.get("ADAM", "target/debug/adam")).resolve()


@pytest.fixture
def run_adam(adam_binary, tmp_path):
    """Runs a command in a new workspace, and returns its JSON output."""

    def run_command(*arguments):
        process = subprocess.run(
            [adam_binary, *map(str, arguments), "--json"],
            env=os.environ | {"ADAM_HOME": str(tmp_path / "home")},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    return run_command
