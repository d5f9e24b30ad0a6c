"""A circuit as the kernel takes it, scratch memory, and moving rows into SIMD lanes and out."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semiprior.inference.cpu.lanes import VECTOR_BYTES, load, store, transpose, where
from semiprior.inference.cpu.scaled import Array, compiled, inlined, inlined_refcounted
from semiprior.logic.core.columns import UNKNOWN, Column


class Program(NamedTuple):
    """A circuit's arrays, and for each column its first leaf, states, first logit and logits."""

    columns: Array
    starts: Array
    children: Array


def column_table(columns: Sequence[Column]) -> Array:
    states = np.array([column.states for column in columns])
    widths = np.array([column.width for column in columns])
    table = [1 + states.cumsum() - states, states, widths.cumsum() - widths, widths]
    return np.stack(table, axis=1).astype(np.int32)


_per_thread = threading.local()


def scratch_for(program: Program, logits: Array) -> Array:
    """Aligned vectors that belong to this thread, enough for any pass over the program."""
    columns, starts, children = program
    nodes = columns.item(-1, 0) + columns.item(-1, 1) + len(starts)
    vectors = 6 * nodes + len(children) + 3 * logits.shape[1] + len(columns) + 8
    return vectors_for(vectors, logits)


def vectors_for(vectors: int, logits: Array) -> Array:
    """At least so many aligned vectors of the logits' type, which belong to this thread."""
    views = getattr(_per_thread, "views", None)
    if views is None or len(views[4]) < vectors:
        unaligned = np.empty((vectors + 1) * VECTOR_BYTES, np.uint8)
        start = -unaligned.ctypes.data % VECTOR_BYTES
        memory = unaligned[start : start + vectors * VECTOR_BYTES].reshape(vectors, VECTOR_BYTES)
        views = _per_thread.views = {4: memory.view(np.float32), 8: memory.view(np.float64)}
    return views[logits.itemsize]


@inlined
def column_at(program: Program, column: int) -> tuple[int, int, int, int]:
    table = program.columns
    return table[column, 0], table[column, 1], table[column, 2], table[column, 3]


@inlined
def first_gate(program: Program) -> int:
    return program.columns[-1, 0] + program.columns[-1, 1]


@inlined
def node_count(program: Program) -> int:
    return first_gate(program) + len(program.starts) - 1


@inlined_refcounted
def take(scratch: Array, count: int) -> tuple[Array, Array]:
    return scratch[:count], scratch[count:]


@compiled
def into_lanes(batch: Array, first_row: int, vectors: Array) -> None:
    """Transpose rows into vectors. Lanes past the end of the batch repeat its last row."""
    lanes, width = vectors.shape[1], batch.shape[1]
    if first_row + lanes <= len(batch) and width >= lanes:
        for position in range(0, width, lanes):
            transpose(vectors, min(position, width - lanes), batch, first_row, True)
        return
    for lane in range(lanes):
        row = batch[min(first_row + lane, len(batch) - 1)]
        for position in range(len(row)):
            vectors[position, lane] = row[position]


@compiled
def out_of_lanes(vectors: Array, first_row: int, batch: Array) -> None:
    lanes, width = vectors.shape[1], batch.shape[1]
    if first_row + lanes <= len(batch) and width >= lanes:
        for position in range(0, width, lanes):
            transpose(vectors, min(position, width - lanes), batch, first_row, False)
        return
    for lane in range(min(lanes, len(batch) - first_row)):
        row = batch[first_row + lane]
        for position in range(len(row)):
            row[position] = vectors[position, lane]


@compiled
def exclude(program: Program, known: Array, leaves: Array) -> None:
    """Set to −∞ the leaves that a row's inputs and known labels rule out."""
    for column in range(len(known)):
        first_leaf, states, _, width = column_at(program, column)
        is_input = width == 0
        given = load(known, column)
        for state in range(states):
            leaf = load(leaves, first_leaf + state)
            kept = where(given == state, leaf, -np.inf)
            if not is_input or state == states - 1:
                kept = where(given == UNKNOWN, leaf, kept)
            store(leaves, first_leaf + state, kept)
