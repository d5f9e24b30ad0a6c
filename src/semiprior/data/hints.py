"""What the rules file says in place of labels, set against a table's rows."""

from itertools import accumulate

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import normalize

from semiprior.data.descriptions import descriptions_of
from semiprior.data.features.columns import Feature
from semiprior.data.features.embeddings import Embedded, Embedder
from semiprior.data.features.words import Bag, terms_of
from semiprior.evidence.claims import Claim, claims_on
from semiprior.evidence.hints import Descriptions, Hints, Share
from semiprior.rules import Rules

_Placed = list[tuple[Feature, range]]


def votes_on(table: pd.DataFrame, rules: Rules) -> tuple[Claim, ...]:
    knowledge = rules.knowledge
    claims = claims_on(table, knowledge.theory, knowledge.heuristics)
    return tuple(claim.open_rows() for claim in claims)


def hints_on(
    table: pd.DataFrame, rows: np.ndarray, rules: Rules, features: list[Feature], embedder: Embedder
) -> Hints:
    """On these rows, of a table whose columns are encoded as `features`."""
    knowledge, theory = rules.knowledge, rules.knowledge.theory
    claims = claims_on(table, theory, [each.rule for each in knowledge.expectations])
    shares = map(Share, claims, (each.share for each in knowledge.expectations))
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
        are_ballots=tuple(all(column.name in choices for column in each) for each in inputs),
    )
    return hints.take(torch.from_numpy(rows), len(table))


def _descriptions(rules: Rules, placed: _Placed, embedder: Embedder) -> Descriptions | None:
    by_state = descriptions_of(rules)
    texts = [text for each in by_state for text in each]
    parts = [(_vectors(feature, texts, embedder), places) for feature, places in placed if texts]
    found = [(vectors, places) for vectors, places in parts if vectors is not None]
    if not found:
        return None
    vectors = normalize(torch.from_numpy(np.hstack([vectors for vectors, _ in found])))
    states = torch.repeat_interleave(torch.tensor([len(each) for each in by_state]))
    totals = torch.zeros(len(by_state), vectors.shape[1]).index_add(0, states, vectors)
    columns = torch.tensor([at for _, places in found for at in places], dtype=torch.long)
    return Descriptions(columns, normalize(totals)) if totals.any() else None


def _vectors(feature: Feature, texts: list[str], embedder: Embedder) -> np.ndarray | None:
    """The texts as they would be encoded in this column, if it is one of text."""
    if isinstance(feature, Bag):
        has_word = [not terms_of(text).isdisjoint(feature.words) for text in texts]
        return feature.standardised(texts) * np.array(has_word)[:, np.newaxis]
    if not isinstance(feature, Embedded) or feature.medium != "text":
        return None
    frame, rows = pd.DataFrame({"the descriptions": texts}), np.arange(len(texts))
    quiet = Embedder(embedder.device)
    return feature.standardised(
        quiet.vectors(frame, "the descriptions", "text", feature.model, rows)
    )
