"""The allocation with minimum expected shortfall, against HiGHS."""

import importlib

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("path_count", "asset_count", "level"),
    [(4000, 15, 0.95), (3000, 40, 0.99), (60, 5, 0.9), (700, 400, 0.95)],
)
def test_minimum_expected_shortfall_matches_highs(
    run_adam, shared_directory, tmp_path, monkeypatch, path_count, asset_count, level
):
    monkeypatch.syspath_prepend(shared_directory / "yardstick")
    peer = importlib.import_module("shortfall")
    returns = peer.sample(path_count, asset_count, seed=7)
    pd.DataFrame(returns).add_prefix("asset").to_csv(tmp_path / "r.csv")
    allocation = run_adam("hedge", "--returns", "r.csv", "--level", level)
    assert allocation["es"] == pytest.approx(peer.solve(returns, level), rel=2e-4)
    assert (
        sum(allocation["weights"].values()) == pytest.approx(1)
        and len(allocation["weights"]) == asset_count
    )
