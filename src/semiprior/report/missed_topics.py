"""Clusters among the rows that fit no named value: topics that the user may have missed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.preprocessing import normalize

from semiprior.estimators.classifier import SemiSupervisedClassifier
from semiprior.features.embeddings import Embedded
from semiprior.features.words import Bag, texts_of, tokens_of

_MOST_ROWS, _MOST_TOPICS, _FEWEST_ROWS = 3000, 8, 5
_WORDS, _EXAMPLES = 5, 3
_MOST_DISTANCE = 0.72  # the mean cosine distance between two clusters that are one topic


@dataclass(frozen=True)
class MissedTopic:
    """A cluster inside a catch-all value, with its share of all rows."""

    value: str
    share: float
    words: list[str]
    examples: list[str]


def missed_topics(model: SemiSupervisedClassifier, features: pd.DataFrame) -> list[MissedTopic]:
    """The largest first. There are none without a column of text and a catch-all value."""
    prose = [
        x
        for x in model.features_ or []
        if isinstance(x, Bag) or (isinstance(x, Embedded) and x.medium == "text")
    ]
    if not prose or not (catch_alls := model.rules_.knowledge.catch_alls):
        return []
    table, name = features.iloc[:: 1 + len(features) // _MOST_ROWS], prose[0].name
    encoded = model.encoded(table)
    answers = model.answers(table, encoded, None).assignments
    points = normalize(encoded[:, model.encoder_.spans[name]].numpy())
    texts, found = texts_of(table, name, np.arange(len(table))), []
    for label, value in catch_alls.items():
        at, state = model.rules_.names.index(label), model.rules_.values[label].index(value)
        rows = np.flatnonzero((answers[:, at] == state) & points.any(axis=1))
        for own in _clusters(points, rows):
            central = own[np.argsort(-points[own] @ points[own].mean(axis=0))]
            examples = [*dict.fromkeys(texts[row] for row in central)][:_EXAMPLES]
            share = len(own) / len(table)
            found.append(MissedTopic(f"{label} = {value}", share, _keywords(texts, own), examples))
    return sorted(found, key=lambda each: -each.share)


def _clusters(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    if len(rows) < _FEWEST_ROWS:
        return
    clustering = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=_MOST_DISTANCE
    )
    numbers = clustering.fit_predict(points[rows])
    for number, size in Counter(numbers).most_common(_MOST_TOPICS):
        if size >= _FEWEST_ROWS:
            yield rows[numbers == number]


def _keywords(texts: list[str], rows: np.ndarray) -> list[str]:
    """The words that add most to the divergence of these rows from all."""
    words = [{word for word in tokens_of(text) if word.isalpha()} for text in texts]
    every = Counter(word for own in words for word in own)
    inside = Counter(word for row in rows for word in words[row])
    gains = {
        word: count * np.log(count / len(rows) / (every[word] / len(texts)))
        for word, count in inside.items()
    }
    return sorted(gains, key=lambda word: (-gains[word], word))[:_WORDS]
