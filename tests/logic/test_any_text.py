"""Whatever the text, the result is `Rules` or `RulesError`."""

import re

import pytest
from hypothesis import given, settings, strategies as st

import semiprior as sp

SAMPLE = """label fur, flies, `has fins`
label kind in {mammal, bird, "sea fish"}
label cell[0..1, 0..1] in 1..2
input wet
input age number
fur -> kind = mammal <-> not flies
kind in {mammal, bird} or (wet and age >= 1.5)
count(fur, flies) + 2*cell[0, 0] - cell[1, 1] <= 4
for r in 0..1, k in {bird}: distinct(cell[r, c] for c in 0..1 if c != 2 * r % 5 // 1) or kind = k
soft 0.95: any(fur, all(flies, `has fins`)) or age in 3..4
fur -> path({flies: a <-> b, cell[1, 1] = 2: b -> 3}, from a to {wet: b, not wet: 3})
"""
TOKENS = re.findall(r'`[^`]*`|"[^"]*"|\d+\.\d+|\w+|<->|->|\.\.|[<>!]=|//|\n|\S', SAMPLE)
SPARES = sorted({*TOKENS, "allow", "rows", "of", "-", "1e999", "99999999999", '""', "true", "\0"})


def read(text):
    try:
        rules = sp.Rules.parse(text)
    except sp.RulesError as error:
        assert re.match(r"<rules>:\d+:\d+: ", str(error))
    else:
        assert rules.width >= 1


@pytest.mark.slow
@settings(max_examples=300)
@given(st.text())
def test_arbitrary_text(text):
    read(text)
    read("label a\n" + text)


@pytest.mark.slow
@settings(max_examples=1500)
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(TOKENS)),
            st.integers(0, 3),
            st.lists(st.sampled_from(SPARES), max_size=2),
        ),
        max_size=2,
    )
)
def test_mutated_files(edits):
    tokens = list(TOKENS)
    for position, length, replacement in edits:
        tokens[position : position + length] = replacement
    read(" ".join(tokens))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "label a\n" + "#" * 4_000_001,
        "label a\n" + "(" * 5000 + "a" + ")" * 5000,
        "label a\n" + "not " * 5000 + "a",
        "label a\n" + "for i in 0..1: " * 5000 + "a",
        "label x[1..1000, 1..1000]",
        "label x in 0..999999999999",
        "label x[1..1000] in 1..9999",
        "label a\nfor i in 0..999999999: a",
        "label a\nfor i in 0..999, j in 0..999: a",
        "label a\nfor i in 0..9999: for j in 0..9999: a",
        "label a\nany(all(a for j in 0..99999) for i in 0..99999)",
        "label x[1..900] in 0..9\ndistinct(x[i] + x[1] for i in 1..900)",
        "label x in 0..3\nx * 999999999 * 999999999 = 1",
    ],
    ids=lambda text: text[:40],
)
def test_past_a_limit_comes_a_refusal(text):
    with pytest.raises(sp.RulesError, match="limit"):
        sp.Rules.parse(text)


def test_long_chains_and_deep_brackets_within_the_limits_are_read():
    assert sp.Rules.parse("label a, b\n" + " <-> ".join(["a"] * 3001)).count() == 2
    assert sp.Rules.parse("label a, b\n" + "any(" * 99 + "a" + ")" * 99).count() == 2
