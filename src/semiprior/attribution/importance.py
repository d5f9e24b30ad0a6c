"""Permutation importance (Breiman, 2001), with its standard error and a direction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.attribution.mixing import Mixer
from semiprior.features.categories import Category, category_texts
from semiprior.features.columns import Feature
from semiprior.features.dates import DateTime
from semiprior.features.numbers import Number
from semiprior.io.hashing import FEWEST_ROWS

MOST_COLUMNS = 1000

_ROWS = (12, 400)
_CELLS_AT_ONCE = 2_000_000
# A direction must stand so many standard errors clear, and hold for this net share of the change.
_LEAST_ERRORS, _LEAST_NET_SHARE = 3.0, 0.5


@dataclass(frozen=True)
class Importance:
    """How far a label's probabilities move, in total variation, when a column is shuffled.

    Attributes:
        direction: Such as `higher → churn = yes`. It is empty if there is no clear one.
    """

    column: str
    value: float
    error: float
    direction: str = ""


class Importances(pd.Series):
    """Each column's importance. `error` and `direction` are series with the same index."""

    _metadata = [*pd.Series._metadata, "error", "direction"]  # noqa: RUF012

    @classmethod
    def of(cls, found: Sequence[Importance], columns: Sequence[str]) -> "Importances":
        """A column that the model does not read has none."""
        by_name = {each.column: each for each in found}
        table = pd.DataFrame([by_name.get(x, Importance(x, 0.0, 0.0)) for x in columns], columns)
        result = cls(table.value, name="importance")
        result.error, result.direction = table.error, table.direction
        return result


def affordable_rows(columns: int, budget: int) -> int:
    return int(np.clip(budget // columns, *_ROWS))


def importances_of(
    mixer: Mixer,
    table: pd.DataFrame,
    encoded: Tensor,
    probabilities: Callable[[pd.DataFrame, Tensor], np.ndarray],
    values: Mapping[str, Sequence[object]],
) -> list[Importance]:
    """On these distinct rows, which come in a random order. The largest is first.

    Args:
        probabilities: Of all the labels' `values` in turn, for mixed rows. NaN if there are none.
    """
    rows, count = np.arange(len(table)), len(mixer.columns)
    others, cells, dense = np.roll(rows, 1), mixer.cells(table), mixer.without_terms(encoded)

    def shuffled(columns: np.ndarray) -> np.ndarray:
        is_shuffled = columns[:, None, None] == np.arange(count)
        sources = np.where(is_shuffled, others[:, None], rows[:, None]).reshape(-1, count)
        found = probabilities(*mixer.mixed(cells, dense, sources))
        return found.reshape(len(columns), len(rows), -1)

    parts = np.array_split(
        np.arange(-1, count), min(count, 1 + count * dense.size // _CELLS_AT_ONCE)
    )
    usual, *changed = np.concatenate([*map(shuffled, parts)])
    states = [f"{label} = {value}" for label, own in values.items() for value in own]
    features = {each.name: each for each in mixer.encoder.features or []}
    shares, found = np.nan_to_num(usual).mean(0), []
    for name, after in zip(mixer.columns, changed, strict=True):
        gains = np.nan_to_num(usual - after)
        moves = np.abs(gains).sum(1) / (2 * len(values))
        # Neighbours share a row, so their moves are correlated.
        centred = moves - moves.mean()
        variance = centred @ centred + 2 * max(0.0, centred @ centred[others])
        contrasts = _contrasts(features.get(name), table, others, dense[:, mixer.spans[name]])
        direction = _direction(dict(contrasts), gains, shares, states)
        found.append(Importance(name, float(moves.mean()), variance**0.5 / len(rows), direction))
    return sorted(found, key=lambda each: -each.value)


def _contrasts(
    feature: Feature | None, table: pd.DataFrame, others: np.ndarray, encoded: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Ways for a cell to differ: for each row, 1 if it does so from the other row's, or −1."""
    if isinstance(feature, Number | DateTime) and feature.width:
        numbers = encoded[:, 0]
        if feature.marks_gaps:
            numbers = np.where(encoded[:, -1], np.nan, numbers)
            yield "empty", encoded[:, -1] - encoded[others, -1]
        word = "later" if isinstance(feature, DateTime) else "higher"
        if isinstance(feature, Number):
            plain = feature.mean + feature.scale * encoded[:, 0]
            word = "yes" if np.isin(plain.round(3), (0, 1)).all() else word
        yield word, np.sign(np.nan_to_num(numbers - numbers[others]))
    elif isinstance(feature, Category):
        codes, texts = category_texts(table[feature.name])
        for code, text in enumerate(texts):
            has_it = (codes % len(texts) == code).astype(float)
            if has_it.sum() >= FEWEST_ROWS:  # a model file spells no rarer value
                yield text or "empty", has_it - has_it[others]


def _direction(
    contrasts: Mapping[str, np.ndarray], gains: np.ndarray, shares: np.ndarray, states: list[str]
) -> str:
    """The contrast and the value that it raises most, for a value of its share."""
    best, direction = 0.0, ""
    for word, signs in contrasts.items():
        signed = signs[:, None] * gains
        net = signed.sum(0)
        is_clear = net > _LEAST_ERRORS * np.sqrt(len(signs)) * signed.std(0)
        is_clear &= net > _LEAST_NET_SHARE * np.abs(gains).sum(0)
        scores = net * is_clear / np.sqrt(shares + 1 / len(signs))
        if scores.max() > best:
            best, direction = scores.max(), f"{word} → {states[scores.argmax()]}"
    return direction
