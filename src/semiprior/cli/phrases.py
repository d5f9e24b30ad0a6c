"""How the commands say things that several of them report."""

import math
import textwrap
from collections.abc import Iterator, Mapping

from semiprior.errors import counted, some_of

_FEW_LABELS = 8
_MOST_COLUMNS = 30
_NOES = {"0", "false", "no", "n", "f"}


def big_number(number: int) -> str:
    """In full up to 60 digits, and by its size beyond."""
    if number < 10**60:
        return f"{number:,}"
    exponent, fraction = divmod(math.log10(number), 1)
    return f"about {10**fraction:.2f}e{exponent:.0f}"


def rows_in_words(counts: tuple[int, int, int], noun: str) -> str:
    """`counts` are of the labelled, the partly labelled and the unlabelled."""
    whole, partly, unlabelled = counts
    return (
        f"Fitted to {counted(sum(counts), noun)}: {whole:,} labelled, {partly:,} partly labelled, "
        f"{unlabelled:,} unlabelled."
    )


def columns_in_words(columns: Mapping[str, str]) -> Iterator[str]:
    """How each column was read, with those of one kind together."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in columns.items():
        by_kind.setdefault(kind, []).append(name)
    yield "The columns were read so; --read-as COL=KIND changes one:"
    for kind, names in by_kind.items():
        line = f"{kind}: {some_of(names, _MOST_COLUMNS if len(names) <= _MOST_COLUMNS else 6)}"
        yield textwrap.fill(
            line, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
        )


def labels_in_words(labels: Mapping[str, object], *, every: bool = False) -> str:
    """`name = value` for each. Of many labels, those that are `no` go unsaid, unless `every`."""
    said = dict(labels)
    if not every and len(labels) > _FEW_LABELS:
        said = {name: value for name, value in said.items() if str(value).lower() not in _NOES}
    words = some_of([f"{name} = {value}" for name, value in said.items()])
    if len(said) == len(labels):
        return words
    return f"{words} (the rest no)" if said else "no to every label"
