"""The causal graph against networkx, pyoxigraph, SciPy and the specification's example."""

import itertools
import random
import re

import networkx as nx
import numpy as np
import pandas as pd
import pyoxigraph
import pytest
from scipy import stats

ACPS = "https://adam.system/ontologies/v20.0/causal#"


def load_graph(run_adam, model):
    links = run_adam("kg", "links", "--model", model)
    return nx.DiGraph((link["cause"], link["effect"]) for link in links)


def read_bif_edges(path):
    families = re.findall(r"probability \( (\S+) \| (.*?) \)", path.read_text())
    return {
        (parent, child) for child, parents in families for parent in parents.split(", ")
    }


def assert_matches_networkx(run_adam, model, graph, rng, case_count):
    latent_nodes = {node for node in graph if re.fullmatch("U_.+_.+", node)}
    nodes = sorted(set(graph) - latent_nodes)
    for _ in range(case_count):
        x, y, *given = rng.sample(nodes, rng.randint(2, min(6, len(nodes))))
        given_options = [argument for name in given for argument in ("--given", name)]
        result = run_adam("kg", "independent", x, y, *given_options, "--model", model)
        assert result["independent"] == nx.is_d_separator(graph, x, y, set(given))

        backdoor_graph = nx.restricted_view(graph, [], list(graph.out_edges(x)))
        allowed = set(nodes) - nx.descendants(graph, x) - {x, y}
        result = run_adam("kg", "adjust", x, y, "--model", model, "--limit", 50)
        sets = {frozenset(names) for names in result["sets"]}
        separator = nx.find_minimal_d_separator(
            backdoor_graph, x, y, restricted=allowed
        )
        assert bool(sets) == (separator is not None)
        if len(allowed) <= 10:
            candidates = itertools.chain.from_iterable(
                itertools.combinations(allowed, size)
                for size in range(len(allowed) + 1)
            )
            assert sets == {
                frozenset(z)
                for z in candidates
                if nx.is_minimal_d_separator(backdoor_graph, x, y, set(z))
            }
        for z in sets:
            assert z <= allowed and nx.is_minimal_d_separator(
                backdoor_graph, x, y, set(z)
            )


def test_imported_graphs_match_networkx(run_adam, shared_directory):
    files = sorted((shared_directory / "data/graphs").iterdir())
    assert len(files) >= 13
    for index, path in enumerate(files):
        run_adam("kg", "import", path, "--name", f"g{index}")
        graph = load_graph(run_adam, f"g{index}")
        if path.suffix == ".bif":
            assert set(graph.edges) == read_bif_edges(path)
        if path.suffix == ".gml":
            assert set(graph.edges) == set(nx.read_gml(path).edges)
        assert_matches_networkx(run_adam, f"g{index}", graph, random.Random(index), 8)


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs_match_networkx(run_adam, tmp_path, seed):
    rng = random.Random(seed)
    pairs = itertools.combinations([f"v{index}" for index in range(10)], 2)
    graph = nx.DiGraph(pair for pair in pairs if rng.random() < 0.3)
    nx.write_gml(graph, tmp_path / "g.gml")
    assert_matches_networkx(run_adam, "g.gml", graph, rng, 12)


def test_specification_queries_run_unmodified(run_adam, shared_directory):
    run_adam("kg", "import", shared_directory / "spec/example-2008-crisis.ttl")
    text = (shared_directory / "spec/adam-v20.txt").read_text()
    queries = re.findall(r"Query \d:.*?(PREFIX.*?WHERE.*?\}(?: \})?)", text, re.DOTALL)
    first, second, third = (run_adam("kg", "query", query) for query in queries)

    def extract_labels(results):
        rows = results["results"]["bindings"]
        return sorted(cell["value"] for row in rows for cell in row.values())

    collapse = "Mortgage-Backed Securities Value Collapse"
    assert extract_labels(first) == [collapse]
    assert extract_labels(second) == [collapse, "Subprime Mortgage Defaults"]
    constructed_quads = list(
        pyoxigraph.parse(third["text"], pyoxigraph.RdfFormat.TURTLE)
    )
    assert (
        sum(
            quad.predicate.value == ACPS + "hasDirectCause"
            for quad in constructed_quads
        )
        == 2
    )
    assert len(constructed_quads) == 6


@pytest.mark.parametrize("model", ["builtin", "crisis-2008"])
def test_pyoxigraph_loads_export_with_annotations(run_adam, tmp_path, model):
    run_adam("kg", "export", "out.ttl", "--model", model)
    store = pyoxigraph.Store()
    store.load(path=tmp_path / "out.ttl")
    rows = store.query(f"SELECT ?e ?c {{ << ?e ?p ?c >> <{ACPS}hasDataSource> ?s }}")
    pairs = {tuple(row[end].value.split("/")[-1] for end in "ce") for row in rows}
    assert pairs == set(load_graph(run_adam, model).edges)


def test_fisher_z_test_detects_missing_link(run_adam, tmp_path):
    noise = np.random.default_rng(1).normal(size=(3, 500))
    a = noise[0]
    b = a + noise[1]
    c = b + 0.25 * a + noise[2]
    pd.DataFrame({"a": a, "b": b, "c": c}).to_csv(tmp_path / "d.csv", index=False)
    (tmp_path / "g.dot").write_text("digraph { a -> b -> c }")
    result = run_adam("kg", "implied", "d.csv", "--model", "g.dot")
    precision = np.linalg.inv(np.cov([a, b, c]))
    partial_correlation = -precision[0, 2] / np.sqrt(precision[0, 0] * precision[2, 2])
    p_value = 2 * stats.norm.sf(abs(np.arctanh(partial_correlation)) * np.sqrt(500 - 4))
    (independence,) = result["independences"]
    assert independence["given"] == ["b"] and result["rejected"] == 1
    assert independence["test"]["association"] == pytest.approx(partial_correlation)
    assert independence["test"]["p"] == pytest.approx(p_value, rel=1e-4)
