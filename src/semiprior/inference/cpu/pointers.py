"""The pass in plain floats on contiguous float32 tensors, given by their addresses.

Making arrays of a small batch's tensors, and tensors of the results, takes as long as the pass.
"""

from typing import Any

import numpy as np
from numba import carray, types
from numba.extending import intrinsic

from semiprior.inference.cpu import plain_floats
from semiprior.inference.cpu.passes import scale_few_rows
from semiprior.inference.cpu.scaled import Array, compiled
from semiprior.logic.core.columns import UNKNOWN


def _pointer_to(kind: Any) -> Any:
    @intrinsic
    def pointer(typing: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(types.intp), emit

    return pointer


_floats, _integers = _pointer_to(types.float32), _pointer_to(types.int64)


@compiled
def log_prob(
    columns: Array,
    runs: Array,
    places: Array,
    scratch: Array,
    rows: int,
    logits_at: int,
    labels_at: int,
    values_at: int,
    gradients_at: int,
) -> int:
    """The labels' log-probability, or log q if their address is 0. Gives the number of NaNs."""
    shape = rows, np.int64(columns[-1, 2] + columns[-1, 3])
    logits, gradients = carray(_floats(logits_at), shape), carray(_floats(gradients_at), shape)
    known = carray(_integers(labels_at), (rows, len(columns) if labels_at else 0))
    sums, values = np.empty(rows), carray(_floats(values_at), rows)
    unproved = plain_floats.log_partition(
        columns, runs, places, logits, known, labels_at == 0, scratch, sums, gradients
    )
    if labels_at:
        totals, of_totals = np.empty(rows), np.empty(shape, np.float32)
        nothing = carray(_integers(labels_at), (rows, 0))
        unproved += plain_floats.log_partition(
            columns, runs, places, logits, nothing, labels_at == 0, scratch, totals, of_totals
        )
        for row in range(rows):
            sums[row] -= totals[row]
            for position in range(shape[1]):
                gradients[row, position] -= of_totals[row, position]
    for row in range(rows):
        values[row] = sums[row]
    return unproved


@compiled
def are_positions(columns: Array, rows: int, labels_at: int) -> bool:
    """Whether each label is unknown or one of its column's states."""
    labels, strange = carray(_integers(labels_at), (rows, len(columns))), 0
    for row in range(rows):
        for column in range(len(columns)):
            label = labels[row, column]
            strange += (label < UNKNOWN) | (label >= columns[column, 1])
    return strange == 0


@compiled
def scale_rows(rows: int, width: int, gradients_at: int, weights_at: int, stride: int) -> None:
    weights = _floats(weights_at)
    if stride or weights[0] != 1:  # a plain sum weighs every row by the same 1
        gradients = carray(_floats(gradients_at), (rows, width))
        scale_few_rows(gradients, np.array([weights[at * stride] for at in range(rows)]))
