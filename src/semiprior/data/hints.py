"""Weak supervision from the rules file, evaluated on a table's rows."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd
import regex
import torch
from torch import Tensor
from torch.nn.functional import normalize

from semiprior.evidence.claims import Claim, claims_on
from semiprior.evidence.hints import Descriptions, ExpectedShare, Hints, RuleInputs
from semiprior.evidence.judgements import Judgements
from semiprior.features.columns import Feature
from semiprior.features.embeddings import Embedded, Embedder
from semiprior.features.encoder import Encoder
from semiprior.features.words import Bag
from semiprior.inference.layout import Layout
from semiprior.io import cells
from semiprior.io.titles import with_titles
from semiprior.logic.core import encoding
from semiprior.logic.core.columns import Column
from semiprior.rules import Rules

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}\u200c\u200d]*")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SHORTEST_WORD = 3
# Such a name of a yes/no label says only that it is one.
_EMPTY_NAMES = frozenset(["label", "class", "target", "outcome", "answer", "result", "truth"])

# The mean of these is what a model's vectors share whatever the topic.
_ANYTHING = """
    granite, a violin concerto, photosynthesis, she folded the map, Peru, the tide is rising, oboe,
    two dozen marbles, who painted the ceiling?, sourdough, a rusty anchor, long division, giraffes,
    he whistled all the way home, embroidery, the Bronze Age, why do owls hoot?, canoe, drizzle,
    they planted tulips, chess openings, a lighthouse, saffron, the moons of Jupiter, grammar,
    we counted the stairs, beekeeping, a wool scarf, glaciers move slowly, origami, tennis, copper
"""

_Placed = list[tuple[Feature, range]]


def descriptions_of(rules: Rules) -> list[list[str]]:
    """The texts for each state of each label in turn. Some have none."""
    written: dict[tuple[str, str], list[str]] = {}
    for each in rules.knowledge.descriptions:
        written.setdefault((each.label, str(each.value)), []).append(each.text)
    labels = [column for column in rules.theory.declared if column.is_label]
    flags = _in_words([label.name for label in labels])
    catch_alls = rules.knowledge.catch_alls
    return [
        written.get(
            (label.name, str(value)), [name] * bool(name and catch_alls.get(label.name) != value)
        )
        for label, flag in zip(labels, flags, strict=True)
        for value, name in zip(label.values, _names(label, flag), strict=True)
    ]


def _names(label: Column, own_name: str) -> list[str]:
    """Where the values are yes and no, the label's own name describes the yes."""
    texts = [str(value) for value in label.values]
    if not cells.are_yes_no(texts):
        return _in_words(texts)
    return [own_name if cells.truth(t) and own_name not in _EMPTY_NAMES else "" for t in texts]


def _in_words(names: list[str]) -> list[str]:
    """`cardArrival` as `card arrival`. Codes come back empty: `c17`, or `class_1` and `class_2`."""
    words = [_WORD.findall(_HUMP.sub(" ", name).lower()) for name in names]
    phrases = [
        " ".join(each)
        if any(len(word) >= _SHORTEST_WORD or not word.isascii() for word in each)
        else ""
        for each in words
    ]
    times = Counter(phrases)
    return [phrase if times[phrase] == 1 else "" for phrase in phrases]


def votes_on(table: pd.DataFrame, rules: Rules) -> tuple[Claim, ...]:
    knowledge = rules.knowledge
    claims = claims_on(table, knowledge.theory, knowledge.heuristics)
    return tuple(claim.open_rows() for claim in claims)


def judgements_on(
    table: pd.DataFrame, rules: Rules, annotators: Mapping[str, str]
) -> tuple[Judgements, ...]:
    """Of the `annotators`' columns, each with its label. One that the table lacks has no votes."""
    declared = {column.name: column for column in rules.knowledge.theory.declared}
    spans, found = Layout(rules.theory.declared).spans, []
    table = with_titles(table, annotators)
    for label in dict.fromkeys(annotators.values()):
        voters = tuple(name for name in annotators if annotators[name] == label)
        as_label = [replace(declared[label], name=name) for name in voters]
        # A declared column may have further values, such as `unsure`, which abstain.
        own = [declared.get(column.name, column) for column in as_label]
        encoding.refuse_strange_values(own, table, encoding.encode(own, table))
        states = encoding.encode(as_label, table)
        found.append(Judgements.of_states(label, spans[label], voters, states))
    return tuple(found)


