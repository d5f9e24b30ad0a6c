"""A hierarchy means the same in every form, and what could mean two things is refused."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import semiprior as sp

# Names of two letters, which unpack as pairs.
PAIRS = [("an", "bi"), ("an", "fi"), ("bi", "ow")]
ROOTED = [*PAIRS, (None, "pl")]


def graph(kind):
    built = kind(PAIRS)
    built.add_node("pl")
    return built


FORMS = {
    "pairs": ROOTED,
    "array": np.array(ROOTED, object),
    "mapping": {"an": ["bi", "fi"], "bi": ("ow",), "pl": []},
    "sets": {"an": {"bi", "fi"}, "bi": {"ow"}, None: {"an", "pl"}},
    "nested": {"an": {"bi": {"ow": {}}, "fi": None}, "pl": {}},
    "mixed": {"an": [{"bi": ["ow"]}, "fi"], "pl": None},
    "graph": graph(nx.DiGraph),
    "multigraph": graph(nx.MultiDiGraph),
    "adjacency": nx.to_dict_of_lists(graph(nx.DiGraph)),
    "table": pd.DataFrame(ROOTED, columns=["parent", "child"])[["child", "parent"]],
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_allows_what_the_tree_does(form):
    rows = itertools.product([False, True], repeat=5)
    table = pd.DataFrame(rows, columns=["an", "bi", "fi", "ow", "pl"])
    valid = table.eval("(an or pl) and bi <= an and fi <= an and ow <= bi")
    rules = sp.Rules.from_hierarchy(FORMS[form])
    assert sorted(rules.labels) == list(table.columns)
    assert rules.holds(table).tolist() == valid.tolist()


def test_a_graphs_edges_are_pairs():
    edges = nx.DiGraph(PAIRS).edges
    assert sp.Rules.from_hierarchy(edges).text == sp.Rules.from_hierarchy(PAIRS).text


def test_a_sets_children_come_in_a_fixed_order():
    assert sp.Rules.from_hierarchy({"a": set("hgfedcb")}).labels == list("abcdefgh")


@pytest.mark.parametrize(
    ("hierarchy", "labels"),
    [
        ({0: [1, 2]}, ["0", "1", "2"]),
        (nx.DiGraph([((0, 0), (0, 1)), ((0, 0), 2.5)]), ["(0, 0)", "(0, 1)", "2.5"]),
        (pd.DataFrame({"parent": [np.nan, 0, 0], "child": [0, 1, 2]}), ["0", "1", "2"]),
    ],
)
def test_nodes_need_not_be_strings(hierarchy, labels):
    rules = sp.Rules.from_hierarchy(hierarchy)
    assert (rules.labels, rules.count()) == (labels, 4)


def holding_itself():
    mapping = {}
    mapping["a"] = mapping
    return mapping


@pytest.mark.parametrize(
    ("hierarchy", "message"),
    [
        ({"ow": "bi", "bi": "an"}, "unclear which is the parent"),
        ({2: 1}, "unclear which is the parent"),
        (nx.Graph(PAIRS), "undirected"),
        (["an", "bi"], "no .parent, child. pair"),
        ([("a", "b", "c")], "no .parent, child. pair"),
        ([{"a", "b"}], "no .parent, child. pair"),
        ([("a", ["b", "c"])], "cannot be a node"),
        ([("a", None)], "cannot be a node"),
        ([(1, 2), ("1", 3)], "both be the label `1`"),
        (pd.DataFrame(PAIRS), "`parent` and `child`"),
        ("tree.txt", "no hierarchy"),
        (None, "no hierarchy"),
        ({}, "no edge"),
        ({"a": ["b"], "b": ["a"]}, "cycle"),
        (holding_itself(), "cycle"),
    ],
)
def test_what_cannot_be_read_is_refused(hierarchy, message):
    with pytest.raises(sp.RulesError, match=message):
        sp.Rules.from_hierarchy(hierarchy)


def test_leaves_alone_are_labels_where_one_rules_the_others_out():
    edges = [("metal", "bolt"), ("metal", "nut"), ("wood", "peg")]
    leaves = np.arange(30) % 3
    X = 5 * np.eye(3)[leaves] + np.random.default_rng(0).normal(size=(30, 3)) / 2
    y = pd.DataFrame(
        {leaf: np.where(leaves == at, "yes", None) for at, (_, leaf) in enumerate(edges)}
    )
    y = y.assign(metal=None, wood=None)

    def fitted(single_path):
        rules = sp.Rules.from_hierarchy(edges, single_path=single_path)
        return sp.SemiSupervisedClassifier(rules, "supervised", steps=60, random_state=0).fit(X, y)

    assert ((fitted(True).predict(X).metal == "yes") == (leaves < 2)).all()
    with pytest.raises(sp.DataError, match="only one class"):
        fitted(False)
