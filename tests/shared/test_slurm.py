"""Sharded runs on a real Slurm cluster on the loopback interface."""

import json
import os
import shutil
import signal
import subprocess
import time

import pytest

RUN_ARGUMENTS = [
    "run",
    "credit-crisis",
    "--paths",
    "200000",
    "--keep-paths",
    "0",
    "--json",
]
SLURM_ARGUMENTS = [*RUN_ARGUMENTS, "--on", "slurm", "--shards", "4"]

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("slurmctld"),
    reason="Slurm needs root and its daemons",
)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def run_slurm_command(*arguments):
    return subprocess.run(
        arguments, capture_output=True, text=True, check=False
    ).stdout.split()


def list_running_tasks():
    return run_slurm_command(
        "squeue", "--noheader", "--array", "--states=RUNNING", "--format=%i"
    )


@pytest.fixture(scope="module", autouse=True)
def cluster(shared_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch, (directory / "log").open("w") as log:
        patch.setenv("SLURM_CONF", str(directory / "slurm.conf"))
        daemons = subprocess.Popen(
            [shared_directory / "servers/slurm", directory],
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            wait_until(
                lambda: (
                    (directory / "slurmctld.pid").exists()
                    and run_slurm_command("sinfo", "--noheader", "--format=%t")
                    == ["idle"]
                )
            )
            yield
        finally:
            os.killpg(daemons.pid, signal.SIGTERM)
            daemons.wait()


@pytest.fixture
def start_run(adam_binary, tmp_path):
    def start_run():
        return subprocess.Popen(
            [adam_binary, *SLURM_ARGUMENTS],
            env=os.environ | {"ADAM_HOME": str(tmp_path / "a home")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start_run


def wait_for_run(process):
    output, stderr = process.communicate(timeout=600)
    assert process.returncode == 0, stderr
    return json.loads(output), stderr


@pytest.fixture
def local_result(run_adam):
    run = run_adam(*RUN_ARGUMENTS[:-1])
    return run["digest"], run["portfolio"]


def test_resubmits_only_killed_task(start_run, local_result):
    process = start_run()
    task = wait_until(list_running_tasks)[0]
    subprocess.run(["scancel", "--full", "--signal=KILL", task], check=True)
    run, stderr = wait_for_run(process)
    assert (run["digest"], run["portfolio"]) == local_result
    assert f"missing of 4 shards ({task.split('_')[1]})" in stderr


def test_sigint_cancels_jobs_but_sigkill_leaves_them_queued(start_run, local_result):
    process = start_run()
    wait_until(list_running_tasks)
    process.send_signal(signal.SIGINT)
    assert process.wait() == -signal.SIGINT
    assert not run_slurm_command("squeue", "--noheader", "--states=PENDING,RUNNING")
    wait_until(lambda: not run_slurm_command("squeue", "--noheader"))

    process = start_run()
    wait_until(
        lambda: len(set(run_slurm_command("squeue", "--noheader", "--format=%F"))) == 2
    )
    process.kill()
    run, stderr = wait_for_run(start_run())
    assert (run["digest"], run["portfolio"]) == local_result
    assert "in the queue already" in stderr and "Submitted" not in stderr
