import itertools
import math

import numpy as np
import pandas as pd
import pytest

import semiprior as sp

ABC = "label a, b, c\n"


def valid_rows(rules):
    rows = list(itertools.product(*rules.values.values()))
    holds = rules.holds(pd.DataFrame(rows, columns=rules.names))
    return {row for row, valid in zip(rows, holds, strict=True) if valid}


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (ABC + "not a and b or c", lambda a, b, c: ((not a) and b) or c),
        (ABC + "a -> b -> c", lambda a, b, c: not a or not b or c),
        (ABC + "a or b -> c <-> a", lambda a, b, c: (not (a or b) or c) == a),
        (ABC + "a = yes and b != 1 or c = a", lambda a, b, c: (a and not b) or c == a),
        (ABC + "a + b <= c", lambda a, b, c: a + b <= c),
        (ABC + "count(a, b, not c) in {0, 2}", lambda a, b, c: a + b + (not c) in (0, 2)),
        (ABC + "(a or  # why not\n b)\r\n\n\tc", lambda a, b, c: (a or b) and c),
        (ABC + "all() and not any() and a", lambda a, b, c: a),
        ("label x, y in -2..3\nnot x = y", lambda x, y: x != y),
        ("label x, y in -2..3\n2*x - y*3 + 1 <= 2 - x", lambda x, y: 3 * x - 3 * y <= 1),
        ("label x, y in -2..3\nx<-1 or -(x + y) in 1..2", lambda x, y: x < -1 or -x - y in (1, 2)),
        ("label x, y in 0..3\nx < y and 1 < y and x not in {1}", lambda x, y: 1 != x < y > 1),
        ("label x in {a, b}\nlabel y in {b, c}\nx = y", lambda x, y: x == y),
        (
            'label `has fur`\nlabel k in {"sea fish", cat}\n`has fur` <-> k != "sea fish"',
            lambda f, k: f == (k == "cat"),
        ),
        ('label cat\nlabel k in {cat, dog}\nk = "cat" <-> `cat`', lambda c, k: c == (k == "cat")),
        ("label `in`, count\n`in` -> count", lambda i, c: not i or c),
        ("label x[0..2]\nfor i in 0..2: x[i] -> x[(i + 1) % 3]", lambda *x: len(set(x)) == 1),
        ("label x[0..3]\nall(x[i] for i in 0..3 if i // 2 = 1)", lambda *x: x[2] and x[3]),
        ("label x[0..2]\nfor i in 0..2, j in i+1..2: not (x[i] and x[j])", lambda *x: sum(x) <= 1),
        ("label x, y in 0..2\nfor d in 0..2: x = d -> y = d + 1", lambda x, y: y == x + 1),
        ("label k in {p, q, r}\nfor v in {p, q}: k != v", lambda k: k == "r"),
        ("label x, y, z in 0..2\ndistinct(x + y, z, 1)", lambda x, y, z: len({x + y, z, 1}) == 3),
        ("label x, y in {0.5, 1.5}\nx > 1 or y = 0.5", lambda x, y: x > 1 or y == 0.5),
    ],
)
def test_meaning(text, meaning):
    rules = sp.Rules.parse(text)
    expected = {row for row in itertools.product(*rules.values.values()) if meaning(*row)}
    assert valid_rows(rules) == expected
    assert rules.count() == len(expected)


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("label bird, feathers\n    bird -> feather", "2:13", "Did you mean `feathers`?"),
        (
            "label k in {bird, fish}\nk = brid",
            "2:5",
            "Did you mean `bird`? Its values are bird, fish",
        ),
        ("label k in {bird, fish}\nkk = bird", "2:1", "Did you mean `k`?"),
        ("label k in {bird, fish}\nbird", "2:1", "Did you mean `k = bird`?"),
        ("label k in 0..3\nk in {1, 7}", "2:10", "Its values are 0, 1, 2, 3"),
        ("label k in 0..3\nk", "2:1", "not yes/no"),
        ("label cat\nlabel k in {cat, dog}\nk = cat", "3:5", "both a value of `k` and a name"),
        ("label x[0..2]\nfor i in 0..3: x[i]", "2:16", "runs from `x[0]` to `x[2]`"),
        ("label x[0..2]\nx[j]", "2:3", "no `for` names `j`"),
        ("label x[0..2]\nx[1 // 0]", "2:5", "divides by zero"),
        ("label a\nlabel b, a", "2:10", "already declared"),
        ("label a in 3..1", "1:12", "holds no value"),
        ("label a in {x, y, x}", "1:12", "listed twice"),
        ("label a text", "1:9", "only an input"),
        ("derived a, b number", "1:14", "cannot be a number"),
        ("label has fur", "1:11", "backticks"),
        ("label in", "1:7", "backticks"),
        ("lable a", "1:7", "Did you mean `label`?"),
        ("input a", "1:1", "no label"),
        ("", "1:1", "no label"),
        (ABC + "(a or b\nc", "2:1", "never closed"),
        (ABC + "a ->\nb", "2:5", "ends too early"),
        (ABC + "a & b", "2:3", "Write `and`"),
        (ABC + "a == b", "2:4", "Write `=`"),
        (ABC + "cout(a, b) = 1", "2:1", "Did you mean `count`?"),
        (ABC + "count(a, b)", "2:1", "not a condition"),
        (ABC + "a * b = 1", "2:3", "linear"),
        (ABC + "soft 1: a", "2:6", "between 0 and 1"),
        (ABC + "any(a for i in 0..1 if b)", "2:24", "only test loop variables"),
        ("label a\ninput age number\nage + 1 < 3", "3:1", "only be compared with a constant"),
        ('allow rows of "absent.csv"', "1:15", "cannot read"),
        (ABC + "a and not a", "2:1", "can never hold"),
    ],
)
def test_errors_show_the_place_and_the_cure(text, place, message):
    with pytest.raises(sp.RulesError) as caught:
        sp.Rules.parse(text)
    first, shown, carets = str(caught.value).split("\n")
    line, column = map(int, place.split(":"))
    assert first.startswith(f"<rules>:{place}: ") and message in first
    assert shown == "    " + text.split("\n")[line - 1]
    assert carets.index("^") == 3 + column


