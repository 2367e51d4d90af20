"""The lake, reports and workbooks, read by third-party libraries."""

import csv
import re
import shlex
from datetime import datetime
from html.parser import HTMLParser
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pytest
from markdown_it import MarkdownIt

LAKE_PAGE = (Path(__file__).parents[2] / "docs/lake.md").read_text()
SPECIAL_NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    "a|b *c* _d_ `e` ~~f~~ \\",
    "![g](h.png) [i](j) <k@l.mn>",
    "&lt; &#35; # 三菱",
]


def extract_examples(language):
    return re.findall(rf"```{language}\n(.*?)```", LAKE_PAGE, re.DOTALL)


@pytest.fixture
def runs(run_adam, tmp_path, monkeypatch):
    """The results of the commands in docs/lake.md. Changes directory to their workspace."""
    (commands,) = extract_examples("sh")
    results = [run_adam(*shlex.split(line)[1:]) for line in commands.splitlines()]
    monkeypatch.setenv("ADAM_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "home")
    return results


def test_pandas_example_matches_run_result(runs):
    (code,) = extract_examples("python")
    namespace = {}
    exec(code, namespace)  # noqa: S102
    portfolio = runs[-1]["portfolio"]
    assert str(namespace["peak"]["date"]) == portfolio["peakDate"]
    assert namespace["peak"]["mean"] == pytest.approx(portfolio["peakLoss"])
    assert namespace["holdings"].iloc[0]["name"] == "US equities"
    paths = namespace["run_directory"] / "paths.parquet"
    level = 0.8 * runs[-1]["variables"]["SP500_Index"]["start"]
    ((below_level_count,),) = duckdb.execute(
        "SELECT count(DISTINCT path) FROM read_parquet(?) WHERE SP500_Index < ?",
        [str(paths), level],
    ).fetchall()
    assert namespace["bear_markets"] == below_level_count / 1000 > 0.5


def test_duckdb_examples_match_run_results(runs):
    headlines, medians = (
        duckdb.sql(query).fetchall() for query in extract_examples("sql")
    )
    assert headlines == [
        (
            run["runId"],
            run["scenario"],
            *map(run["portfolio"].get, ["peakLoss", "peakVar99"]),
        )
        for run in sorted(runs, key=lambda run: -run["portfolio"]["peakLoss"])
    ]
    assert dict(medians) == pytest.approx(
        {run["runId"]: run["variables"]["SP500_Index"]["p50"] for run in runs},
        rel=1e-3,
    )


def test_lake_page_documents_every_column_and_type(runs):
    types = {"DATE": "date", "DOUBLE": "double", "VARCHAR": "string", "BIGINT": "int64"}
    for table in ["loss", "summary", "paths"]:
        schema = duckdb.sql(f"DESCRIBE 'lake/{runs[0]['runId']}/{table}.parquet'")
        for name, column_type, *_ in schema.fetchall():
            column = "each variable" if name in runs[0]["variables"] else f"`{name}`"
            assert re.search(rf"{column}[^|]*\| {types[column_type]} \|", LAKE_PAGE), (
                name
            )


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def special_names_run(run_adam, tmp_path):
    with open(tmp_path / "odd.csv", "w", newline="") as file:
        rows = [[name, "SP500_Index", 1000] for name in SPECIAL_NAMES]
        csv.writer(file).writerows([["name", "variable", "value"], *rows])
    return run_adam("run", "credit-crisis", "--portfolio", "odd.csv", "--paths", 200)


@pytest.mark.parametrize("name", ["report.html", "report.md"])
def test_report_renders_special_characters_literally(
    run_adam, special_names_run, tmp_path, name
):
    run_adam("report", special_names_run["runId"], name)
    text = (tmp_path / name).read_text()
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = ParsedPage(markdown.render(text) if name.endswith(".md") else text)
    assert set(SPECIAL_NAMES) <= set(page.texts)
    assert not page.tags & {"script", "a", "img", "link", "s"}
    assert not page.attributes & {"src", "href"}


def test_workbook_matches_run_and_has_no_formulas(
    run_adam, special_names_run, tmp_path
):
    run_adam("export", "last", "run.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "run.xlsx")
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert all(cell.data_type != "f" for cell in cells)
    assert [cell.value for cell in workbook["Positions"]["A"][1:]] == SPECIAL_NAMES
    overview = {row[0]: row[1] for row in workbook["Overview"].values}
    portfolio = special_names_run["portfolio"]
    assert overview["Peak date"] == datetime.fromisoformat(portfolio["peakDate"])
    assert overview["Stressed VaR 99% at peak"] == pytest.approx(portfolio["peakVar99"])
    assert sum(row[2] for row in list(workbook["Distribution"].values)[1:]) == 200


def test_position_losses_sum_to_fund_loss(run_adam, shared_directory, tmp_path):
    table = "data/fed/2026/2026_Final_Supervisory_Severely_Adverse_Domestic.csv"
    fund = shared_directory / "data/portfolios/LQD_holdings.csv"
    run = run_adam("run", shared_directory / table, "--portfolio", fund, "--paths", 200)
    run_adam("export", "last", "positions.csv", "--what", "positions")
    positions = pd.read_csv(tmp_path / "positions.csv")
    assert positions["peakLoss"].sum() == pytest.approx(run["portfolio"]["peakLoss"])
    assert positions["line"].is_unique
    run_adam("report", "last", "pack.html")
    assert (tmp_path / "pack.html").stat().st_size < 2_000_000
