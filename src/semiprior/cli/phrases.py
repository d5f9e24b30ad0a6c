"""How the commands say things that several of them report."""

import math
from collections.abc import Mapping

from semiprior.errors import some_of

APPROXIMATE = (
    "The rules are too hard to compile whole, so blocks stand in for them. Predictions obey every "
    "rule; the training loss, confidence and probabilities are approximate."
)
_FEW_LABELS = 8
_NOES = {"0", "false", "no", "n", "f"}


def big_number(number: int) -> str:
    """In full up to 60 digits, and by its size beyond."""
    if number < 10**60:
        return f"{number:,}"
    exponent, fraction = divmod(math.log10(number), 1)
    return f"about {10**fraction:.2f}e{exponent:.0f}"


def labels_in_words(labels: Mapping[str, object], *, every: bool = False) -> str:
    """`name = value` for each. Of many labels, those that are `no` go unsaid, unless `every`."""
    said = dict(labels)
    if not every and len(labels) > _FEW_LABELS:
        said = {name: value for name, value in said.items() if str(value).lower() not in _NOES}
    words = some_of([f"{name} = {value}" for name, value in said.items()])
    if len(said) == len(labels):
        return words
    return f"{words} (the rest no)" if said else "no to every label"
