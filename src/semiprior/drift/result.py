"""The result of `drift`, and its wording."""

from dataclasses import dataclass

from semiprior.errors import counted

_MOST_LINES = 15
_FEW_ROWS = 100
_CORRECTED = (
    "The corrected shares and their 95% intervals assume that the model errs here as it did on "
    "held-out rows."
)


@dataclass(frozen=True)
class Change:
    """How one column, a pair of them or the whole rows differ from training.

    Attributes:
        size: The effect size, from 0 to 1: by how much the share of rows in `change` has moved.
        p_value: It allows for all the columns, and for all that was tried in each.
        shifted: Whether the change is beyond chance, and large enough to matter.
        change: In a few words.
    """

    name: str
    size: float
    p_value: float
    shifted: bool
    change: str


@dataclass(frozen=True)
class Share:
    """How often a value is predicted, for the new rows and for those of training.

    Attributes:
        share, low, high: Its estimated true share of the new rows, with a 95% interval, if the
            model has held-out confusions to correct the predictions by.
    """

    predicted: float
    training: float
    share: float | None = None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        text = f"{self.training:6.1%} → {self.predicted:6.1%}"
        if self.share is None:
            return text
        return f"{text}   corrected: {self.share:6.1%}  ({self.low:.1%} to {self.high:.1%})"


@dataclass(frozen=True)
class Drift:
    """How a table differs from the one that a model was fitted to. `print` gives it in words.

    Attributes:
        shifted: Whether anything in `columns` or `together` has.
        columns: A `Change` for each: those that have shifted first, and then by size.
        together: The same for the whole rows, and for the most changed pair of steady columns.
        shares: A `Share` for each value of each label.
    """

    shifted: bool
    rows: int
    columns: list[Change]
    together: list[Change]
    shares: dict[str, dict[str, Share]]

    def __str__(self) -> str:
        return "\n".join([self._headline(), *self._changes(), "", *self._shares()])

    def _headline(self) -> str:
        count, rows = sum(each.shifted for each in self.columns), counted(self.rows, "row")
        if not self.shifted:
            few = " So few rows show only a large one." if self.rows < _FEW_ROWS else ""
            return f"No shift from training was found in {rows}.{few}"
        if not count:
            return f"The {rows} have shifted from training, though no single column has:"
        return (
            f"The {rows} have shifted from training, in {count:,} of {len(self.columns):,} columns:"
        )

    def _changes(self) -> list[str]:
        columns = [each for each in self.columns if each.shifted]
        shown = columns[:_MOST_LINES] + [each for each in self.together if each.shifted]
        longest = max((len(each.name) for each in shown), default=0)
        lines = [f"  {each.name:<{longest}}  {each.change}" for each in shown]
        if len(columns) > _MOST_LINES:
            lines.insert(_MOST_LINES, f"  and {len(columns) - _MOST_LINES:,} more columns")
        return lines

    def _shares(self) -> list[str]:
        shares = [
            (f"{label} = {value}", share)
            for label, by_value in self.shares.items()
            for value, share in by_value.items()
        ]
        title = "Predicted shares, in training and now:"
        if len(shares) > _MOST_LINES:
            title = f"The {_MOST_LINES} predicted shares that moved most, in training and now:"
            shares.sort(key=lambda entry: -abs(entry[1].predicted - entry[1].training))
        longest = max(len(name) for name, _ in shares[:_MOST_LINES])
        lines = [f"  {name:<{longest}}  {share}" for name, share in shares[:_MOST_LINES]]
        is_corrected = any(share.share is not None for _, share in shares[:_MOST_LINES])
        return [title, *lines, *[_CORRECTED] * is_corrected]
