"""Tests of text, rules of thumb, descriptions and shares, as a rules file writes them."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy.optimize import linprog

import semiprior as sp
from semiprior.data.hints import descriptions_of
from semiprior.logic.language.syntax import spell_value

HEAD = "label spam\ninput note text\n"


def passes(test, texts):
    rules = sp.Rules.parse(f"{HEAD}spam <-> note {test}")
    return rules.holds(pd.DataFrame({"note": texts, "spam": 1})).tolist()


@pytest.mark.parametrize(
    ("test", "passing", "failing"),
    [
        ('contains "free"', ["FREE!", "a free\ngift", "duty-free"], ["freedom", "free_", "éfree"]),
        ('contains {"claim now", "win"}', ["Claim \n now", "win"], ["claim it now", "wine"]),
        ('contains "café"', ["CAFÉ.", "cafe\u0301"], ["cafés", "cafe"]),
        ('contains "£"', ["£500", "a£b"], ["500"]),
        ('contains "c++"', ["in C++11"], ["c", "abc++"]),
        ('contains "don\'t"', ["I don’t", "DON'T"], ["dont"]),
        ('contains "無料"', ["今なら無料です"], ["有料"]),
        (r'matches "\b09\d{9}\b"', ["call 09012345678."], ["0901234567", "109012345678"]),
        ('matches "^re:|""x"""', ["RE: hi", 'a "x" #'], ["ore:", "x"]),
    ],
)
def test_what_a_test_of_text_finds(test, passing, failing):
    assert passes(test, passing + failing) == [True] * len(passing) + [False] * len(failing)


@settings(max_examples=60)
@given(st.lists(st.text("abÉé .*(", min_size=1, max_size=8), min_size=4, max_size=4), st.data())
def test_contains_agrees_with_a_search_by_hand(texts, data):
    texts = [f"{text}!" for text in texts]
    phrase = data.draw(st.text("abé.*(", min_size=1, max_size=2))

    def has_phrase(text):
        padded = f" {text.lower()} "
        return any(
            padded.startswith(phrase, at)
            and not (phrase[0].isalpha() and padded[at - 1].isalpha())
            and not (phrase[-1].isalpha() and padded[at + len(phrase)].isalpha())
            for at in range(1, len(padded))
        )

    assert passes(f"contains {spell_value(phrase)}", texts) == [*map(has_phrase, texts)]


def test_no_pattern_hangs_and_an_empty_text_lifts_the_rule():
    assert passes('matches "^(a+)+$"', ["a" * 50_000 + "b", None, " "]) == [False, True, True]


@pytest.mark.parametrize(
    ("line", "words", "marked"),
    [
        ('note matches "ab(?=c)" -> spam', "no look-around", "(?="),
        (r'note matches "(a)\1" -> spam', "no back-references", r"\1"),
        ('note matches "x[z-a]" -> spam', "RE2 cannot read", "z-a"),
        ('note contains " " -> spam', "is empty", '" "'),
        ("note contains free -> spam", "double quotes", "free"),
        ('notes contains "a" -> spam', "Did you mean `note`", "notes"),
        ('note = "a" -> spam', "is text", "note"),
        ('soft: note contains "a"', "says nothing of a label", 'soft: note contains "a"'),
        ("expect 0.1: spam", "from 0% to 100%", "0.1"),
        ("expect 101%: spam", "from 0% to 100%", "101"),
        ('about spam = maybe: "x"', "not a value", "maybe"),
        ('about spam: ""', "is empty", '""'),
        ("label topic text", "only an input", "text"),
    ],
)
def test_a_mistake_gets_its_line_and_carets(line, words, marked):
    with pytest.raises(sp.RulesError, match=f":3:.*{re.escape(words)}") as error:
        sp.Rules.parse(HEAD + line)
    *_, shown, carets = str(error.value).splitlines()
    assert "".join(a for a, b in zip(shown, carets, strict=False) if b == "^") == marked


def test_the_new_words_are_still_names():
    words = ["about", "expect", "text", "contains", "matches"]
    text = "label {0}, {1}, {2}, {3}, {4}\n{0} -> {1}\n{1} or {3}\n{4} = {2}\nfor i in 0..0: {0}"
    assert sp.Rules.parse(text.format(*words)).count() == 4
    assert sp.Rules.parse('label y\ninput about text\nabout contains "a" -> y').count() == 3


def test_hints_forbid_nothing_and_stay_out_of_the_assignments():
    rules = sp.Rules.parse(
        f'{HEAD}input guess\nsoft: note contains "a" -> spam\nsoft: guess = spam\nexpect 1%: spam'
    )
    assert (rules.names, rules.inputs, rules.count()) == (["spam"], ["guess", "note"], 2)


def test_only_names_that_are_words_describe():
    rules = sp.Rules.parse(
        "label a in {cardArrival, top_up, c17}\nlabel b in {class_1, class_2}\nlabel urgent, y\n"
        'about a = top_up: "add money"\nabout a = top_up: "recharge"'
    )
    expected = [["card arrival"], ["add money", "recharge"], [], [], [], [], ["urgent"], [], []]
    assert descriptions_of(rules) == expected


FORMULAS = {
    "a": lambda a, b, c: a,
    "b": lambda a, b, c: b,
    "a and c": lambda a, b, c: a and c,
    "not b or c": lambda a, b, c: not b or c,
    "count(a, b, c) = 1": lambda a, b, c: a + b + c == 1,
}


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.sampled_from([*FORMULAS]), st.sampled_from([0, 25, 50, 75, 100]), min_size=1
    ),
    st.booleans(),
)
def test_shares_are_refused_exactly_when_no_mix_of_valid_rows_has_them(shares, is_large):
    valid = [row for row in itertools.product([0, 1], repeat=3) if row[0] <= row[1]]
    holds = [[FORMULAS[name](*row) for row in valid] for name in shares]
    wanted = [share / 100 for share in shares.values()]
    best = linprog(np.zeros(len(valid)), A_eq=[*holds, [1] * len(valid)], b_eq=[*wanted, 1])
    # With many more labels the valid rows cannot be listed, and the solver is asked.
    more = "label x[0..19]\nany(x[i] for i in 0..19)\n" * is_large
    lines = "".join(f"expect {share}%: {name}\n" for name, share in shares.items())
    try:
        sp.Rules.parse(f"label a, b, c\na -> b\n{more}{lines}")
    except sp.RulesError:
        assert not best.success
    else:
        assert best.success


def test_the_error_names_the_shares_that_clash_and_rounding_is_none():
    head = "label k in {p, q, r}\nlabel z\n"
    sp.Rules.parse(head + "expect 34%: k = p\nexpect 34%: k = q\nexpect 33%: k = r")
    with pytest.raises(sp.RulesError) as error:
        sp.Rules.parse(head + "expect 70%: k = p\nexpect 5%: z\nexpect 50%: k = q")
    assert re.findall(r"<rules>:(\d): ", str(error.value)) == ["3", "5"]