def test_layout_follows_the_declarations():
    rules = sp.Rules.parse("label k in {b, a}\ninput i in 0..2\nlabel g[0..1, 1..2], z")
    assert rules.names == ["k", "i", "g[0,1]", "g[0,2]", "g[1,1]", "g[1,2]", "z"]
    assert (rules.width, rules.slices["k"], rules.slices["z"]) == (7, slice(0, 2), slice(6, 7))
    frame = pd.DataFrame({"z": ["Yes", None], "i": [2.0, math.nan], "k": [" a", "b"]})
    assert rules.encode(frame).tolist() == [[1, 2, -1, -1, -1, -1, 1], [0, -1, -1, -1, -1, -1, -1]]
    assert (rules.encode(rules.decode(rules.encode(frame))) == rules.encode(frame)).all()


def test_numeric_inputs_and_empty_ones():
    rules = sp.Rules.parse(
        "input age number\nlabel retired, party\n"
        "age < 18 -> not retired\nparty <-> age in {18, 40.5}"
    )
    ages = [-3, 17.99, 18, 18.01, 40.5, 99, None]
    for retired, party in itertools.product([False, True], repeat=2):
        frame = pd.DataFrame({"age": ages, "retired": retired, "party": party})
        expected = [
            age is None or (not (age < 18 and retired) and party == (age in (18, 40.5)))
            for age in ages
        ]
        assert rules.holds(frame).tolist() == expected
        assert rules.holds(rules.decode(rules.encode(frame))).tolist() == expected


def test_allowed_rows_declare_their_columns(tmp_path):
    (tmp_path / "t.csv").write_text("code,size,tame,k\n007,10,yes,b\nNone,9,No,a\n007,10,yes,b\n")
    rules = sp.Rules.parse('label k in {b, a, c}\nallow rows of "t.csv"', base=tmp_path)
    assert rules.values == {
        "k": ("b", "a", "c"),
        "code": ("007", "None"),
        "size": (9, 10),
        "tame": (False, True),
    }
    assert valid_rows(rules) == {("b", "007", 10, True), ("a", "None", 9, False)}


def test_an_empty_cell_in_allowed_rows_is_an_error(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\nx,y\nx,\n")
    with pytest.raises(sp.RulesError, match=r"t\.csv:3: `b` is empty"):
        sp.Rules.parse('allow rows of "t.csv"', base=tmp_path)


def test_a_contradiction_names_a_minimal_set_of_lines():
    text = "label a, b, c, d\nd or a\na -> b\nc -> d\nb -> c\na\nd or b\nnot c"
    with pytest.raises(sp.RulesError) as caught:
        sp.Rules.parse(text)
    assert [line.split(":")[1] for line in str(caught.value).split("\n")[1:]] == [
        "3",
        "5",
        "6",
        "8",
    ]


@pytest.mark.parametrize(
    ("lines", "chance"),
    [
        ("soft 0.8: a\nsoft 0.8: a", 0.8),
        ("soft 0.8: a\nsoft 0.8: not not a", 0.8),
        ("soft 0.6: a\nsoft 0.9: a", 0.9),
        ("for i in 1..2: soft 0.8: a\nfor i in 1..2: soft 0.8: a", 16 / 17),
    ],
)
def test_a_restated_soft_rule_counts_once_as_its_last_line_has_it(lines, chance):
    found = sp.constrain(sp.Rules.parse(f"label a\n{lines}"), {"a": np.array([0.5])})
    assert found.probability_table().to_numpy().item() == pytest.approx(chance)
