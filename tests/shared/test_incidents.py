"""`detect` and `investigate` on labelled incidents, and against a real PostgreSQL."""

import importlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest

REVENUE_OPTIONS = [
    "--time",
    "InvoiceDate",
    "--metric",
    "sum(Quantity*UnitPrice)",
    "--by",
    "Country",
]
WINDOW_OPTIONS = ["--from", "2011-07-04", "--to", "2011-07-24"]
PASSWORD = "hunter2hunter2"


@pytest.mark.parametrize(
    ("name", "min_score"), [("petshop", 0.94), ("stalls", 0.7), ("change-points", 0.74)]
)
def test_labelled_cases_meet_minimum_score(
    shared_directory, adam_binary, tmp_path, monkeypatch, name, min_score
):
    monkeypatch.syspath_prepend(shared_directory / "yardstick")
    directory = shared_directory / "data/incidents" / name
    cases = json.loads((directory / "cases.json").read_text())
    score = importlib.import_module("incidents").score(
        adam_binary, directory, cases, os.environ | {"ADAM_HOME": str(tmp_path)}
    )
    assert (score.get("f1") or score["top1"] / len(cases)) >= min_score, score


@pytest.fixture
def find_root_causes(run_adam, tmp_path):
    """A function that returns the root causes with confidence of at least 0.5, in rank order."""

    def investigate_table(table, time, start, target, parents_by_variable):
        table.to_csv(tmp_path / "table.csv", index=False)
        edges = [
            f'"{cause}" -> "{effect}";'
            for effect, parents in parents_by_variable.items()
            for cause in parents.split(", ")
        ]
        (tmp_path / "graph.dot").write_text("digraph {" + "".join(edges) + "}")
        result = run_adam(
            "investigate",
            "table.csv",
            "--time",
            time,
            "--metric",
            f"mean({target})",
            "--from",
            start,
            "--graph",
            "graph.dot",
            "--target",
            target,
        )
        return [
            cause["variable"]
            for cause in result["rootCauses"]
            if cause["confidence"] >= 0.5
        ]

    return investigate_table


@pytest.fixture
def load_example(shared_directory):
    return lambda name: pd.read_csv(
        shared_directory / f"data/incidents/dowhy/{name}.csv"
    )


@pytest.mark.parametrize("days", [90, 365])
def test_attributes_profit_drop_to_page_views(find_root_causes, load_example, days):
    parents_by_variable = {
        "Page Views": "Shopping Event?, Ad Spend",
        "Sold Units": "Shopping Event?, Page Views, Unit Price",
        "Unit Price": "Shopping Event?",
        "Ad Spend": "Shopping Event?",
        "Operational Cost": "Ad Spend, Sold Units",
        "Revenue": "Unit Price, Sold Units",
        "Profit": "Revenue, Operational Cost",
    }
    table = pd.concat(
        [load_example("2021_Data")[:days], load_example("2022_First_Quarter")]
    )
    assert (
        find_root_causes(table, "Date", "2022-01-01", "Profit", parents_by_variable)[0]
        == "Page Views"
    )


def test_finds_both_supply_chain_causes(find_root_causes, load_example):
    parents_by_variable = {
        "submitted": "demand, constraint",
        "confirmed": "submitted",
        "received": "confirmed",
    }
    result = find_root_causes(
        load_example("supply_chain_week_over_week"),
        "week",
        "w2",
        "received",
        parents_by_variable,
    )
    assert sorted(result) == ["confirmed", "demand"]


@pytest.mark.parametrize("name", ["anomaly", "anomaly_1000"])
def test_attributes_website_latency_to_cache(find_root_causes, load_example, name):
    parents_by_variable = {
        "Website": "www",
        "www": "Auth Service, API",
        "Auth Service": "Customer DB",
        "API": "Customer DB, Product Service, Auth Service, Order Service",
        "Product Service": "Customer DB, Shipping Cost Service, Caching Service",
        "Caching Service": "Product DB",
        "Order Service": "Order DB",
    }
    parts = [
        load_example(f"rca_microservice_architecture_{part}")
        for part in ("latencies", name)
    ]
    table = pd.concat(parts, ignore_index=True).reset_index()
    assert (
        find_root_causes(table, "index", 10_000, "Website", parents_by_variable)[0]
        == "Caching Service"
    )


