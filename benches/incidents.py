"""Injects incidents into the retail orders and scores `investigate` on them, then times it against pandas.

python benches/incidents.py INCIDENTS [--adam BIN] [--first DATE]
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from decisions import AdamClient

UK = "United Kingdom"
SMALL_MARKETS = ["Germany", "France", "EIRE", "Spain", "Belgium"]
REVENUE_OPTIONS = ["--time", "InvoiceDate", "--metric", "sum(Quantity*UnitPrice)"]


def compute_revenue(orders: pd.DataFrame) -> float:
    return float((orders.Quantity * orders.UnitPrice).sum())


def score_injected_incidents(
    adam: AdamClient, orders: pd.DataFrame, first_date: str, directory: Path
) -> None:
    def investigate_window(table: pd.DataFrame, start: pd.Timestamp, days: int) -> Any:
        table.to_parquet(directory / "orders.parquet")
        window = [
            "--from",
            start.date(),
            "--to",
            (start + pd.Timedelta(days=days - 1)).date(),
        ]
        return adam(
            "investigate",
            directory / "orders.parquet",
            *REVENUE_OPTIONS,
            "--by",
            "Country",
            *window,
        )

    def score_result(result: Any, country: str, actual_impact: float) -> list[bool]:
        cause = (result["rootCauses"] or [{}])[0]
        is_correct = cause.get("where") == {"Country": country}
        low, high = cause.get("interval") or (0, 0)
        impact_low, impact_high = result["impact"]["interval"]
        return [
            is_correct,
            is_correct and cause["confidence"] >= 0.5,
            is_correct and low <= actual_impact <= high,
            impact_low <= actual_impact <= impact_high,
        ]

    rng = np.random.default_rng(1)
    dropped_scores = []
    mispriced_scores = []
    false_alarms = []
    for index, start in enumerate(pd.date_range(first_date, "2011-11-17", freq="5D")):
        in_window = orders.InvoiceDate.between(start, start + pd.Timedelta(days=21))
        is_dropped = (
            in_window & (orders.Country == UK) & (rng.random(len(orders)) < 0.5)
        )
        dropped_scores.append(
            score_result(
                investigate_window(orders[~is_dropped], start, 21),
                UK,
                -compute_revenue(orders[is_dropped]),
            )
        )
        country = SMALL_MARKETS[index % len(SMALL_MARKETS)]
        is_mispriced = in_window & (orders.Country == country)
        table = orders.assign(
            UnitPrice=orders.UnitPrice * np.where(is_mispriced, 0.1, 1)
        )
        mispriced_scores.append(
            score_result(
                investigate_window(table, start, 21),
                country,
                -0.9 * compute_revenue(orders[is_mispriced]),
            )
        )
        for days in 7, 21:
            false_alarms.append(
                any(
                    cause["confidence"] >= 0.5
                    for cause in investigate_window(orders, start, days)["rootCauses"]
                )
            )
    for name, trials in (
        ("Half of the UK's lines", dropped_scores),
        ("A tenth of the price", mispriced_scores),
    ):
        correct_count, confident_count, cause_coverage_count, impact_coverage_count = (
            np.sum(trials, axis=0)
        )
        print(
            f"{name}, of {len(trials)}: {correct_count} first, {confident_count} confident, {cause_coverage_count} inside the cause's interval, {impact_coverage_count} inside the impact's"
        )
    print(
        f"No incident: a confident cause in {sum(false_alarms)} of {len(false_alarms)} windows"
    )


def benchmark_investigations(
    adam: AdamClient, orders: pd.DataFrame, incidents: Path, directory: Path
) -> None:
    seconds = []
    for case in json.loads((incidents / "stalls/cases.json").read_text()):
        adam("investigate", incidents / "stalls" / case["file"], *case["arguments"])
        seconds.append(adam.seconds)
    print(f"Stalls: median {np.median(seconds):.3f} s, slowest {max(seconds):.3f} s")
    header, rows = orders.to_csv(index=False).split("\n", 1)
    for repeat_count in 1, 10:
        (file := directory / "orders.csv").write_text(
            f"{header}\n{rows * repeat_count}"
        )
        adam(
            "investigate",
            file,
            *REVENUE_OPTIONS,
            "--by",
            "Country",
            "--from",
            "2011-09-05",
            "--to",
            "2011-09-25",
        )
        start_time = time.perf_counter()
        table = pd.read_csv(
            file,
            usecols=["InvoiceDate", "Country", "Quantity", "UnitPrice"],
            parse_dates=["InvoiceDate"],
        )
        (table.Quantity * table.UnitPrice).groupby(
            [table.InvoiceDate.dt.normalize(), table.Country]
        ).sum()
        pandas_seconds = time.perf_counter() - start_time
        print(
            f"{len(table):,} rows: {adam.seconds:.2f} s; pandas reads and groups them in {pandas_seconds:.2f} s, {pandas_seconds / adam.seconds:.1f}×"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("incidents", type=Path)
    parser.add_argument("--adam", type=Path, default=Path("target/release/adam"))
    parser.add_argument(
        "--first", default="2011-04-04", help="the first window's start"
    )
    options = parser.parse_args()
    orders = pd.read_csv(
        options.incidents / "retail/online_retail.csv.gz",
        parse_dates=["InvoiceDate"],
        dtype={"InvoiceNo": str},
    )
    with tempfile.TemporaryDirectory() as name:
        adam = AdamClient(options.adam, Path(name) / "home")
        benchmark_investigations(adam, orders, options.incidents, Path(name))
        score_injected_incidents(
            adam,
            orders[["InvoiceDate", "Country", "Quantity", "UnitPrice"]],
            options.first,
            Path(name),
        )


if __name__ == "__main__":
    main()
