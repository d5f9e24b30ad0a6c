"""Paths as users meet them."""

import json
import math
import runpy
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import semiprior as sp
from tests.export.test_onnx import assert_same

TRIANGLE = [("a", "b"), ("b", "c"), ("a", "c")]


def grid(size):
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(size, size))


def is_simple_path(graph, flags, start, end):
    chosen = nx.Graph([edge for edge, flag in zip(graph.edges, flags, strict=False) if flag])
    chosen.add_nodes_from([start, end])
    paths = list(nx.all_simple_paths(chosen, start, end))
    return len(paths) == 1 and len(paths[0]) - 1 == chosen.number_of_edges()


@pytest.mark.parametrize(("size", "count"), [(4, 184), (6, 1_262_816)])
def test_published_counts_and_simple_modes_and_samples(frontier_only, size, count):
    graph, end = grid(size), size * size - 1
    rules = sp.Rules.from_graph(graph, 0, end)
    logits = 1 + 3 * torch.randn(16, rules.width, generator=torch.Generator().manual_seed(0))
    posterior = sp.RulePrior(rules).posterior(logits)
    assert rules.count() == count
    for flags in [*posterior.mode, *posterior.sample((2,)).flatten(0, 1)]:
        assert is_simple_path(graph, flags, 0, end)


def test_a_large_grid_of_one_way_edges(frontier_only):
    rules = sp.Rules.from_graph(list(grid(14).edges), 0, 195, directed=True)
    assert rules.count() == math.comb(26, 13)


def test_with_the_ends_as_inputs_the_mode_is_the_shortest_path(frontier_only):
    graph, rng = nx.grid_2d_graph(4, 4), np.random.default_rng(0)
    rules, nodes = sp.Rules.from_graph(graph), list(graph)
    pairs = [(nodes[a], nodes[b]) for a, b in rng.integers(16, size=(20, 2))]
    costs = rng.random(rules.width)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, costs, strict=True)), "cost")
    known = rules.encode(pd.DataFrame(pairs, columns=["start", "end"]))
    modes = sp.RulePrior(rules).posterior(-torch.tensor(costs).expand(20, -1), known).mode
    for flags, pair in zip(modes[:, : rules.width].numpy(), pairs, strict=True):
        assert is_simple_path(graph, flags, *pair)
        assert flags @ costs == pytest.approx(nx.dijkstra_path_length(graph, *pair, "cost"))


def test_with_other_rules(frontier_only):
    graph = grid(4)
    text = sp.Rules.from_graph(graph).text
    labels = ", ".join(f"edge[{tail}, {head}]" for tail, head in graph.edges)
    text += f"derived length in 0..24\nlength = count({labels})\nlength <= 6\nstart < end\n"
    rules = sp.Rules.parse(text + "not edge[5, 6]")
    graph.remove_edge(5, 6)
    pairs = [(start, end) for end in graph for start in range(end)]
    assert rules.count() == sum(len(list(nx.all_simple_paths(graph, *p, 6))) for p in pairs)


def test_a_soft_path_weighs_down_the_rest(frontier_only):
    text = sp.Rules.from_graph(grid(4), 0, 15).text.replace("path(", "soft 0.9: path(")
    rules = sp.Rules.parse(text)
    nothing = torch.zeros(1, 24, dtype=torch.long)
    found = sp.RulePrior(rules).posterior(nothing.double()).log_prob(nothing)
    assert found.item() == pytest.approx(-math.log(9 * 184 + 2**24 - 184), abs=1e-9)


def test_a_column_for_each_node_names_the_next(frontier_only):
    edges = "{after[i] = j: i -> j for i in 0..4, j in 1..5}"
    rules = sp.Rules.parse(f"label after[0..4] in 0..5\npath({edges}, from 0 to 5)")
    assert rules.count() == sum(math.perm(4, stops) for stops in range(5))


def test_holds_sees_a_stray_cycle_and_fills_in_gaps():
    rules = sp.Rules.from_graph([*TRIANGLE, ("c", "d"), ("d", "e")], "d", "e")
    rows = [[0, 0, 0, 0, 1], [1, 1, 1, 0, 1], [None, None, 0, None, 1], [1, None, None, None, None]]
    assert rules.holds(pd.DataFrame(rows, columns=rules.labels)).tolist() == [1, 0, 1, 0]


@pytest.mark.filterwarnings("ignore:.*blocks")
def test_past_the_budget_the_solver_finds_the_same_paths():
    exact = sp.Rules.from_graph(grid(4))
    rules = sp.Rules.from_graph(grid(4), budget=sp.Budget(size=100))
    logits = torch.randn(3, 24, generator=torch.Generator().manual_seed(0))
    known = rules.encode(pd.DataFrame({"start": [0, 5, 9], "end": [15, 3, 9]}))
    posterior = sp.RulePrior(rules).posterior(logits, known)
    assert not posterior.exact
    assert torch.equal(posterior.mode, sp.RulePrior(exact).posterior(logits, known).mode)
    for flags in posterior.sample():
        assert is_simple_path(
            grid(4), flags[:24], *(rules.values["start"][at] for at in flags[24:])
        )


