"""Behaviour on a full filesystem, and backups read by standard tools."""

import json
import os
import subprocess
import time

import pytest

RUN_ARGUMENTS = ["run", "pandemic", "--paths", 100, "--keep-paths"]


@pytest.fixture
def small_disk(tmp_path):
    """The workspace directory, mounted as a 16 MB tmpfs."""
    home = tmp_path / "home"
    home.mkdir()
    mount_command = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", home]
    if subprocess.run(mount_command, capture_output=True, check=False).returncode:
        pytest.skip("this needs permission to mount a tmpfs")
    yield home
    (home / "store/keeper.lock").unlink(missing_ok=True)
    subprocess.run(["umount", "--lazy", home], check=True)


def fill_disk(file):
    with pytest.raises(OSError, match="No space"), file.open("ab", 0) as filler:
        while True:
            filler.write(bytes(4096))


def kill_store_daemon(home):
    os.kill(int((home / "store/keeper.lock").read_text()), 9)
    time.sleep(0.2)


def get_error_message(run_adam, *arguments):
    with pytest.raises(AssertionError) as failure:
        run_adam(*arguments)
    return str(failure.value)


def test_run_exceeding_disk_space_leaves_no_files(run_adam, small_disk):
    first_run_id = run_adam(*RUN_ARGUMENTS, 0)["runId"]
    message = get_error_message(
        run_adam, "run", "pandemic", "--paths", 1000, "--keep-paths", 1000
    )
    assert "disk is full" in message and "adam prune" in message
    assert [run["runId"] for run in run_adam("runs")] == [first_run_id]
    assert not list((small_disk / "lake/.drafts").iterdir())


def test_prune_recovers_from_full_disk(run_adam, small_disk, tmp_path):
    run = run_adam(*RUN_ARGUMENTS, 30)
    run_adam("token", "create", "first", "--role", "viewer")
    fill_disk(small_disk / "filler")
    token_names = ["first"]
    with pytest.raises(AssertionError, match="disk is full"):
        for number in range(5000):
            token_names.append(
                run_adam("token", "create", number, "--role", "viewer")["name"]
            )
    assert "disk is full" in get_error_message(run_adam, *RUN_ARGUMENTS, 30)

    run_adam("backup", tmp_path / "elsewhere.tar")
    assert run_adam("prune")["runs"] == [run["runId"]]
    assert [token["name"] for token in run_adam("token", "list")] == token_names
    assert run_adam("audit", "verify")["entries"] == len(token_names)
    assert run_adam(*RUN_ARGUMENTS, 0)["digest"] == run["digest"]


def test_prune_starts_store_daemon_on_full_disk(run_adam, small_disk):
    run = run_adam(*RUN_ARGUMENTS, 30)
    kill_store_daemon(small_disk)
    fill_disk(small_disk / "filler")
    assert run_adam("prune")["runs"] == [run["runId"]]


def test_restore_exceeding_disk_space_changes_nothing(run_adam, small_disk, tmp_path):
    run_adam(*RUN_ARGUMENTS, 40)
    run_adam("backup", tmp_path / "b.tar")
    run_adam(*RUN_ARGUMENTS, 0)
    assert "disk is full" in get_error_message(run_adam, "restore", "b.tar")
    assert len(run_adam("runs")) == 2 and not (small_disk / ".staged").exists()


def test_backup_is_readable_by_standard_tools(run_adam, tmp_path):
    run = run_adam(*RUN_ARGUMENTS, 1)
    run_adam("backup", "b.tgz")
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    subprocess.run(["tar", "xzf", "../b.tgz"], cwd=output_directory, check=True)
    for directory in output_directory, output_directory / "lake" / run["runId"]:
        subprocess.run(
            ["sha256sum", "--quiet", "-c", "SHA256SUMS"], cwd=directory, check=True
        )
    records = map(
        json.loads, (output_directory / "store.jsonl").read_text().splitlines()
    )
    indexed = [
        record["value"] for record in records if record["key"].startswith("run/")
    ]
    assert [entry["digest"] for entry in indexed] == [run["digest"]]
