"""Two-sample tests of new rows against those of training, with a Bonferroni correction."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from semiprior.drift.cells import Columns, Statistic
from semiprior.drift.counts import UNFAMILIAR_LEVELS, Counts
from semiprior.drift.measures import statistics_of
from semiprior.drift.result import Change
from semiprior.drift.summary import Summary
from semiprior.drift.two_sample import ProportionTests, homogeneity_test
from semiprior.errors import shortened

_LEVEL = 0.01  # the family-wise error rate: the chance of any false alarm on a table


@dataclass(frozen=True)
class _Effect:
    """The most telling of some tests, with its effect size. `p_value` allows for their number."""

    size: float
    p_value: float
    matters: bool
    words: str


@dataclass(frozen=True)
class Comparison:
    """The counts of `new` rows, set against those in the summary."""

    columns: Columns
    summary: Summary
    new: Counts

    def changes(self) -> tuple[list[Change], list[Change]]:
        """The changes in single columns, and those in how the columns go together."""
        found = defaultdict(list)
        for name, effect in [*self._numbers(), *self._codes(), *self._words(), *self._gaps()]:
            found[name].append(effect)
        tests = len(found) + 2  # the pairs count as one column, and so do the whole rows
        columns = [_change(name, effects, tests) for name, effects in found.items()]
        together = [_change("whole rows", [self._whole_rows()], tests)]
        shifted = {change.name for change in columns if change.shifted}
        together += [_change(name, [effect], tests) for name, effect in self._pair(shifted)]
        return sorted(columns, key=_precedence), sorted(together, key=_precedence)

    def _numbers(self) -> Iterator[tuple[str, _Effect]]:
        old, new = self.summary.counts, self.new
        counts = [np.vstack([each.below, each.above]) for each in (old, new)]
        shifts = ProportionTests.of(counts[0], old.present, counts[1], new.present)
        for at, statistic in enumerate(statistics_of(self.columns)):
            if old.present[at] and new.present[at]:
                # Rows below a cut and above it are one test, but for ties.
                tests = len(self.summary.facts.cuts)
                describe = partial(self._number_words, at, statistic)
                yield statistic.column, _effect(_part(shifts, np.s_[:, at]), describe, tests)

    def _number_words(self, at: int, statistic: Statistic, indicator: int) -> str:
        scales, cuts = self.summary.scales, self.summary.facts.cuts
        is_above, cut = divmod(indicator, len(cuts))
        if statistic.ends:
            return statistic.ends[is_above]
        means = [each.sums[at] / each.present[at] for each in (self.summary.counts, self.new)]
        standard = np.array([*means, cuts[cut, at]]) * scales.scale[at] + scales.mean[at]
        spread = statistic.scale * float(scales.scale[at])
        before, after, edge = (
            _figure(x, spread) for x in standard * statistic.scale + statistic.mean
        )
        return f"mean {before} → {after}; {('below', 'above')[is_above]} {edge}"

    def _codes(self) -> Iterator[tuple[str, _Effect]]:
        old, new = self.summary.counts, self.new
        shifts = ProportionTests.of(old.codes, old.rows, new.codes, new.rows)
        start = 0
        for name, names in zip(self._coded, self._values, strict=True):
            own, start = np.s_[start : start + len(names)], start + len(names)
            yield name, (single := _effect(_part(shifts, own), names.__getitem__))
            size, p_value, matters = homogeneity_test(old.codes[own], new.codes[own])
            yield name, _Effect(size, p_value, matters, f"another mix; {single.words}")

    def _words(self) -> Iterator[tuple[str, _Effect]]:
        old, new, start = self.summary.counts, self.new, 0
        first = len(self.columns.statistics)  # a text's length is there if the text is
        for at, (name, words) in enumerate(
            zip(self.columns.texts, self.summary.scales.words, strict=True), first
        ):
            names = [f"texts with `{shortened(word, 30)}`" for word in words.watched]
            own, start = np.s_[start : start + len(names)], start + len(names)
            if names and old.present[at] and new.present[at]:
                shifts = ProportionTests.of(
                    old.words[own], old.present[at], new.words[own], new.present[at]
                )
                yield name, _effect(shifts, names.__getitem__)

    def _gaps(self) -> Iterator[tuple[str, _Effect]]:
        old, new = self.summary.counts, self.new
        shifts = ProportionTests.of(old.gaps, old.rows, new.gaps, new.rows)
        for at, name in enumerate(self.columns.with_gaps):
            yield name, _effect(_part(shifts, np.s_[at : at + 1]), lambda _: "gaps")

    def _whole_rows(self) -> _Effect:
        old, new = self.summary.counts, self.new
        shifts = ProportionTests.of(old.unfamiliar, old.rows, new.unfamiliar, new.rows)
        return _effect(shifts, lambda at: f"unfamiliar above {UNFAMILIAR_LEVELS[at]}")

    def _pair(self, shifted: set[str]) -> Iterator[tuple[str, _Effect]]:
        """The most changed pair. A column's own shift would move every pair that it is in."""
        old, new = self.summary.counts, self.new
        sides = [self._side(at, code) for at, code in self.summary.facts.sides]
        pairs = [(*a, *b) for a, b in combinations(sides, 2)]
        kept = [at for at, (a, _, b, _) in enumerate(pairs) if a != b and not shifted & {a, b}]
        if kept:
            shifts = ProportionTests.of(
                old.agreements[kept], old.rows, new.agreements[kept], new.rows
            )
            first, one, second, other = pairs[kept[_most_telling(shifts, len(kept))]]
            words = f"both or neither of {one} and {other}"
            yield f"{first} and {second}", _effect(shifts, lambda _: words)

    def _side(self, at: int, code: int) -> tuple[str, str]:
        """A split's column, and its upper side in words."""
        if code >= 0:
            return self._coded[at], self._values[at][code]
        statistic = self.columns.statistics[at]
        return statistic.column, statistic.ends[1] if statistic.ends else f"high {statistic.column}"

    @cached_property
    def _values(self) -> list[list[str]]:
        """Each code in words."""
        scales = self.summary.scales
        values = [
            ["gaps", *(f"`{shortened(name, 30)}`" for name in each.names[1:]), "new or rare values"]
            for each in scales.values
        ]
        return values + [["one kind of content"] * len(each.centres) for each in scales.topics]

    @property
    def _coded(self) -> list[str]:
        return [*self.columns.categories, *self.columns.vectors]