def test_from_a_table_of_edges_to_a_model_that_needs_it_no_more(run):
    graph, rng = grid(3), np.random.default_rng(0)
    nx.to_pandas_edgelist(graph, "from", "to").to_csv("edges.csv", index=False)
    Path("p.rules").write_text('input a, b in 0..8\npath(undirected "edges.csv", from a to b)\n')
    found = json.loads(run("rules check p.rules --json").out)
    paths = sum(len(list(nx.all_simple_paths(graph, a, b))) for a in graph for b in graph)
    assert (found["count"], found["evaluator"], found["implied"]) == (paths, "circuit", [])

    rules = sp.Rules.load("p.rules")
    table = pd.DataFrame(rng.integers(9, size=(40, 2)), columns=["a", "b"]).assign(x=rng.random(40))
    labels = sp.constrain(rules, rng.random((40, 12)), table).labels
    model = sp.SemiSupervisedClassifier(rules, "supervised", steps=10, random_state=0)
    model.fit(table, labels).save("m")
    Path("edges.csv").unlink()
    predicted = sp.load("m").predictions(table).labels
    for flags, start, end in zip(predicted.to_numpy(), table.a, table.b, strict=True):
        assert is_simple_path(graph, flags, start, end)
    run("export m --out m.onnx")
    assert_same("m.onnx", model, table)


def test_the_forms_of_a_graph():
    frame = pd.DataFrame(TRIANGLE, columns=["from", "to"])
    assert sp.Rules.from_graph(frame).text == sp.Rules.from_graph(TRIANGLE).text
    assert sp.Rules.from_graph(TRIANGLE).labels == ["edge[a,b]", "edge[b,c]", "edge[a,c]"]
    assert sp.Rules.from_graph(frame.assign(label=["x", "for", "z"])).labels == ["x", "for", "z"]
    assert sp.Rules.from_graph(nx.DiGraph(TRIANGLE), "b").count() == 2
    assert sp.Rules.from_graph([("start", "end")], end="end").count() == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[]], "no edge"),
        ([{"a": ["b", "c"]}], "is no graph"),
        ([[("a", "b", 3)]], r"no \(from, to\) pair"),
        ([[("a", None)]], "cannot be a node"),
        ([[(1, 2), ("1", 3)]], "both be called"),
        ([[("a", "b"), ("b", "a")]], "listed twice"),
        ([TRIANGLE, "a", "z"], "the end of the path, 'z', is on no edge"),
        ([nx.DiGraph(TRIANGLE), "c", "a"], "nothing satisfies"),
        ([pd.DataFrame({"source": [1], "target": [2]})], "`from` and `to`"),
    ],
)
def test_bad_graphs(arguments, message):
    with pytest.raises(sp.RulesError, match=message):
        sp.Rules.from_graph(*arguments)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ('path("e.csv", from a to b)', "undirected"),
        ('path(directed "none.csv", from a to b)', "none.csv"),
        ('path(directed "e.csv", from a to b)', "e.csv:3: `to` is empty"),
        ("path({x: a <-> b})", "Write it as in"),
        ("path({x: a <-> b}, from a)", "give the ends"),
        ("path({x: a <-> bread}, from a to braed)", "Did you mean `bread`"),
        ("path({x: a}, from a to b)", "joins two nodes"),
        ("path({x and y: a <-> b}, from a to b)", "one column chooses"),
        ("path({x: a <-> b}, from a to y)", "holds no nodes"),
        ("path({x: a <-> b}, from a to k)", "a node `c`"),
        ("path({x: a <-> k}, from a to k)", "both a node and a column"),
    ],
)
def test_bad_rules(tmp_path, rule, message):
    (tmp_path / "e.csv").write_text("from,to\na,b\nb,\n")
    with pytest.raises(sp.RulesError, match=message):
        sp.Rules.parse(f"label x, y\ninput k in {{a, b, c}}\n{rule}", tmp_path)


def test_its_words_are_still_free_as_names():
    text = "label path, from, to, between, directed\npath -> (to or directed)\nfrom <-> between"
    assert sp.Rules.parse(text).count() == 14


def test_fuzzy_logic_refuses():
    with pytest.raises(sp.RulesError, match="fuzzy logic cannot take `path`"):
        sp.FuzzyPrior(sp.Rules.from_graph(TRIANGLE, "a", "c"))


def test_the_example_learns_shortest_paths():
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "paths.py"))
    assert example["after"] > 0.8 > example["before"]


def test_stored_rules_keep_their_meaning():
    rules = sp.Rules.load(Path(__file__).parents[2] / "stored" / "structure-2.rules")
    assert sorted(rules.listed(9).tolist()) == [[0, 0, 1, 1, 1], [1, 0, 0, 0, 1], [1, 1, 0, 1, 2]]


def test_a_table_of_edges_as_a_spreadsheet_saves_it(tmp_path):
    rule = 'path(undirected "e.csv", from 1 to 3)'
    (tmp_path / "e.csv").write_text("From;To\n1.0;2\n２;3\n1;3.00\n", "utf-8")
    assert sp.Rules.parse(rule, tmp_path).labels == ["edge[1,2]", "edge[2,3]", "edge[1,3]"]
    (tmp_path / "e.csv").write_text("from,to\n1,2\n2,#N/A\n1,3\n")
    with pytest.raises(sp.RulesError, match=r"e\.csv:3: `#N/A` is no node"):
        sp.Rules.parse(rule, tmp_path)
