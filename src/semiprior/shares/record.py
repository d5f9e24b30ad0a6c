"""What a model keeps of its labelled rows, so that `shares` can tell them from fresh ones."""

from dataclasses import dataclass, field

import mmh3
import numpy as np
import pandas as pd
import scipy
from torch import Tensor

from semiprior.features.embeddings import Embedded
from semiprior.features.encoder import Encoder
from semiprior.features.words import Bag
from semiprior.io.distinct import cell_texts
from semiprior.shares.confusions import Confusions

# One row in so many matches by chance, so that a search for the rows mostly finds false ones.
_FALSE_MATCHES, _MODULI_TRIED = 1024, 30
_BY_CHANCE = 1e-4  # matches that are likelier than this are all taken to be false
_SIGNS, _MOST_EQUAL = 48, 0.03


@dataclass(frozen=True)
class LabelRecord:
    """A short hash of each labelled row's features, with its out-of-fold prediction. No label.

    Attributes:
        hashes, modulus: Sorted remainders. `is_random`, `clusters` and `places` follow them.
        clusters: Rows share a number if they were labelled together.
        places: In `log_chances`, or -1 for a row that was not held out.
        log_chances: Of all the labels' values, side by side.
        rate: The share of the table's rows that were labelled at random, or 0 if all were.
        is_whole: Whether it has every row whose label was learnt from.
        is_by_time: Whether only the later rows were held out.
        groups: The columns by which rows were held out together.
    """

    hashes: np.ndarray
    modulus: int
    is_random: np.ndarray
    clusters: np.ndarray
    places: np.ndarray
    log_chances: np.ndarray
    rate: float = 0.0
    is_whole: bool = True
    is_by_time: bool = False
    groups: list[str] = field(default_factory=list)
    confusions: dict[str, Confusions] = field(default_factory=dict)

    @property
    def is_ambiguous(self) -> bool:
        """Whether rows are so often equal that a fresh one may well be taken for an old one."""
        return bool((np.diff(self.hashes) == 0).sum() > _MOST_EQUAL * len(self.hashes))

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Each row's entry, or -1. Equal rows take their entries in turn."""
        short = hashes % self.modulus
        first, last = (np.searchsorted(self.hashes, short, side) for side in ("left", "right"))
        matches = int((last > first).sum())
        if (
            not matches
            or scipy.special.bdtrc(matches - 1, len(hashes), 1 / _FALSE_MATCHES) > _BY_CHANCE
        ):
            return np.full(len(hashes), -1)
        turn = pd.Series(short).groupby(short).cumcount().to_numpy()
        return np.where(last > first, first + turn % (last - first).clip(min=1), -1)


def row_hashes(encoder: Encoder, table: pd.DataFrame, encoded: Tensor) -> np.ndarray:
    """Hashes of rows as the model reads them, whatever the file. Model files rely on them."""
    values, texts = encoded.flatten(1).double().numpy(), []
    parts = [values] if encoder.features is None else [values[:, :0]]
    for feature in encoder.features or []:
        # A pretrained model's vectors differ in their last digits from one run to the next.
        if isinstance(feature, Embedded) and feature.medium == "image":
            parts.append(values[:, encoder.spans[feature.name][:_SIGNS]] > 0)
        elif isinstance(feature, Embedded | Bag):
            codes, cells = cell_texts(table[feature.name])
            texts.append(np.array([" ".join(each.split()) for each in cells], object)[codes])
        elif feature.width:
            parts.append(values[:, encoder.spans[feature.name]])
    numbers = (np.column_stack(parts).round(4) + 0.0).astype("<f4")
    lines = (
        row.tobytes() + "\0".join(words).encode(errors="surrogatepass")
        for row, *words in zip(numbers, *texts, strict=True)
    )
    return np.array([mmh3.hash(line, signed=False) for line in lines], np.int64)


def modulus_for(hashes: np.ndarray) -> int:
    """One that shortens these hashes, and keeps as many of them apart as it can."""
    moduli = _FALSE_MATCHES * len(hashes) + 1 + np.arange(_MODULI_TRIED)
    return int(max(moduli, key=lambda each: len(np.unique(hashes % each))))


def are_picked_by_cluster(clusters: np.ndarray, is_picked: np.ndarray) -> bool:
    """Whether two rows of a cluster are picked together more often than any two, or all are."""
    sizes, picked = np.bincount(clusters), np.bincount(clusters, is_picked)
    rate = float(is_picked.mean())
    return rate > 0.8 or bool(picked @ (picked - 1) > 1.2 * rate**2 * (sizes @ (sizes - 1)))
