"""The Shapley values of one row's columns and words, for any output of a model."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from torch import Tensor

from semiprior.attribution.background import Background
from semiprior.attribution.mixing import Mixer
from semiprior.attribution.shapley import Mask, shapley_values
from semiprior.features.embeddings import Embedded, Embedder
from semiprior.features.words import pieces_of
from semiprior.io.cells import text_of

# A number for each of some mixed rows: from their table, their encoding, and for each row and
# column whether the cell is the background's.
Output = Callable[[pd.DataFrame, Tensor, Mask], np.ndarray]

_BUDGET, _BUDGET_WITH_WORDS = 1200, 200  # coalitions for a row
_MOST_PHRASES = 40
_SIGNS = ".,;:!?\"'()[]“”‘’"


@dataclass(frozen=True)
class Contributions:
    """`effects` has one for each of the mixer's columns. A text's is the sum of its `words`'."""

    baseline: float
    effects: np.ndarray
    words: dict[str, dict[str, float]]


@dataclass(frozen=True)
class Explainer:
    """Shapley values whose players are the columns, but for a text, whose words are.

    A word that is outside a coalition is deleted from the text.
    """

    mixer: Mixer
    background: Background
    device: str = "cpu"

    def explain(self, row: np.ndarray, encoded: Tensor, output: Output) -> Contributions:
        """For the mixer's `cells` of one row, and its encoding."""
        mixer, others = self.mixer, len(self.background.values)
        phrases = {name: _phrases(row[0, mixer.kept.index(name)]) for name in mixer.texts}
        sizes = [len(phrases[name]) if name in phrases else 1 for name in mixer.columns]
        owners = np.arange(len(sizes)).repeat(sizes)
        players = {name: owners == mixer.columns.index(name) for name in phrases}
        # The row's own cells come after the background's, and then the shortened texts.
        cells = np.vstack([self._background_cells, row])
        values = np.vstack([self.background.values, mixer.without_terms(encoded)])

        def game(coalitions: Mask, backgrounds: np.ndarray) -> np.ndarray:
            is_own = np.ones((len(coalitions), len(sizes)), bool)
            is_own[:, owners] = coalitions
            sources = np.where(is_own, others, backgrounds[:, None])
            all_cells, all_values = [cells], [values]
            for name in (name for name in phrases if phrases[name]):
                kept, copies = np.unique(coalitions[:, players[name]], False, True, axis=0)
                texts = pd.DataFrame({name: ["".join(compress(phrases[name], x)) for x in kept]})
                at = mixer.columns.index(name)
                sources[:, at], is_own[:, at] = sum(map(len, all_cells)) + copies.ravel(), True
                all_cells.append(mixer.cells(texts))
                all_values.append(self._encoded(texts, name))
            return output(
                *mixer.mixed(np.vstack(all_cells), np.vstack(all_values), sources), ~is_own
            )

        differs = np.zeros((others, len(sizes)), bool)
        np.logical_or.at(differs.T, mixer.owners, (values[:-1] != values[-1]).T)
        are_filled = pd.notna(cells[:-1]) | pd.notna(row)
        differs[:, [*map(mixer.columns.index, mixer.kept)]] |= are_filled
        has_words = any(phrases.values())  # reading a text costs far more than the model does
        budget = _BUDGET_WITH_WORDS if has_words else _BUDGET
        baseline, effects = shapley_values(
            game, differs[:, owners], budget, has_cheap_backgrounds=has_words
        )
        words = {name: _by_word(phrases[name], effects[players[name]]) for name in phrases}
        return Contributions(baseline, np.bincount(owners, effects, len(sizes)), words)

    @cached_property
    def _background_cells(self) -> np.ndarray:
        return self.mixer.cells(self.background.table)

    def _encoded(self, texts: pd.DataFrame, name: str) -> np.ndarray:
        """Rows without terms, in which only this column is filled in."""
        feature, rows = self.mixer.texts[name], np.arange(len(texts))
        own = np.zeros((len(rows), feature.width), np.float32)
        if isinstance(feature, Embedded):
            own[:] = feature.encoded(texts, rows, Embedder(self.device, stores=False))
        else:
            feature.encode(texts, rows, own)
        values = np.zeros((len(rows), len(self.mixer.owners)), np.float32)
        values[:, self.mixer.spans[name]] = own
        return values


def _phrases(cell: object) -> list[str]:
    """A text's words, or runs of them if they are many. Joined, they are the text again."""
    words = pieces_of("" if pd.isna(cell) else text_of(cell))
    size = max(1, -(-len(words) // _MOST_PHRASES))
    return ["".join(words[start : start + size]) for start in range(0, len(words), size)]


def _by_word(phrases: list[str], effects: np.ndarray) -> dict[str, float]:
    """A word that recurs gets the sum, under its first spelling."""
    spellings: dict[str, str] = {}
    totals: dict[str, float] = defaultdict(float)
    for phrase, effect in zip(phrases, effects.tolist(), strict=True):
        word = " ".join(phrase.split())
        word = word.strip(_SIGNS) or word
        totals[spellings.setdefault(word.casefold(), word)] += effect
    return dict(totals)
