"""Rules from Python objects mean what the same Python means on plain values."""

import itertools
import math
import operator
import random
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import semiprior as sp

DOMAINS = {"p": (False, True), "q": (False, True), "m": (-1, 0, 2), "n": (0, 1, 2)}
DOMAINS |= {"word": ("m", "p q", "0")}
ROWS = pd.DataFrame(itertools.product(*DOMAINS.values()), columns=list(DOMAINS), dtype=object)
COLUMNS = {name: sp.Label(name, values) for name, values in DOMAINS.items()}
RELATIONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
CONNECTIVES = [(each, each) for each in (operator.and_, operator.or_, operator.xor, *RELATIONS)]
CONNECTIVES += [(sp.implies, lambda premise, conclusion: ~premise | conclusion)] * 3


def column(name, kind):
    return COLUMNS[name], ROWS[name].to_numpy(kind)


def number(rng, depth):
    """An expression, and its value on each row."""
    if depth == 0:
        return column(rng.choice("pmn"), int)
    (ours, values), (other, others) = number(rng, depth - 1), number(rng, rng.randrange(depth))
    (test, truths), factor = condition(rng, depth - 1), rng.choice([-2, 0, 1, np.int64(3)])
    return rng.choice(
        [
            (ours + other, values + others),
            (ours - other, values - others),
            (-ours, -values),
            (factor * ours, factor * values),
            (factor - ours * factor, factor - values * factor),
            (sum([ours, test, other]), values + truths + others),
            (sum([ours]), values),
            (sp.count(test, [True, test]), 1 + 2 * truths),
        ]
    )


def condition(rng, depth):
    if depth == 0:
        (word, words), (m, ms) = column("word", object), column("m", object)
        tests = [(word == "m", words == "m"), (word != m, words != ms), (m == -1, ms == -1)]
        tests += [(word.isin(["0", "p q"]), words != "m")]
        p, ps = column("p", bool)
        return rng.choice([(p, ps), (p == 0, ~ps), column("q", bool), *tests])
    (ours, truths), (other, others) = condition(rng, depth - 1), condition(rng, depth - 1)
    (left, lefts), (right, rights) = number(rng, depth - 1), number(rng, depth - 1)
    (build, compute), relation = rng.choice(CONNECTIVES), rng.choice(RELATIONS)
    return rng.choice(
        [
            *[(build(ours, other), compute(truths, others))] * 4,
            (~ours, ~truths),
            (relation(left, right), relation(lefts, rights)),
            (relation(np.int64(0), left), relation(0, lefts)),
            (relation(ours, left), relation(truths, lefts)),
            ((left + 1).isin(range(2)), (lefts == -1) | (lefts == 0)),
            (sp.any_of(ours, False, other), truths | others),
            (sp.all_of(each for each in (ours, other)), truths & others),
            (sp.distinct(left, right), lefts != rights),
        ]
    )


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_operators_mean_what_they_do_on_values(seed):
    rule, truths = condition(random.Random(seed), 3)
    if truths.any():
        assert sp.Rules.build(COLUMNS, rule).holds(ROWS).tolist() == truths.tolist()
    else:
        with pytest.raises(sp.RulesError, match="nothing satisfies"):
            sp.Rules.build(COLUMNS, rule)


WORDS = "label input derived soft not in count true false text number about expect contains path"
texts = st.one_of(
    st.sampled_from(
        [*WORDS.split(), "x[0]", "x[01]", "x[0,1]", "007", "1", "yes", "a#b", "(", "]"]
    ),
    st.text("`\"', \\#[]é\u2028", min_size=1, max_size=4),
    st.text(st.characters(exclude_characters="\r\n", codec="utf-8"), min_size=1, max_size=5),
).map(lambda text: unicodedata.normalize("NFC", text))
values = texts.filter(lambda text: text == text.strip()) | st.integers(-(10**12), 10**12)
values |= st.floats(-1e9, 1e9).filter(lambda number: not number.is_integer())


@pytest.mark.slow
@settings(max_examples=120)
@given(
    st.lists(texts, min_size=4, max_size=4, unique=True),
    st.lists(values, min_size=2, max_size=4, unique_by=str),
)
def test_any_name_or_value_survives(names, values):
    if names[1] == names[1].strip() and names[1] not in map(str, values):
        values = [*values, names[1]]  # a word that is both a value and a column
    one, twin = sp.Label(names[0], values), sp.Derived(names[1], values)
    flags, prose = sp.Label.array(f"{names[2]} ", 2), sp.Input(names[3], str)
    built = sp.Rules.build(
        [one, twin, flags, prose],
        one == twin,
        flags == [one == values[0], twin.isin(values[1:])],
        sp.soft(sp.implies(prose.contains("free"), flags[0])),
    )
    rules = sp.Rules.parse(built.text)
    assert rules.names == [names[0], names[1], f"{names[2]} [0]", f"{names[2]} [1]"]
    assert rules.inputs == [names[3]]
    assert [(type(v), v) for v in rules.values[names[0]]] == [(type(v), v) for v in values]
    expected = [[at, at, at == 0, at > 0] for at in range(len(values))]
    assert sorted(rules.listed(10).tolist()) == expected