def _part(shifts: ProportionTests, at: slice | tuple[slice, int]) -> ProportionTests:
    return ProportionTests(shifts.before[at], shifts.after[at], shifts.p_values[at])


def _most_telling(shifts: ProportionTests, tests: int) -> int:
    """The surest of the shifts that matter. In a large table many are sure, and size decides."""
    is_clear = shifts.matter & (shifts.p_values * tests < _LEVEL)
    sureness = -np.log(shifts.p_values.clip(min=1e-12))
    return int(np.lexsort((shifts.after, shifts.sizes.round(9), sureness, is_clear))[-1])


def _effect(
    shifts: ProportionTests, describe: Callable[[int], str], tests: int | None = None
) -> _Effect:
    tests = tests or len(shifts.p_values)
    at = _most_telling(shifts, tests)
    words = f"{describe(at)}: {shifts.before[at]:.0%} → {shifts.after[at]:.0%}"
    p_value = min(1.0, float(shifts.p_values[at]) * tests)
    return _Effect(float(shifts.sizes[at]), p_value, bool(shifts.matter[at]), words)


def _change(name: str, effects: list[_Effect], tests: int) -> Change:
    """One column's change. Bonferroni's bound holds however the columns depend on each other."""
    factor = len(effects) * tests
    clear = [each for each in effects if each.matters and each.p_value * factor < _LEVEL]
    surest = min(effects, key=lambda each: each.p_value)
    main = max(clear, key=lambda each: each.size, default=surest)
    return Change(name, main.size, min(1.0, main.p_value * factor), bool(clear), main.words)


def _precedence(change: Change) -> tuple[bool, float]:
    return not change.shifted, -change.size


def _figure(number: float, spread: float) -> str:
    """A number to about a hundredth of the column's deviation."""
    digits = 1 - int(np.floor(np.log10(max(spread, 1e-5 * abs(number), 1e-300))))
    rounded = round(float(number), max(digits, 0)) + 0.0
    return f"{rounded:,.10g}"
