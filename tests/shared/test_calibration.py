"""Calibration and backtests, against statsmodels and the yardsticks."""

import itertools
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.api import VAR

NUMBER_PATTERN = re.compile(r"(?<= )-?\d+\.\d+(?= [;.])")


def run_script(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def test_documented_command_reproduces_built_in_world(
    run_adam, shared_directory, tmp_path, pytestconfig
):
    root = pytestconfig.rootpath
    documented_command = re.search(
        r"```sh\nadam (calibrate.*?)```",
        (root / "docs/world.md").read_text(),
        re.DOTALL,
    )
    for directory in ("history", "fed"):
        (tmp_path / directory).symlink_to(shared_directory / "data" / directory)
    report = run_adam(*shlex.split(documented_command[1].replace("\\\n", "")))
    generated, shipped = (
        path.read_text()
        for path in (tmp_path / report["file"], root / "ontology/world.ttl")
    )
    assert NUMBER_PATTERN.sub("", generated) == NUMBER_PATTERN.sub("", shipped)
    assert list(map(float, NUMBER_PATTERN.findall(generated))) == pytest.approx(
        list(map(float, NUMBER_PATTERN.findall(shipped))), rel=1e-5
    )


def test_var_without_shrinkage_matches_statsmodels(
    run_adam, shared_directory, tmp_path
):
    path = shared_directory / "data/fed/2026/2026_Final_Historic_Domestic.csv"
    table = pd.read_csv(path, index_col="Date").loc["1990 Q1":]
    table = table[["Real GDP growth", "Unemployment rate", "3-month Treasury rate"]]
    table.columns = names = ["A", "B", "C"]
    table.to_csv(tmp_path / "data.csv")
    lines = [":m a acps:CausalModel ."]
    lines += [f":{name} a acps:Variable ." for name in names]
    lines += [
        f":{effect} wsm:feedbackFrom :{cause} {{| wsm:impact 0 ; wsm:pull 0 |}} ."
        for effect, cause in itertools.product(names, names)
    ]
    (tmp_path / "var.ttl").write_text("\n".join(lines))
    report = run_adam(
        *[
            "calibrate",
            "data.csv",
            "--world",
            "var.ttl",
            "--name",
            "v",
            "--shrinkage",
            "off",
        ]
    )

    expected = VAR(table.to_numpy()).fit(2)
    first, second = expected.coefs
    for row, equation in enumerate(
        sorted(report["variables"], key=lambda v: v["name"])
    ):
        impacts, pulls = (
            [link["weight"] for link in equation["links"] if link["kind"] == kind]
            for kind in ("impact", "pull")
        )
        assert impacts == pytest.approx((first - np.eye(3))[row], rel=1e-7)
        assert pulls == pytest.approx(4 * (first + second - np.eye(3))[row], rel=1e-7)

    # With the intercepts too, the world's mean path is the VAR's forecast.
    (tmp_path / "calm.yaml").write_text(
        "schemaVersion: bssds/1.0\ntimeline: []\nglobalParameters: "
        "{simulationStartDate: 2025-12-31, simulationEndDate: 2027-12-31, timestep: 1Q}"
    )
    run = run_adam("run", "calm.yaml", "--world", "v", "--paths", 400_000)["variables"]
    forecast = expected.forecast(table.to_numpy()[[-1, -1]], 8)[-1]
    assert [run[name]["mean"] for name in names] == pytest.approx(forecast, abs=0.03)


def test_recovers_generated_weights_within_standard_errors(
    run_adam, shared_directory, tmp_path
):
    workload = shared_directory / "yardstick/workload.py"
    run_script(workload, tmp_path, "--variables", 20, "--days", 30, "--seed", 3)
    true_world = (tmp_path / "world.ttl").read_text()
    (tmp_path / "blank.ttl").write_text(
        re.sub(r"(wsm:(impact|pull)) \S+", r"\1 0", true_world)
    )
    (tmp_path / "calm.yaml").write_text(
        "schemaVersion: bssds/1.0\ntimeline: []\nglobalParameters: "
        "{simulationStartDate: 1995-01-01, simulationEndDate: 2025-01-01, timestep: 1D}"
    )
    run_adam("run", "calm.yaml", "--world", "world.ttl", "--paths", 1)
    run_adam("export", "last", "path.parquet", "--what", "paths")
    report = run_adam(
        "calibrate", "path.parquet", "--world", "blank.ttl", "--name", "w"
    )

    links = re.findall(r"<< :(\w+) \S+ :(\w+) >> wsm:\w+ (\S+)", true_world)
    weights = {(effect, cause): float(weight) for effect, cause, weight in links}
    z_scores = [
        (link["weight"] - weights[equation["name"], link["cause"]])
        / link["standardError"]
        for equation in report["variables"]
        for link in equation["links"]
    ]
    assert len(z_scores) == len(weights) > 30
    assert np.abs(z_scores).max() < 4
    assert 0.7 < np.std(z_scores) < 1.3


@pytest.mark.parametrize("files", [["spx_stooq.csv", "vix-daily.csv"], ["."]])
def test_one_day_var_breach_rate_matches_confidence_level(
    run_adam, shared_directory, tmp_path, files
):
    history = shared_directory / "data/history"
    options = ["--variable", "SP500_Index", "--from", "2000-01-01", "--out", "p1.csv"]
    run_adam("backtest", *(history / file for file in files), *options)
    scores = run_script(
        shared_directory / "yardstick/var_backtest.py", history, tmp_path / "p1.csv"
    )
    day_count, breach_percent, pinball_loss = map(
        float, re.findall(r" (\d[\d.]*)", scores)[-3:]
    )
    assert day_count == 6536 and 0.8 <= breach_percent <= 1.25 and pinball_loss <= 3.65


def test_scenario_expansion_meets_error_threshold(
    shared_directory, adam_binary, pytestconfig
):
    scores = run_script(
        pytestconfig.rootpath / "benches/expansion.py",
        shared_directory / "yardstick",
        shared_directory / "data/fed/2026/2026_Final_Historic_Domestic.csv",
        *("--adam", adam_binary),
    )
    assert float(re.search(r"predict_with_adam +(\S+)", scores)[1]) <= 0.70