def test_arrays_are_sliced_compared_and_multiplied_as_in_numpy():
    cell, given = sp.Label.array("cell", (3, 3), range(3)), sp.Input.array("given", 3, range(-1, 3))
    lines = [sp.distinct(line) for line in [*cell, *cell.T]]
    assert sp.Rules.build(cell, lines).count() == 12
    rules = sp.Rules.build([given, cell], lines, sp.implies(given >= 0, cell[0] == given))
    assert rules.text.startswith("input given[0..2] in -1..2\nlabel cell[0..2, 0..2] in 0..2\n")
    assert rules.count() == 12 * 2**3
    chosen = sp.Label.array("x", (2, 3))
    assert sp.Rules.build(chosen, chosen.sum(axis=1) == [1, 2]).count() == 9
    assert sp.Rules.build(chosen, chosen[0] @ [4, 2, 1] < np.int64(5), ~chosen[1]).count() == 5


def test_a_long_sum_is_not_nested():
    x = sp.Label.array("x", 1200)
    assert len(sp.Rules.build(x, sum(x) <= 1).theory.rules) == 1


def test_every_kind_of_statement_equals_its_text(tmp_path):
    (tmp_path / "pairs.csv").write_text("kind,size\nham,1\nspam,1\nspam,2\n")
    kind, age = sp.Label("kind", ["ham", "spam"]), sp.Input("age", float)
    message, urgent = sp.Input("message", str), sp.Label("urgent")
    built = sp.Rules.build(
        [kind, age, message, urgent, "label size in 1..2"],
        sp.implies(age < 0.5, ~urgent),
        sp.soft([urgent, kind == "ham"], 0.8),
        sp.soft(sp.implies(message.matches(r'"\d+'), kind == "spam")),
        f"expect 13%: {urgent | (kind == 'spam')} and urgent",
        """
        about urgent: "needs an answer today"
        allow rows of "pairs.csv"
        """,
        base=tmp_path,
    )
    assert built.names == ["kind", "age", "urgent", "size"] and built.count() == 3 * 3
    assert built.theory.soft_logits == pytest.approx([math.log(0.25)] * 2)
    assert [rule.place.quote for rule in built.knowledge.heuristics] == [
        r'soft: message matches """\d+" -> kind = "spam"'
    ]
    (share,) = built.knowledge.expectations
    assert share.rule.place.quote == 'expect 13%: (urgent or kind = "spam") and urgent'
    assert len(built.knowledge.descriptions) == 1


def test_a_model_with_built_rules_is_saved_and_read(tmp_path):
    big, kind = sp.Label("is `big`"), sp.Label("kind", ['6" nail', "tack"])
    rules = sp.Rules.build([big, kind], big == (kind != "tack"))
    labels = pd.DataFrame({big.name: [True, False] * 4, "kind": ['6" nail', "tack"] * 4})
    model = sp.SemiSupervisedClassifier(rules, method="supervised", steps=5)
    model.fit(np.arange(8)[:, None] % 2, labels).save(tmp_path / "m")
    assert sp.load(tmp_path / "m").rules_.text == rules.text


def doubled(expression, times):
    for _ in range(times):
        expression = expression | expression
    return expression


P, Q, M, N, WORD = COLUMNS.values()
X = sp.Label.array("x", 2)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: P and Q, "Write `&`"),
        (lambda: not P, "Write `&`"),
        (lambda: Q if M > 0 else P, "whether `m > 0` is true"),
        (lambda: 0 < M < 2, r"\(0 < x\) & \(x < 9\)"),
        (lambda: any(X), "sp.any_of"),
        (lambda: X.all(), "sp.all_of"),
        (lambda: M in [0, 2], "isin"),
        (lambda: "free" in sp.Input("t", str), "contains"),
        (lambda: sp.Input("t", str) == "free", "is text"),
        (lambda: P >> Q, "sp.implies"),
        (lambda: M == 0 & P, "need brackets"),
        (lambda: P | WORD == "m", "`word` is not yes/no"),
        (lambda: P | Q == 0, "do not compare"),
        (lambda: WORD == "p g", "Did you mean `p q`"),
        (lambda: WORD.isin("m"), "takes a list"),
        (lambda: M + math.nan, "finite number"),
        (lambda: M < "two", "expected a number"),
        (lambda: sp.count(M), "not yes/no"),
        (lambda: sp.soft(0.9, P), "probability comes last"),
        (lambda: sp.soft("p -> q", 0.9), "write the `soft` too"),
        (lambda: sp.Label("two\nlines"), "line break"),
        (lambda: sp.Label("digit", 10), r"range\(10\)"),
        (lambda: sp.Label("size", float), "Only an input"),
        (lambda: sp.Label("k", [True, "maybe"]), "only together"),
        (lambda: sp.Label("k", itertools.count()), "limit of 20,000"),
        (lambda: sp.Label.array("x", range(10)), "values come after the shape"),
        (lambda: sp.Label.array("x", (10**6, 10**6)), "limit of 100,000"),
        (lambda: sp.Rules.build(P, Q, P | Q), "does not list it"),
        (lambda: sp.Rules.build(P, M), "first argument"),
        (lambda: sp.Rules.build(P | Q), "lists the columns"),
        (lambda: sp.Rules.build(sp.Input("p"), P), "lists `input p`"),
        (lambda: sp.Rules.build([P, P]), "already declared"),
        (lambda: sp.Rules.build([P, Q], P is Q), "just False"),
        (lambda: sp.Rules.build([M, N], M * N == 2), "sums are linear"),
        (lambda: sp.Rules.build(P, sp.soft(P, 90)), "between 0 and 1"),
        (lambda: str(doubled(sp.Label("x" * 1000), 60)), "longer than the limit"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(sp.RulesError, match=message):
        misuse()
