"""The Triton kernel: a circuit's forward and backward passes, in one launch.

A block of threads takes a few rows through every level, many gates at a time, so levels need only
a barrier within the block. Values are float64 logarithms. Only differences between them pass
through `exp`, in the logits' own precision. Loops are `while` loops, which the interpreter can run
on bounds that were loaded from memory.
"""

# Triton reads annotations as types of its own, so parameters that are pointers have none.
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def _tile(starts, first, stop, GATES: tl.constexpr):
    gates = first + tl.arange(0, GATES)
    inside = gates < stop
    start = tl.load(starts + gates, inside, 0)
    return gates, inside, start, tl.load(starts + gates + 1, inside, 0) - start


@triton.jit
def _term(values, children, start, sizes, place, ROWS: tl.constexpr):
    """The term at this place in each gate, and its two children."""
    exists = place < sizes
    left = tl.load(children + 2 * (start + place), exists, 0)[:, None]
    right = tl.load(children + 2 * (start + place) + 1, exists, 0)[:, None]
    term = tl.load(values + left * ROWS) + tl.load(values + right * ROWS)
    return tl.where(exists[:, None], term, float("-inf")), left, right


@triton.jit
def _share(term, total, dtype: tl.constexpr):
    is_zero = term == float("-inf")
    gap = tl.where(is_zero, 0.0, term) - tl.where(is_zero, 0.0, total)
    return tl.where(is_zero, 0.0, tl.exp(gap.to(dtype)))


@triton.jit
def evaluate(
    logits,
    known,
    leaves,
    leaf_values,
    starts,
    children,
    bounds,
    values,
    flows,
    totals,
    results,
    rows,
    width,
    known_columns,
    columns,
    leaf_count,
    level_count,
    node_count,
    ROWS: tl.constexpr,
    GATES: tl.constexpr,
    IS_MAX: tl.constexpr,
):
    """Write A_V to `totals` and its gradient to `results`; or, if `IS_MAX`, the mode there.

    `flows` comes filled with zeros, and for the mode `results` with −1s.
    """
    dtype: tl.constexpr = flows.dtype.element_ty
    block, lanes = tl.program_id(0).to(tl.int64), tl.arange(0, ROWS)[None, :]
    row = block * ROWS + lanes
    is_row = row < rows
    values += block * node_count * ROWS + lanes
    flows += block * node_count * ROWS + lanes

    has_nan = tl.zeros([GATES, ROWS], tl.int32)
    first = 0
    while first < leaf_count:
        leaf = first + tl.arange(0, GATES)[:, None]
        is_leaf = leaf < leaf_count
        position = tl.load(leaves + 4 * leaf, is_leaf, -1)
        column = tl.load(leaves + 4 * leaf + 1, is_leaf, -1)
        logit = tl.load(logits + row * width + position, is_row & (position >= 0), 0.0)
        is_given = is_row & (column >= 0) & (column < known_columns)
        given = tl.load(known + row * known_columns + column, is_given, -1)
        is_open = (given == -1) & (tl.load(leaves + 4 * leaf + 3, is_leaf, 0) > 0)
        allowed = is_open | (given == tl.load(leaves + 4 * leaf + 2, is_leaf, 0))
        has_nan |= (logit != logit).to(tl.int32)
        value = tl.where(allowed & (logit == logit), logit.to(tl.float64), float("-inf"))
        tl.store(values + leaf * ROWS, value, is_leaf)
        first += GATES
    is_nan = tl.max(has_nan, 0)[None, :] > 0

    level = 0
    while level < level_count:
        tl.debug_barrier()
        first, stop = tl.load(bounds + level), tl.load(bounds + level + 1)
        while first < stop:
            gates, inside, start, sizes = _tile(starts, first, stop, GATES)
            top = tl.full([GATES, ROWS], float("-inf"), tl.float64)
            total = tl.zeros([GATES, ROWS], dtype)
            place, most = 0, tl.max(sizes)
            while place < most:
                term, _, _ = _term(values, children, start, sizes, place, ROWS)
                higher = tl.maximum(top, term)
                if not IS_MAX:
                    total = total * _share(top, higher, dtype) + _share(term, higher, dtype)
                top = higher
                place += 1
            if not IS_MAX:
                top += tl.log(tl.maximum(total, 1.0)).to(tl.float64)
            tl.store(values + (leaf_count + gates[:, None]) * ROWS, top, inside[:, None])
            first += GATES
        level += 1

    tl.debug_barrier()
    root = tl.load(values + (node_count - 1) * ROWS)
    tl.store(flows + (node_count - 1) * ROWS, ((root > float("-inf")) & ~is_nan).to(dtype))
    if not IS_MAX:
        tl.store(totals + row, tl.where(is_nan, float("nan"), root), is_row)

    while level > 0:
        level -= 1
        tl.debug_barrier()
        first, stop = tl.load(bounds + level), tl.load(bounds + level + 1)
        while first < stop:
            gates, inside, start, sizes = _tile(starts, first, stop, GATES)
            at = (leaf_count + gates[:, None]) * ROWS
            own = tl.load(values + at, inside[:, None], 0.0)
            # Atomic additions bypass the block's cache, so this load must too.
            flow = tl.load(flows + at, inside[:, None], 0.0, volatile=True)
            place, most = 0, tl.max(sizes)
            while place < most:
                term, left, right = _term(values, children, start, sizes, place, ROWS)
                if IS_MAX:
                    passed = tl.where(term == own, flow, 0.0)
                    flow -= passed  # of tied terms only the first is taken
                else:
                    passed = flow * _share(term, own, dtype)
                tl.atomic_add(flows + left * ROWS, passed, (passed > 0) & (left > 0), "relaxed")
                tl.atomic_add(flows + right * ROWS, passed, (passed > 0) & (right > 0), "relaxed")
                place += 1
            first += GATES

    tl.debug_barrier()
    first = 0
    while first < leaf_count:
        leaf = first + tl.arange(0, GATES)[:, None]
        is_leaf = leaf < leaf_count
        flow = tl.load(flows + leaf * ROWS, is_leaf, 0.0, volatile=True)
        if IS_MAX:
            column = tl.load(leaves + 4 * leaf + 1, is_leaf, 0)
            state = tl.load(leaf_values + leaf, is_leaf, 0).to(tl.int64)
            tl.store(results + row * columns + column, state, is_row & (flow > 0) & (leaf > 0))
        else:
            position = tl.load(leaves + 4 * leaf, is_leaf, -1)
            gradient = tl.where(is_nan, float("nan"), flow)
            tl.store(results + row * width + position, gradient, is_row & (position >= 0))
        first += GATES
