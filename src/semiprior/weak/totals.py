"""The one pass over all rows that each step of an `Aligner`'s search takes."""

from functools import partial

import numpy as np

from semiprior.inference.cpu.scaled import compiled


@partial(compiled, fastmath=True)
def mean_log_total(weights: np.ndarray, factors: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean of log(weights @ factors), and its slopes by the factors' logarithms."""
    value, sums = 0.0, np.zeros_like(factors)
    for row in range(len(weights)):
        total = factors.dtype.type(0)
        for at in range(len(factors)):
            total += weights[row, at] * factors[at]
        value, inverse = value + np.log(total), factors.dtype.type(1) / total
        for at in range(len(factors)):
            sums[at] += weights[row, at] * inverse
    return value / len(weights), sums * factors / factors.dtype.type(len(weights))
