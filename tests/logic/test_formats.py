import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from pysdd.sdd import SddManager, Vtree

import semiprior as sp

CLEAN = "p cnf 4 3\n1 -2 0\n2 3 -4 0\n-1 4 0\n"
MODELS = sum(
    (a or not b) and (b or c or not d) and (not a or d)
    for a, b, c, d in itertools.product([False, True], repeat=4)
)


def load(tmp_path, text, name="f.cnf"):
    (tmp_path / name).write_bytes(text.encode())
    return sp.Rules.load(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "c made by hand\nc\n\np  cnf 4  3 \r\n 1 -2 0\r\nc between\n2\t3\n-4 0 -1 4 0\n%\n0\n\n",
        "\ufeff" + CLEAN.removesuffix(" 0\n"),
        CLEAN + "0\n",
    ],
)
def test_dimacs_as_found_in_the_wild(tmp_path, text):
    rules = load(tmp_path, text)
    assert (rules.labels, rules.count()) == (["x1", "x2", "x3", "x4"], MODELS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 0\n", ":1:1: expected the line `p cnf"),
        ("p cnf 2 1\n1 3 0\n", ":2:3: the header declares only 2"),
        ("p cnf 2 1\n1 x 0\n", ":2:3: expected a whole number"),
        ("p cnf 2 3\n1 0\n", "promises 3 clauses"),
        ("p cnf 2 2\n1 0\n0\n", "nothing satisfies"),
        ("p cnf 999999999 1\n1 0\n", "limit"),
    ],
)
def test_bad_dimacs(tmp_path, text, message):
    with pytest.raises(sp.RulesError, match=message):
        load(tmp_path, text)


@pytest.fixture
def sdd_path(tmp_path):
    manager = SddManager.from_vtree(Vtree(6, [3, 1, 6, 2, 5, 4], "balanced"))
    a, b, c, d = (manager.literal(variable) for variable in range(1, 5))
    manager.save(bytes(tmp_path / "f.sdd"), (a | ~b) & (b | c | ~d) & (~a | d))
    manager.vtree().save(bytes(tmp_path / "f.vtree"))
    return tmp_path / "f.sdd"


def test_an_sdd_means_what_its_clauses_do(sdd_path, tmp_path):
    diagram, clauses = sp.Rules.load(sdd_path), load(tmp_path, CLEAN.replace("4 3", "6 3"))
    assert (diagram.evaluator, diagram.count()) == ("circuit", 4 * MODELS)
    logits = torch.randn(5, 6, dtype=torch.float64)
    means = [sp.RulePrior(rules).posterior(logits).mean for rules in (diagram, clauses)]
    torch.testing.assert_close(*means)
    frame = diagram.decode(list(itertools.product([0, 1, -1], repeat=6)))
    assert (diagram.holds(frame) == clauses.holds(frame)).all()


def test_a_cut_or_mismatched_sdd_is_refused(sdd_path):
    whole = sdd_path.read_text()
    sdd_path.write_text(whole[: whole.rindex("D")])
    with pytest.raises(sp.RulesError, match="whole"):
        sp.Rules.load(sdd_path)
    sdd_path.write_text(whole)
    Vtree(6, [1, 2, 3, 4, 5, 6], "right").save(bytes(sdd_path.with_suffix(".vtree")))
    with pytest.raises(sp.RulesError, match="belong together"):
        sp.Rules.load(sdd_path)


def test_rules_from_a_list_of_labels():
    listed = pd.DataFrame(
        {"in": ['a "b"', "c;d", "c;d"], "n": [1, 7, 1], "f": [True, False, False]}
    )
    rules = sp.Rules.from_labels(listed)
    assert rules.count() == 3 and rules.holds(listed).all()
    assert not rules.holds(listed.assign(f=~listed.f)).any()
    assert sp.Rules.from_labels(np.eye(4, dtype=int)).count() == 4


EDGES = [("animal", "bird"), ("animal", "cat"), ("bird", "owl"), ("bird", "01/emu"), (None, "rock")]


@pytest.mark.parametrize(
    ("options", "count"),
    # With `animal` on, `cat` is free and the birds have 5 states; `rock` doubles it all.
    [({"allow_empty": True}, 22), ({}, 21), ({"single_path": True}, 4)],
)
def test_rules_from_a_hierarchy(options, count):
    rules = sp.Rules.from_hierarchy(EDGES, **options)
    assert rules.count() == count == sp.Rules.parse(rules.text).count()


def test_a_hierarchy_with_a_cycle_is_refused():
    with pytest.raises(sp.RulesError, match="cycle"):
        sp.Rules.from_hierarchy([*EDGES, ("owl", "animal")])
