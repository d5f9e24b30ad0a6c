"""The pass over all rows in each step of posterior regularisation, compiled by numba."""

from functools import partial

import numpy as np

from semiprior.inference.cpu.scaled import compiled


@partial(compiled, fastmath=True)
def mean_log_partition(weights: np.ndarray, factors: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean of log(weights @ factors), and its gradient by the factors' logarithms."""
    value, sums = 0.0, np.zeros_like(factors)
    for row in range(len(weights)):
        total = factors.dtype.type(0)
        for at in range(len(factors)):
            total += weights[row, at] * factors[at]
        value, inverse = value + np.log(total), factors.dtype.type(1) / total
        for at in range(len(factors)):
            sums[at] += weights[row, at] * inverse
    return value / len(weights), sums * factors / factors.dtype.type(len(weights))