def hints_on(
    table: pd.DataFrame, rows: np.ndarray, rules: Rules, encoder: Encoder, embedder: Embedder
) -> Hints:
    """On these rows, of a table whose columns the `encoder` reads."""
    features = encoder.features or []
    knowledge, theory = rules.knowledge, rules.knowledge.theory
    claims = claims_on(table, theory, [each.rule for each in knowledge.expectations])
    shares = map(ExpectedShare, claims, (each.share for each in knowledge.expectations))
    stops = accumulate(feature.width for feature in features)
    placed = [(f, range(stop - f.width, stop)) for f, stop in zip(features, stops, strict=True)]
    read = [
        [theory.declared[at] for at in theory.formulas.columns_of(rule.formula)]
        for rule in knowledge.heuristics
    ]
    inputs = [[column for column in columns if column.is_input] for columns in read]
    choices = {c.name for columns in inputs for c in columns if c.cuts is None and not c.test}
    hints = Hints(
        votes_on(table, rules),
        _descriptions(rules, placed, embedder),
        tuple(shares),
        ballots=tuple(at for feature, places in placed if feature.name in choices for at in places),
        readings=tuple(_reading(columns, choices) for columns in inputs),
        judgements=judgements_on(table, rules, encoder.annotators),
        annotator_rules=tuple(
            x.open_rows() for x in claims_on(table, theory, knowledge.annotator_rules)
        ),
        has_only_votes=not encoder.annotators.keys().isdisjoint(encoder.names),
    )
    return hints.take(torch.from_numpy(rows), len(table))


def _reading(inputs: list[Column], ballots: set[str]) -> RuleInputs:
    names = frozenset(column.source for column in inputs)
    return RuleInputs(names, any(column.test for column in inputs), names <= ballots)


def unspoken(rules: Rules, hints: Hints) -> list[str]:
    """The values that no hint tells apart. One value of a label may be left as "all the rest"."""
    theory, layout = rules.theory, Layout(rules.theory.declared)
    is_spoken = torch.zeros(layout.states, dtype=torch.bool)
    if hints.descriptions is not None:
        is_spoken = hints.descriptions.vectors.any(1)
    for each in hints.judgements:
        is_spoken[each.span] = True
    for claim in hints.votes:
        for span, leads in zip(claim.spans, claim.leads(), strict=True):
            is_spoken[span] |= leads[claim.cases].any(0)
    # A hard rule may settle a label by others.
    ruled = {at for rule in theory.hard for at in theory.formulas.columns_of(rule.formula)}
    found = []
    for at, own in zip(layout.label_columns.tolist(), is_spoken.split(layout.sizes), strict=True):
        label = theory.declared[at]
        silent = [value for value, spoken in zip(label.values, own, strict=True) if not spoken]
        if at not in ruled and len(silent) > 1:
            found += [label.name] if label.is_yes_no else [f"{label.name} = {v}" for v in silent]
    return found


def _descriptions(rules: Rules, placed: _Placed, embedder: Embedder) -> Descriptions | None:
    by_state = descriptions_of(rules)
    texts = [text for each in by_state for text in each]
    parts = [(_vectors(feature, texts, embedder), places) for feature, places in placed if texts]
    if not (found := [(*own, places) for own, places in parts if own is not None]):
        return None
    vectors, origin = (torch.from_numpy(np.hstack([each[at] for each in found])) for at in (0, 1))
    states = torch.repeat_interleave(torch.tensor([len(each) for each in by_state]))

    def means(own: Tensor) -> Tensor:
        own = normalize(own) * vectors.any(1, keepdim=True)
        return normalize(torch.zeros(len(by_state), own.shape[1]).index_add(0, states, own))

    columns = torch.tensor([at for *_, places in found for at in places], dtype=torch.long)
    described = Descriptions(columns, means(vectors), origin, means(vectors - origin))
    return described if vectors.any() else None


def _vectors(
    feature: Feature, texts: list[str], embedder: Embedder
) -> tuple[np.ndarray, np.ndarray] | None:
    """The texts as this column would encode them, and its origin; if it is one of text."""
    if isinstance(feature, Bag):
        has_word = [bool(feature.places_in(text)) for text in texts]
        vectors = feature.standardised(texts) * np.array(has_word)[:, np.newaxis]
        return vectors, feature.standardised([""])[0]
    if not isinstance(feature, Embedded) or feature.medium != "text":
        return None
    frame = pd.DataFrame({feature.name: [*texts, *_ANYTHING.split(",")]})
    vectors = feature.encoded(frame, np.arange(len(frame)), Embedder(embedder.device))
    return vectors[: len(texts)], vectors[len(texts) :].mean(axis=0)
