"""Label columns that hold a quantity, such as a price, in place of classes."""

import shlex

import numpy as np
import pandas as pd

from semiprior.errors import DataError, shortened
from semiprior.tables.amounts import Amounts
from semiprior.tables.distinct import Distinct
from semiprior.tables.places import table_name
from semiprior.tables.title_words import names_a_quantity

_MOST_CLASSES = 20  # so few numbers may be grades or stars
_LEAST_NUMERIC = 0.9
_LEAST_SINGLE = 0.15  # a quantity has thin tails, whose values occur once


def check_not_quantities(labels: pd.DataFrame) -> None:
    for name in labels.columns[labels.nunique() > _MOST_CLASSES]:
        if _is_quantity(cells := Distinct.of(labels, name)):
            values, flag = cells.present(~cells.are_gaps), shlex.quote(f"{name}=category")
            raise DataError(
                f"{table_name(labels)}: `{shortened(name)}` has {len(values):,} different numbers, "
                f"such as `{shortened(values[0])}`, so it is a continuous quantity, and classes "
                "are needed. Predict it with SemiSupervisedRegressor in Python, or cut it into a "
                f"few bands. If the numbers are codes of classes, give --read-as {flag} "
                "(`read_as` in Python)."
            )


def _is_quantity(cells: Distinct) -> bool:
    amounts, filled = Amounts.of(cells), ~cells.are_gaps & (cells.counts > 0)
    are_numbers = amounts.readings.are_read & filled
    if are_numbers.sum() < _LEAST_NUMERIC * filled.sum():
        return False
    numbers = np.unique(amounts.readings.under(".")[are_numbers])
    if names_a_quantity(cells.name):
        return True
    is_numbered = numbers[0] >= 0 and numbers[-1] < 2 * len(numbers)
    is_gapless = np.ptp(numbers) + 1 == len(numbers)
    are_codes = (is_numbered or is_gapless) and not (numbers % 1).any()
    return not are_codes and (cells.counts[are_numbers] == 1).mean() >= _LEAST_SINGLE
