"""The simulator against a NumPy peer and closed-form results."""

import json
import math
import subprocess
import sys

import jsonschema
import pandas as pd
import pytest
import yaml

PATH_COUNT = 40_000
# Both sides have sampling error, and some hundreds of figures are compared.
TOLERANCE_SIGMAS = 4.5 * math.sqrt(2)


def run_script(path, *arguments):
    command = [sys.executable, path, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("variable_count", "day_count", "seed"),
    [(4, 30, 11), (9, 400, 12), (32, 120, 13), (70, 60, 14)],
)
def test_statistics_match_numpy_peer(
    run_adam, shared_directory, tmp_path, variable_count, day_count, seed
):
    yardstick = shared_directory / "yardstick"
    run_script(
        yardstick / "workload.py",
        tmp_path,
        "--variables",
        variable_count,
        "--days",
        day_count,
        "--seed",
        seed,
    )
    peer = json.loads(
        run_script(
            yardstick / "peers.py", tmp_path, "--peer", "numpy", "--paths", PATH_COUNT
        )
    )
    run = run_adam(
        *f"run scenario.yaml --world world.ttl --portfolio portfolio.csv --paths {PATH_COUNT} --keep-paths 0".split()
    )

    sqrt_path_count = math.sqrt(PATH_COUNT)
    for name, expected in peer["variables"].items():
        # The standard error of a standard deviation is at most sd / sqrt(n) up to a kurtosis of 5.
        assert {key: run["variables"][name][key] for key in expected} == pytest.approx(
            expected, abs=TOLERANCE_SIGMAS * expected["sd"] / sqrt_path_count
        ), name
    for name, expected in peer["events"].items():
        assert run["events"][name]["fired"] == pytest.approx(
            expected["fired"], abs=TOLERANCE_SIGMAS * run["events"][name]["firedError"]
        )
    loss = run["portfolio"]["horizon"]
    errors = {
        "meanLoss": loss["meanError"],
        "sdLoss": loss["meanError"],
        "var99": loss["at99"]["varError"],
        "es99": loss["at99"]["esError"],
    }
    for name, expected in peer["portfolio"].items():
        assert errors[name] < 0.05 * loss["sd"]
        assert run["portfolio"][name] == pytest.approx(
            expected, abs=TOLERANCE_SIGMAS * errors[name]
        ), name


def test_example_trigger_frequency_matches_closed_form(
    run_adam, shared_directory, tmp_path
):
    (tmp_path / "quiet.ttl").write_text("""
        :m a acps:CausalModel ; acps:includesVariable :LIBOR_OIS_Spread, :SP500_Index, :VIX_Index .
        :LIBOR_OIS_Spread wsm:initialValue 0.1 ; wsm:reversion 5 .
        :SP500_Index wsm:scale wsm:Log ; wsm:initialValue 100 .
        :VIX_Index wsm:initialValue 15 .
    """)
    run = run_adam(
        "run",
        shared_directory / "spec/example-cyberattack.yaml",
        "--world",
        "quiet.ttl",
        "--paths",
        100_000,
    )
    assert run["events"]["MarketContagion"]["fired"] == pytest.approx(
        math.exp(-0.5), abs=0.005
    )
    assert run["variables"]["SP500_Index"]["mean"] == pytest.approx(
        100 - 15 * math.exp(-0.5), abs=0.1
    )


def test_example_crash_persists_to_horizon_in_built_in_world(
    run_adam, shared_directory, tmp_path
):
    example = shared_directory / "spec/example-cyberattack.yaml"
    baseline_scenario = tmp_path / "calm.yaml"
    baseline_scenario.write_text(
        example.read_text().split("timeline:")[0] + "timeline: []"
    )
    stressed, baseline = (
        pd.read_parquet(
            tmp_path
            / "home/lake"
            / run_adam("run", scenario, "--keep-paths=1000")["runId"]
            / "paths.parquet"
        ).groupby("path")
        for scenario in (example, baseline_scenario)
    )
    fired = stressed.LIBOR_OIS_Spread.max() > 1.0
    ratio = (stressed.SP500_Index.last() / baseline.SP500_Index.last())[fired]
    assert ratio.median() == pytest.approx(0.85, abs=0.025)


def test_jsonschema_accepts_scenario_schema_and_example(shared_directory, pytestconfig):
    schema = json.loads(
        (pytestconfig.rootpath / "schemas/bssds.schema.json").read_text()
    )
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(
        yaml.safe_load(
            (shared_directory / "spec/example-cyberattack.yaml").read_text()
        ),
        schema,
    )
