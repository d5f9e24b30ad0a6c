"""`contains` and `matches` in the graph, against the rules' own reading of a table."""

import random
import unicodedata

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import semiprior as sp
from semiprior.export.inputs import InputStates
from semiprior.export.media import VectorInputs
from semiprior.export.normalisation import normalised
from semiprior.io.cells import text_of
from semiprior.logic.core.columns import caseless
from semiprior.logic.core.encoding import encode
from semiprior.logic.core.source import Source
from semiprior.onnx_graph import INT64, STRING, OnnxGraph

TESTS = [
    *(f'contains "{phrase}"' for phrase in ["free", "claim now", "don't", "£", "straße", "café"]),
    *(f'contains "{phrase}"' for phrase in ["İstanbul", "ΟΔΟΣ", "возврат", "坏了", "고장", "パン"]),
    *(f'matches "{pattern}"' for pattern in ["^free$", r"\b09\d{3}\b", "é|ВОЗ", r"a\nb", "a.b"]),
    *(f'matches "{pattern}"' for pattern in ["(?-i)FREE", "(?m)^b$", r"^\pL{4}$", r"\Q$5\E"]),
]
TEXTS = [
    *("", " \t\n", "\u3000", "free", " FREE\n", "Freedom", "✔️FREE", "ｆｒｅｅ", "a\0free", "12.0"),
    *("Claim\u00a0 NOW!", "claim\r\nnow", "DON’T", "£5 or $5", "STRASSE 5", "Straße", "call 09123"),
    *("café", "CAFE\u0301", "cafe", "İSTANBUL'da", "ıstanbul", "οδός", "οδος", "ВОЗВРАТ денег"),
    *("我的iPhone坏了", "free이 고장", unicodedata.normalize("NFD", "고장"), "ﾊﾟﾝ", "ハン"),
    *("a\r\nb", "a\rb", "a\nb\nc", "\u0301", "é" * 5000 + " free"),
]


def outputs_of(g, texts):
    session = onnxruntime.InferenceSession(g.model().SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: np.array(texts, object)})


def graph_of(tests, version=3):
    text = "label y\ninput t text\n" + "".join(f"t {test} -> y\n" for test in tests)
    rules, g = sp.Rules(Source("r", text, version=version)), OnnxGraph()
    columns, inputs = (
        [each for each in rules.theory.declared if each.test],
        InputStates(VectorInputs(g), []),
    )
    for column in columns:
        g.output(column.name, inputs(column), INT64)
    return g, columns


@pytest.mark.slow
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("texts", [TEXTS, [""], ["free"], []], ids=len)
def test_a_text_passes_the_tests_that_it_passes_in_the_rules(version, texts):
    g, columns = graph_of(TESTS, version)
    expected = encode(columns, pd.DataFrame({"t": pd.Series(texts, dtype=object)}))
    np.testing.assert_array_equal(np.transpose(outputs_of(g, texts)), expected)


@pytest.mark.slow
@pytest.mark.parametrize("folds", [False, True])
def test_texts_are_normalised_as_python_does_it(folds):
    everything = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
    changing = [c for c in everything if unicodedata.normalize("NFKD", c.casefold()) != c]
    texts = [*changing, *(unicodedata.normalize("NFD", each) for each in changing)]
    letters = "aeoiIİıêơéậsßαωᾳᾆاأකෙೆ가각ハｶ\r\n "
    marks = "\u0300\u0301\u0302\u0307\u0313\u0316\u031b\u0323\u0327\u0342\u0344\u0345\u064e\u0654"
    others = "\u0dcf\u0dca\u0cc2\u0cd5\u1100\u1161\u11a8\u3099\uff9e\u0f73"
    choices = random.Random(0).choices
    texts += ["".join(choices(letters + 2 * marks + others, k=7)) for _ in range(10_000)]
    texts = [f"é|{text}|" for text in texts]

    g = OnnxGraph()
    g.output("normalised", normalised(g, g.input("t", STRING), folds=folds), STRING)
    expected = [caseless(text_of(text)) if folds else text_of(text) for text in texts]
    assert [text.strip() for text in outputs_of(g, texts)[0]] == expected


def test_a_pattern_that_cannot_be_bracketed_is_refused_by_name():
    with pytest.raises(sp.SemipriorError, match=r"`t matches .*Q\$5.*cannot be exported"):
        graph_of([r'matches "\Q$5"'])
