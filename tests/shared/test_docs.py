"""Runs the shell examples of each page in order, on real files under the names that the page gives them."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FED_PREFIX = "fed/2026/2026_Final_Supervisory_"
EXAMPLE_FILES = {
    "Severely_Adverse_Domestic.csv": FED_PREFIX + "Severely_Adverse_Domestic.csv",
    "Severely_Adverse_International.csv": FED_PREFIX
    + "Severely_Adverse_International.csv",
    "LQD_holdings.csv": "portfolios/LQD_holdings.csv",
    "holdings.csv": "portfolios/IVV_holdings.csv",
    "weights.xlsx": "portfolios/holdings-daily-us-en-spy.xlsx",
    "desks/bonds.csv": "portfolios/LQD_holdings.csv",
    "desks/shares.csv": "portfolios/IVV_holdings.csv",
    "spx.csv": "history/spx_stooq.csv",
    "vix.csv": "history/vix-daily.csv",
    "history": "history",
    "prices": "history",
    "fed": "fed",
}


def extract_shell_script(page):
    blocks = re.findall(
        r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )
    return "".join(block for block in blocks if not block.startswith("cargo"))


def save_named_files(page, directory):
    """Writes each example whose first line is a file name comment, such as `# strait.yaml`."""
    examples = re.findall(
        r"^```\w+\n(# (\w+\.\w+)\n.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )
    for text, name in examples:
        (directory / name).write_text(text)


def write_example_inputs(directory, data):
    (directory / "desks").mkdir()
    for name, source in EXAMPLE_FILES.items():
        (shutil.copytree if (data / source).is_dir() else shutil.copy)(
            data / source, directory / name
        )
    pd.read_csv(data / "history/DGS10.csv").to_excel(
        directory / "rates.xlsx", index=False
    )
    point = '{"type": "Feature", "properties": {"name": "Dover"}, "geometry": {"type": "Point", "coordinates": [1.3, 51.1]}}'
    (directory / "ports.geojson").write_text(
        f'{{"type": "FeatureCollection", "features": [{point}]}}'
    )

    rng = np.random.default_rng(1)
    days = pd.date_range("2026-01-01", periods=120)
    orders = pd.MultiIndex.from_product(
        [days, ["FR", "DE"], ["tea", "jam"]], names=["date", "country", "product"]
    ).to_frame()
    orders = orders.assign(quantity=rng.poisson(100, len(orders)), price=3.0)
    orders.loc[(orders.country == "FR") & (orders.date >= days[100]), "price"] = 1.0
    orders.to_csv(directory / "orders.csv", index=False)
    database_latency = rng.normal(20, 1, 1100) + 30 * (np.arange(1100) >= 1000)
    services = {
        "database": database_latency,
        "checkout": database_latency + rng.normal(5, 1, 1100),
    }
    calls = (
        pd.DataFrame(services)
        .rename_axis("t")
        .reset_index()
        .melt("t", var_name="service", value_name="latency")
    )
    calls.assign(calls=10).to_csv(directory / "calls.csv", index=False)
    (directory / "services.dot").write_text("digraph { database -> checkout }")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if extract_shell_script(page)],
    ids=lambda page: page.name,
)
def test_documented_commands_succeed(page, adam_binary, shared_directory, tmp_path):
    write_example_inputs(tmp_path, shared_directory / "data")
    save_named_files(page, tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/adam").symlink_to(adam_binary)
    environment = {
        "ADAM_HOME": str(tmp_path / "home"),
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
    }
    # The shell does not stop for a failure to the left of &&.
    shell_script = extract_shell_script(page).replace(" && ", "; ")
    process = subprocess.run(
        ["bash", "-exc", shell_script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr[-2000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documentation_links_resolve(page):
    for file, heading in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        titles = (
            re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            if heading
            else [""]
        )
        assert heading in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
        ], f"{file}#{heading}"
