"""Errors for a user's mistakes, and the phrases that they share."""

import difflib
import inspect
import math
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class SemipriorError(ValueError):
    """A mistake in what the user gave. The message names the place and the cure."""


class RulesError(SemipriorError):
    """The rules cannot be read, or nothing satisfies them."""


class TooHardError(RulesError):
    """The rules must be exact, and do not compile within their budget."""


class DataError(SemipriorError):
    """A table cannot be read, or does not suit the rules or the model."""


class ModelFileError(SemipriorError):
    """A model file is damaged, or is no model file."""


class ApproximationWarning(UserWarning):
    """The rules are too hard to compile whole, so probabilities are approximate."""


class TableWarning(UserWarning):
    """A doubt about a table. Each batch of one file may raise it, under the same `topic`."""

    def __init__(self, message: str, topic: str = "") -> None:
        super().__init__(message)
        self.topic = topic or message


def warn_user(warning: Warning) -> None:
    """Warn at the line that called into this package, however deep the call has gone."""
    stack = traceback.walk_stack(inspect.currentframe())
    packages = [frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in stack]
    level = len(packages) - packages[::-1].index(__package__) + 1
    level += packages[level - 1 : level] == ["contextlib"]  # a decorator of ours
    warnings.warn(warning, stacklevel=level)


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import of an optional feature into an error that names its extra."""
    try:
        yield
    except ImportError as error:
        raise SemipriorError(
            f"{feature} needs the extra `{extra}` ({error}). In a clone of semiprior, run: "
            f'pip install ".[{extra}]". Elsewhere, add [{extra}] to what you installed it from.'
        ) from error


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or nothing if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word[:200].casefold(), by_folded, n=1)
    return f" Did you mean `{by_folded[nearest[0]]}`?" if nearest else ""


def some_of(items: Sequence[object], most: int = 12) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def shortened(cell: object, most: int = 80) -> str:
    """A cell on one line."""
    text = " ".join(str(cell).split())
    return text if len(text) <= most else f"{text[: most - 3]}..."


def counted(number: int, noun: str) -> str:
    """`1 row`, `2 rows`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def rounded(number: float, beside: float | None = None, sign: str = "") -> str:
    """To the third significant digit of `beside`, or of the number itself."""
    size = abs(number if beside is None else beside)
    digits = 2 - math.floor(math.log10(size)) if 0 < size < math.inf else 0
    return f"{number:{sign},.{max(digits, 0)}f}"
