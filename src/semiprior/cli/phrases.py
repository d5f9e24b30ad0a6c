"""How the commands say things that several of them report."""

import math

APPROXIMATE = (
    "The rules are too hard to compile whole, so blocks stand in for them. Predictions obey every "
    "rule; the training loss, confidence and probabilities are approximate."
)


def big_number(number: int) -> str:
    """In full up to 60 digits, and by its size beyond."""
    if number < 10**60:
        return f"{number:,}"
    exponent, fraction = divmod(math.log10(number), 1)
    return f"about {10**fraction:.2f}e{exponent:.0f}"
