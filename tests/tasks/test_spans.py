"""Spans, in every way that tags and files spell them."""

import json
import re

import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import f1_score

import semiprior as sp
from semiprior.data.tagged.form import TagReader, read_tagged
from semiprior.data.tagged.schemes import TagScheme
from semiprior.decisions.spans import Matches

# A sentence is a row of stretches: each has a length, and is a span of some kind or outside.
stretches = st.lists(
    st.tuples(st.integers(1, 3), st.sampled_from(["a", "b-c", None])), min_size=1, max_size=5
)
LETTERS = {"BIO": "BBII", "BIOES": "SBIE", "BILOU": "UBIL"}


def spelt(sentence, scheme):
    tags, spans = [], []
    for length, kind in sentence:
        single, first, inner, last = LETTERS[scheme]
        letters = single if length == 1 else first + inner * (length - 2) + last
        spans += [(len(tags), len(tags) + length, kind)] if kind else []
        tags += [f"{letter}-{kind}" if kind else "O" for letter in letters]
    return tags, spans


@given(stretches, st.sampled_from(list(LETTERS)))
def test_every_scheme_gives_its_spans_back(sentence, scheme):
    tags, spans = spelt(sentence, scheme)
    assert TagScheme(scheme).spans(tags) == spans


@given(stretches)
def test_iob1_is_bio_inside_and_itself_outside(sentence):
    (tags, spans), scheme = spelt(sentence, "BIO"), TagScheme("IOB1")
    assert scheme.spans(scheme.outward(tags)) == spans
    assert scheme.inward(scheme.outward(tags)) == tags


@given(st.lists(st.tuples(stretches, stretches), min_size=1, max_size=4))
def test_span_f1_is_the_f1_of_all_candidate_spans(pairs):
    ours, truth = ([spelt(pair[side], "BIO") for pair in pairs] for side in (0, 1))
    flags = [
        (span in true, span in found)
        for (_, found), (_, true) in zip(ours, truth, strict=True)
        for span in {*found, *true, None}
    ]
    scores = Matches.of(TagScheme("BIO"), [t for t, _ in ours], [t for t, _ in truth]).scores()
    assert scores.f1 == pytest.approx(f1_score(*zip(*flags, strict=True), zero_division=0))


def known_from(text, cell):
    form, _, known = read_tagged(pd.Series([text]), pd.Series([cell]), TagReader())
    return [form.tags[tag] if tag >= 0 else None for tag in known[0]]


@pytest.mark.parametrize(
    "cell",
    [
        "O B-place I-place",
        ["O", "B-place", "I-place"],
        "['O', 'B-place', 'I-place']",
        "['O' 'B-place' 'I-place']",
        [(3, 14, "place")],
        json.dumps([{"start": 3, "end": 14, "labels": ["place"], "text": "Kings Cross"}]),
    ],
)
def test_a_cell_as_tools_write_it(cell):
    assert known_from("to Kings Cross", cell) == ["O", "B-place", "I-place"]


def test_a_word_may_have_no_tag():
    assert known_from("to Kings Cross", "? B-place _") == [None, "B-place", None]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("O B-place", "3 words and 2 tags"),
        ("0 1 2", "is a number"),
        ("B-place I-dish B-dish", "`I-dish` cannot follow `B-place`, at word 2"),
        ([(4, 14, "place")], "covers `ings Cross`"),
        ([(3, 15, "place")], "from 3 to 15"),
        ([(3, 14, "place"), (9, 14, "thing")], "overlaps"),
        ("O O O", "no sentence has a span"),
    ],
)
def test_a_slip_is_named(cell, message):
    with pytest.raises(sp.DataError, match=re.escape(message)):
        known_from("to Kings Cross", cell)


@pytest.mark.parametrize(
    "text",
    [
        "to O\nKew B-place\n\n# O\n",
        "\ufeff-DOCSTART- -X- O\r\n\r\nto IN O\r\nKew NNP B-place\r\n\r\n\r\n# SYM O",
        "O\tto\nB-place\tKew\n\nO\t#\n",
        "# id = 1\n1\tto\tO\n2\tKew\tB-place\n\n1\t#\tO\n",
    ],
)
def test_conll_as_corpora_have_it(text, tmp_path):
    (tmp_path / "t.conll").write_bytes(text.encode())
    table = sp.read_table(tmp_path / "t.conll")
    assert table.words.tolist() == [["to", "Kew"], ["#"]]
    assert table.tags.tolist() == [["O", "B-place"], ["O"]]


def test_a_ragged_conll_line_is_named(tmp_path):
    (tmp_path / "t.conll").write_text("to O\nin O\nKings Cross B-place\n")
    with pytest.raises(sp.DataError, match=r"t\.conll:3: the line has 3 columns"):
        sp.read_table(tmp_path / "t.conll")