@pytest.fixture(scope="module")
def orders(shared_directory):
    """The directory of the retail orders with half of three weeks' UK rows dropped, and the dropped revenue."""
    table = pd.read_csv(
        shared_directory / "data/incidents/retail/online_retail.csv.gz",
        usecols=["Quantity", "InvoiceDate", "UnitPrice", "Country"],
    )
    is_dropped = (
        table.InvoiceDate.between("2011-07-04", "2011-07-25")
        & (table.Country == "United Kingdom")
        & (table.index % 2 == 0)
    )
    with tempfile.TemporaryDirectory() as directory:
        table[~is_dropped].to_csv(f"{directory}/orders.csv", index=False)
        yield Path(directory), (table.Quantity * table.UnitPrice)[is_dropped].sum()


@pytest.fixture(scope="module")
def database_url(orders):
    directory = orders[0]
    user = "postgres" if os.getuid() == 0 else None
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not bin_directory:
        pytest.skip("PostgreSQL is not installed")
    if user:
        shutil.chown(directory, user)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def run_command(*arguments):
        subprocess.run(
            arguments,
            cwd=directory,
            user=user,
            check=True,
            umask=0o077,
            stdout=subprocess.DEVNULL,
        )

    (directory / "password").write_text(PASSWORD)
    run_command(
        bin_directory / "initdb",
        "data",
        "-U",
        "ann",
        "--pwfile=password",
        "-A",
        "scram-sha-256",
        "--no-sync",
    )
    for name in "data/server", "untrusted":
        run_command(
            *f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -keyout {name}.key -out {name}.crt".split()
        )
    run_command(
        bin_directory / "pg_ctl",
        "start",
        "-D",
        "data",
        "-l",
        "log",
        "-o",
        f"-h 127.0.0.1 -p {port} -k {directory} -c ssl=on",
    )
    url = f"postgres://ann:{PASSWORD}@127.0.0.1:{port}/postgres"
    try:
        run_command(
            bin_directory / "psql",
            url,
            "-v",
            "ON_ERROR_STOP=1",
            "-c",
            'create table orders ("Quantity" int, "InvoiceDate" timestamp, "UnitPrice" numeric, "Country" text); create sequence counter',
            "-c",
            r"\copy orders from orders.csv csv header",
        )
        yield url
    finally:
        run_command(bin_directory / "pg_ctl", "stop", "-D", "data", "-m", "immediate")


def test_file_and_database_results_match(run_adam, orders, database_url, tmp_path):
    directory, dropped_revenue = orders
    tls_url = (
        f"{database_url}?sslmode=verify-full&sslrootcert={directory}/data/server.crt"
    )
    file_result, database_result = (
        run_adam("investigate", *source, *REVENUE_OPTIONS, *WINDOW_OPTIONS)
        for source in ([directory / "orders.csv"], [tls_url, "--table", "orders"])
    )
    file_cause, database_cause = (
        file_result["rootCauses"][0],
        database_result["rootCauses"][0],
    )
    assert (
        file_cause["where"] == database_cause["where"] == {"Country": "United Kingdom"}
    )
    assert file_cause["interval"][0] < -dropped_revenue < file_cause["interval"][1]
    assert database_cause["interval"] == pytest.approx(file_cause["interval"])
    assert database_cause["confidence"] == pytest.approx(file_cause["confidence"])
    run_adam(
        "profile", "save", "shop", database_url, "--table", "orders", *REVENUE_OPTIONS
    )
    stored = [
        path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file()
    ]
    assert not any(
        PASSWORD.encode() in text
        for text in [*stored, json.dumps(database_result).encode()]
    )


