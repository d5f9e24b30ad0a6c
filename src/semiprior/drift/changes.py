"""The counts of new rows set against those of training, column by column."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from semiprior.drift.cells import Columns, Gauge
from semiprior.drift.counts import UNFAMILIAR_LEVELS, Counts
from semiprior.drift.measures import gauges_of
from semiprior.drift.result import Change
from semiprior.drift.significance import Shifts, mix_shift
from semiprior.drift.summary import Summary
from semiprior.errors import shortened

# The chance of any false alarm on a table.
LEVEL = 0.01


@dataclass(frozen=True)
class Finding:
    """The most telling of some facts. `p_value` allows for how many those were."""

    size: float
    p_value: float
    matters: bool
    words: str


@dataclass(frozen=True)
class Comparison:
    columns: Columns
    summary: Summary
    new: Counts

    def changes(self) -> tuple[list[Change], list[Change]]:
        """Those of the columns, and those of how they go together."""
        found = defaultdict(list)
        for name, finding in [*self._numbers(), *self._codes(), *self._words(), *self._gaps()]:
            found[name].append(finding)
        tests = len(found) + 2  # the pairs count as one column, and so do the whole rows
        columns = [_change(name, findings, tests) for name, findings in found.items()]
        together = [_change("whole rows", [self._whole_rows()], tests)]
        shifted = {change.name for change in columns if change.shifted}
        together += [_change(name, [finding], tests) for name, finding in self._pair(shifted)]
        return sorted(columns, key=_precedence), sorted(together, key=_precedence)

    def _numbers(self) -> Iterator[tuple[str, Finding]]:
        old, new = self.summary.counts, self.new
        counts = [np.vstack([each.below, each.above]) for each in (old, new)]
        shifts = Shifts.of(counts[0], old.present, counts[1], new.present)
        for at, gauge in enumerate(gauges_of(self.columns)):
            if old.present[at] and new.present[at]:
                # Rows below a cut and above it are one fact, but for ties.
                tests = len(self.summary.facts.cuts)
                say = partial(self._number_words, at, gauge)
                yield gauge.column, _finding(_part(shifts, np.s_[:, at]), say, tests)

    def _number_words(self, at: int, gauge: Gauge, fact: int) -> str:
        scales, cuts = self.summary.scales, self.summary.facts.cuts
        is_above, cut = divmod(fact, len(cuts))
        if gauge.ends:
            return gauge.ends[is_above]
        means = [each.sums[at] / each.present[at] for each in (self.summary.counts, self.new)]
        standard = np.array([*means, cuts[cut, at]]) * scales.scale[at] + scales.mean[at]
        spread = gauge.scale * float(scales.scale[at])
        before, after, edge = (_figure(x, spread) for x in standard * gauge.scale + gauge.mean)
        return f"mean {before} → {after}; {('below', 'above')[is_above]} {edge}"

    def _codes(self) -> Iterator[tuple[str, Finding]]:
        old, new = self.summary.counts, self.new
        shifts = Shifts.of(old.codes, old.rows, new.codes, new.rows)
        start = 0
        for name, said in zip(self._coded, self._values, strict=True):
            own, start = np.s_[start : start + len(said)], start + len(said)
            yield name, (single := _finding(_part(shifts, own), said.__getitem__))
            size, p_value, matters = mix_shift(old.codes[own], new.codes[own])
            yield name, Finding(size, p_value, matters, f"another mix; {single.words}")

    def _words(self) -> Iterator[tuple[str, Finding]]:
        old, new, start = self.summary.counts, self.new, 0
        first = len(self.columns.gauges)  # a text's length is there if the text is
        for at, (name, words) in enumerate(
            zip(self.columns.texts, self.summary.scales.words, strict=True), first
        ):
            said = [f"texts with `{shortened(word, 30)}`" for word in words.watched]
            own, start = np.s_[start : start + len(said)], start + len(said)
            if said and old.present[at] and new.present[at]:
                shifts = Shifts.of(old.words[own], old.present[at], new.words[own], new.present[at])
                yield name, _finding(shifts, said.__getitem__)

    def _gaps(self) -> Iterator[tuple[str, Finding]]:
        old, new = self.summary.counts, self.new
        shifts = Shifts.of(old.gaps, old.rows, new.gaps, new.rows)
        for at, name in enumerate(self.columns.with_gaps):
            yield name, _finding(_part(shifts, np.s_[at : at + 1]), lambda _: "gaps")

    def _whole_rows(self) -> Finding:
        old, new = self.summary.counts, self.new
        shifts = Shifts.of(old.unfamiliar, old.rows, new.unfamiliar, new.rows)
        return _finding(shifts, lambda at: f"unfamiliar above {UNFAMILIAR_LEVELS[at]}")

    def _pair(self, shifted: set[str]) -> Iterator[tuple[str, Finding]]:
        """The most changed pair. A column's own shift would move every pair that it is in."""
        old, new = self.summary.counts, self.new
        sides = [self._side(at, code) for at, code in self.summary.facts.sides]
        pairs = [(*a, *b) for a, b in combinations(sides, 2)]
        kept = [at for at, (a, _, b, _) in enumerate(pairs) if a != b and not shifted & {a, b}]
        if kept:
            shifts = Shifts.of(old.agreements[kept], old.rows, new.agreements[kept], new.rows)
            first, one, second, other = pairs[kept[_most_telling(shifts, len(kept))]]
            words = f"both or neither of {one} and {other}"
            yield f"{first} and {second}", _finding(shifts, lambda _: words)

    def _side(self, at: int, code: int) -> tuple[str, str]:
        """Its column, and what it says of that."""
        if code >= 0:
            return self._coded[at], self._values[at][code]
        gauge = self.columns.gauges[at]
        return gauge.column, gauge.ends[1] if gauge.ends else f"high {gauge.column}"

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


