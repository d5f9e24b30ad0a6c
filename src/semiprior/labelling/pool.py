"""The pool of rows to label. A third is reserved as a random sample, to score the model on."""

from collections.abc import Callable
from dataclasses import dataclass

import mmh3
import numpy as np
import pandas as pd

from semiprior.data.label_tables import PICKED
from semiprior.io.row_keys import ROW_KEY, row_keys

RANDOM_SHARE = 1 / 3

# Of the rows at some positions, the places among them of so many that are most worth labelling.
Chooser = Callable[[np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Pool:
    """A table's rows, each with a key, which its copies share.

    Active learning takes the hard rows, so those that it leaves are no fair sample. It therefore
    never takes a reserved row. A hash of the key decides, and so every round agrees.

    Attributes:
        features: All the table's columns but its labels.
        lots: For each row, a number that is uniform between 0 and 1.
    """

    features: pd.DataFrame
    key: str | None
    keys: pd.Index
    lots: np.ndarray

    @classmethod
    def of(cls, features: pd.DataFrame, key: str | None, seed: int = 0) -> "Pool":
        keys = pd.Index(row_keys(features, key), object)
        hashes = [mmh3.hash(each.encode(errors="surrogatepass"), seed, False) for each in keys]
        return cls(features, key, keys, np.array(hashes) / 2**32)

    @property
    def key_title(self) -> str:
        return self.key or ROW_KEY

    @property
    def is_reserved(self) -> np.ndarray:
        return self.lots < RANDOM_SHARE

    def shuffled(self, is_wanted: np.ndarray) -> np.ndarray:
        """The positions of these rows in a random order, the reserved first, without copies."""
        rows = np.flatnonzero(is_wanted & (self.keys != ""))
        rows = rows[~self.keys[rows].duplicated()]
        return rows[self.lots[rows].argsort(kind="stable")]

    def chosen(
        self, choose: Chooser, count: int, is_open: np.ndarray, is_labelled: np.ndarray
    ) -> np.ndarray:
        """The positions of open rows that are not reserved, the most useful first.

        The chooser is not shown the random rows. It would keep away from them, and each would then
        leave a gap when it is held out, so that the estimate would be too low.
        """
        if not len(free := self.shuffled(is_open & ~self.is_reserved)):
            return free
        among = np.union1d(free, np.flatnonzero(is_labelled & ~self.is_reserved))
        found = among[choose(among, count)]
        return found[np.isin(found, free)]

    def sheet(self, choose: Chooser, count: int, labels: pd.DataFrame) -> pd.DataFrame:
        """Rows that lack some of the `labels`, to fill in: keys, features, labels and `picked`."""
        is_open = labels.isna().any(axis=1).to_numpy()
        chosen = self.chosen(choose, count - round(RANDOM_SHARE * count), is_open, ~is_open)
        rows = np.r_[chosen, self.shuffled(is_open & self.is_reserved)][:count]
        rows = np.random.default_rng(0).permutation(rows)
        sheet = self.features.iloc[rows].reset_index(drop=True)
        keys = sheet.pop(self.key) if self.key else pd.Series(self.keys[rows], name=ROW_KEY)
        picked = pd.Series(np.where(self.is_reserved[rows], "random", "active"), name=PICKED)
        return pd.concat([keys, sheet, labels.iloc[rows].reset_index(drop=True), picked], axis=1)