@pytest.mark.parametrize(
    ("options", "query", "expected_message"),
    [
        (
            "",
            'select "InvoiceDate", "Quantity", "UnitPrice", "Country" as "Countryy" from orders',
            "Countryy",
        ),
        ("", "select * from orders where nextval('counter') > 0", "read-only"),
        ("", "select orders.* from orders, pg_sleep(20)", "time limit of 3 s"),
        (
            "",
            "select orders.* from orders, pg_terminate_backend(pg_backend_pid())",
            "connection was lost",
        ),
        (
            "",
            "select * from orders where 1 = (select generate_series(1, 2))",
            "may only read",
        ),
        ("?sslrootcert={}/untrusted.crt", "select * from orders", "certificate"),
        (
            "?sslmode=require&sslrootcert={}/untrusted.crt",
            "select * from orders",
            "certificate",
        ),
    ],
)
def test_database_errors_state_cause_without_password(
    run_adam, orders, database_url, options, query, expected_message
):
    with pytest.raises(AssertionError, match=expected_message) as error:
        run_adam(
            "investigate",
            database_url + options.format(orders[0]),
            "--query",
            query,
            "--timeout",
            3,
            *REVENUE_OPTIONS,
            *WINDOW_OPTIONS,
        )
    message = str(error.value).split("\nassert ")[0]
    assert expected_message in message and PASSWORD not in message
    if "lost" in expected_message:
        assert (
            run_adam("investigations", "show", "i1")["timeline"][-1]["kind"] == "error"
        )


@pytest.fixture(scope="module")
def edge_case_database(database_url):
    """Sixty midnights in Tokyo, at 0.1 and then 0.2, and rows with an infinite time or amount."""
    table = """
        create table shop as
        select at, extract(epoch from at + '9h')::bigint as seconds,
               1000 * extract(epoch from at + '9h')::bigint as milliseconds,
               (case when at < '2024-02-10 00:00+09' then 0.1 else 0.2 end)::real as amount
        from generate_series(timestamptz '2024-01-01 00:00+09', '2024-02-29 00:00+09', '24h') at;
        insert into shop values ('infinity', null, null, 1), ('2024-01-05 00:00+09', null, null, 'Infinity');
        create view "My.Shop" as select * from shop;
        create view "Two Words" as select * from shop;
        create role "o@k" login password 'it''s?a@b' in role pg_read_all_data;
    """
    subprocess.run(
        ["psql", database_url, "-v", "ON_ERROR_STOP=1", "-c", table], check=True
    )
    return f"{database_url}?options=-cTimeZone%3DAsia/Tokyo"


@pytest.mark.parametrize(
    ("table", "time"),
    [("SHOP", "at"), ('public."My.Shop"', "seconds"), ("Two Words", "milliseconds")],
)
def test_identifiers_time_zones_and_types_follow_postgres(
    run_adam, edge_case_database, table, time
):
    options = [
        edge_case_database,
        "--table",
        table,
        "--time",
        time,
        "--metric",
        "sum(amount)",
    ]
    assert run_adam("detect", *options)["changePoints"] == ["2024-02-10"]
    result = run_adam("investigate", *options, "--from", "2024-02-10")
    assert result["impact"]["realized"] == pytest.approx(20 * 0.1, abs=1e-9)


def test_accepts_unescaped_password_without_storing_it(
    run_adam, edge_case_database, tmp_path
):
    address = edge_case_database.split("@")[1]
    options = ["--table", "shop", "--time", "at", "--metric", "count()"]
    for url in (
        f"postgres://o@k:it's?a@b@{address}",
        f"postgres://{address}&user=o@k&password=it's?a@b",
    ):
        run_adam("investigate", url, *options, "--from", "2024-02-10")
    stored = [path for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert not any(b"s?a@b" in path.read_bytes() for path in stored)


def test_natural_language_request_selects_database_table(
    run_adam, edge_case_database, database_url, monkeypatch
):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    tables = run_adam("ask", f"look for anomalies in {database_url}")["choices"]
    assert len(tables) == 4 and not any(PASSWORD in choice for choice in tables)
    number = 1 + [choice.endswith("--table orders") for choice in tables].index(True)
    assert "sum(Quantity*UnitPrice)" in run_adam("ask", number)["choices"][0]

    date_range = "between 4 July 2011 and 24 July 2011"
    result = run_adam(
        "ask", f"why did revenue drop in orders at {database_url} {date_range}?"
    )
    assert result["result"]["rootCauses"][0]["where"] == {"Country": "United Kingdom"}