def _part(shifts: Shifts, at: slice | tuple[slice, int]) -> Shifts:
    return Shifts(shifts.before[at], shifts.after[at], shifts.p_values[at])


def _most_telling(shifts: Shifts, tests: int) -> int:
    """The surest of the shifts that matter. In a large table many are sure, and size decides."""
    is_clear = shifts.matter & (shifts.p_values * tests < LEVEL)
    sureness = -np.log(shifts.p_values.clip(min=1e-12))
    return int(np.lexsort((shifts.after, shifts.sizes.round(9), sureness, is_clear))[-1])


def _finding(shifts: Shifts, say: Callable[[int], str], tests: int | None = None) -> Finding:
    tests = tests or len(shifts.p_values)
    at = _most_telling(shifts, tests)
    words = f"{say(at)}: {shifts.before[at]:.0%} → {shifts.after[at]:.0%}"
    p_value = min(1.0, float(shifts.p_values[at]) * tests)
    return Finding(float(shifts.sizes[at]), p_value, bool(shifts.matter[at]), words)


def _change(name: str, findings: list[Finding], tests: int) -> Change:
    """By Bonferroni's bound, which holds however the columns depend on each other."""
    factor = len(findings) * tests
    clear = [each for each in findings if each.matters and each.p_value * factor < LEVEL]
    surest = min(findings, key=lambda each: each.p_value)
    main = max(clear, key=lambda each: each.size, default=surest)
    return Change(name, main.size, min(1.0, main.p_value * factor), bool(clear), main.words)


def _precedence(change: Change) -> tuple[bool, float]:
    return not change.shifted, -change.size


def _figure(number: float, spread: float) -> str:
    """To about a hundredth of the column's deviation."""
    digits = 1 - int(np.floor(np.log10(max(spread, 1e-5 * abs(number), 1e-300))))
    rounded = round(float(number), max(digits, 0)) + 0.0
    return f"{rounded:,.10g}"
