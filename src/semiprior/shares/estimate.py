"""One label's shares in each group of a table, by the best method that the group's labels allow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy

from semiprior.shares.confusions import Confusions
from semiprior.shares.intervals import Interval, Recalibration, from_labels, prediction_powered

Basis = Literal["count", "labels and model", "labels", "confusions", "model"]

_FEWEST_OWN = 5  # with fewer random labels, a group's interval says next to nothing
_FALSE_ALARMS, _FEWEST_COMPARED, _LEAST_GAP = 1e-3, 10, 0.25  # the gap is in deviations


@dataclass(frozen=True)
class LabelledRows:
    """What is known of one label in each row of a table.

    Attributes:
        states: The true value's place, or -1.
        chances: The model's probabilities.
        is_random: Whether the row was picked at random to be labelled.
        is_seen: Whether its probabilities may have been learnt from its label.
        can_skip_seen: Whether the random rows that are not seen are a random sample too.
        clusters: A number for each row, if labels were picked by clusters.
        rate: The share of rows that were labelled at random in the table that these came from.
        is_active: Whether it may have been picked for its label from what a random sample left.
        stored: The model's held-out confusions.
    """

    states: np.ndarray
    chances: np.ndarray
    is_random: np.ndarray
    is_seen: np.ndarray
    can_skip_seen: bool = True
    clusters: np.ndarray | None = None
    rate: float = 0.0
    is_active: np.ndarray | None = None
    stored: Confusions | None = None

    def shares(self, rows: np.ndarray, *, is_sample: bool = True) -> tuple[Interval, Basis]:
        """The shares among the rows at these positions. The labelled ones are simply counted."""
        blank, sample = rows[self.states[rows] < 0], rows[self._is_sampled[rows] & is_sample]
        counted = self._counts(rows)
        if not len(blank):
            return Interval(*[counted / len(rows)] * 3), "count"
        interval, basis = self._of_unlabelled(sample, blank)
        found = interval.with_counted(len(blank), counted)
        if basis in ("confusions", "model") or not len(active := self._active(rows)):
            return found, basis
        # The sample stands for the active rows too if it was drawn first, and that is not known.
        interval, rest = (
            self._from_sample(sample, np.r_[blank, active])[0],
            len(blank) + len(active),
        )
        other = interval.with_counted(rest, counted - self._counts(active))
        least, most = counted / len(rows), (counted + len(blank)) / len(rows)
        low, high = np.minimum(found.low, other.low), np.maximum(found.high, other.high)
        return Interval(found.share, np.maximum(low, least), np.minimum(high, most)), basis

    def is_sample_of(self, rows: np.ndarray) -> bool:
        """False if the random labels among these rows are plainly no random sample of them."""
        sample, blank = rows[self._is_sampled[rows]], rows[self.states[rows] < 0]
        if len(sample) < _FEWEST_OWN or not len(blank):
            return True
        count = len(sample if self.clusters is None else np.unique(self.clusters[sample]))
        # Rows that joined the table after the labelling had no chance to be picked.
        trials = round(len(rows) * count / len(sample))
        if (
            scipy.special.bdtr(round(trials * self.is_random[rows].mean()), trials, self.rate)
            < _FALSE_ALARMS
        ):
            return False
        ours = self.chances[sample[~self.is_seen[sample]]]
        rests = blank, np.r_[blank, self._active(rows)]
        return any(_are_alike(ours, self.chances[rest], count) for rest in rests)

    def _of_unlabelled(self, sample: np.ndarray, blank: np.ndarray) -> tuple[Interval, Basis]:
        own = self._from_sample(sample, blank) if len(sample) else None
        if own and (len(sample) >= _FEWEST_OWN or not self._confusions):
            return own
        mean = self.chances[blank].mean(0, dtype=float)
        if not self._confusions:
            return Interval(mean, mean * np.nan, mean * np.nan), "model"
        found = self._confusions.interval(mean, len(blank))
        if own and ((found.high < own[0].low) | (found.low > own[0].high)).any():
            return own  # even so few labels refute the assumption
        return found, "confusions"

    def _from_sample(self, sample: np.ndarray, blank: np.ndarray) -> tuple[Interval, Basis]:
        found: list[tuple[Interval, Basis]] = []
        unseen = sample[~self.is_seen[sample]]
        if len(unseen) < len(sample):
            interval = from_labels(self._truth(sample), len(blank), self._clusters(sample))
            found.append((interval, "labels"))
        if not found or (self.can_skip_seen and len(unseen) >= _FEWEST_OWN):
            ours, theirs = (self._recalibration(self.chances[at]) for at in (unseen, blank))
            interval = prediction_powered(self._truth(unseen), ours, theirs, self._clusters(unseen))
            found.append((interval, "labels and model"))
        return min(found, key=lambda each: each[0].width)

    @cached_property
    def _is_sampled(self) -> np.ndarray:
        return self.is_random & (self.states >= 0)

    @cached_property
    def _unseen(self) -> np.ndarray:
        return np.flatnonzero(self._is_sampled & ~self.is_seen)

    @cached_property
    def _recalibration(self) -> Recalibration:
        return Recalibration.of(self._truth(self._unseen), self.chances[self._unseen])

    @cached_property
    def _confusions(self) -> Confusions | None:
        """The table's own come first, as it may have drifted."""
        rows = self._unseen
        own = Confusions.of(self._truth(rows), self.chances[rows], self._clusters(rows))
        return own or self.stored

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        return (self.states[rows, None] == np.arange(self.chances.shape[1])).astype(float)

    def _clusters(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.clusters is None else self.clusters[rows]

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.states[rows] + 1, minlength=self.chances.shape[1] + 1)[1:]

    def _active(self, rows: np.ndarray) -> np.ndarray:
        if self.is_active is None:
            return rows[:0]
        return rows[self.is_active[rows] & (self.states[rows] >= 0)]


def _are_alike(ours: np.ndarray, theirs: np.ndarray, units: int) -> bool:
    """A z-test of the mean probabilities, Bonferroni-corrected. `ours` has so many units."""
    if (count := min(units, len(ours), len(theirs))) < _FEWEST_COMPARED:
        return True
    # A rare value's mean has heavy tails, for which a row's worth of variance is added.
    variance = np.maximum(ours.var(0), theirs.var(0)) + 1 / count
    error = np.sqrt(variance * (1 / count + 1 / len(theirs)))
    least = np.maximum(
        -scipy.special.ndtri(_FALSE_ALARMS / 2 / len(error)) * error, _LEAST_GAP * theirs.std(0)
    )
    return not (np.abs(ours.mean(0) - theirs.mean(0)) > least).any()
