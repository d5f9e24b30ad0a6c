"""Compiled rules on disk, under a digest of all that went into them."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from semiprior import __version__
from semiprior.circuits.budget import Budget
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Blocks, Factor
from semiprior.files import cache_folder, write_whole
from semiprior.logic.core.theory import Theory

# Raise this whenever the compiler's output changes its meaning.
_LAYOUT = 4


def cache_key(theory: Theory, budget: Budget) -> str:
    states = [column.states for column in theory.columns]
    compiling = replace(budget, row_seconds=1.0, exact=False)
    facts = (_LAYOUT, __version__, compiling, len(theory.declared), states, theory.constraints)
    return hashlib.sha256(repr((facts, theory.formulas.nodes)).encode()).hexdigest()


def fetch(key: str) -> Circuit | Blocks | None:
    """The entry, unless it is missing, damaged, or was written for other rules."""
    try:
        with (cache_folder() / f"{key}.npz").open("rb") as stream, np.load(stream) as entry:
            if entry["key"] != key:
                return None
            circuits = tuple(_circuit(entry, block) for block in range(entry["circuits"]))
            if entry["exact"]:
                return circuits[0]
            left_out, causes = (tuple(entry[name].tolist()) for name in ("left_out", "causes"))
            return Blocks(circuits, left_out, _factors(entry), causes)
    except Exception:  # a damaged archive raises almost anything; its checksums see to that
        return None


def _circuit(entry: Any, number: int) -> Circuit:
    return Circuit(entry[f"starts{number}"], entry[f"children{number}"])


def _factors(entry: Any) -> tuple[Factor, ...]:
    numbers, columns = entry["factors"].tolist(), iter(entry["columns"].tolist())
    circuits = {number: _circuit(entry, number) for number in {number for number, _ in numbers}}
    return tuple(Factor(tuple(islice(columns, size)), circuits[number]) for number, size in numbers)


def store(key: str, compiled: Circuit | Blocks) -> None:
    """Write an entry atomically, if the cache's folder can be written."""
    blocks = compiled if isinstance(compiled, Blocks) else Blocks((compiled,), ())
    shared = {id(factor.circuit): factor.circuit for factor in blocks.factors}
    numbers = {circuit: number for number, circuit in enumerate(shared, len(blocks.circuits))}
    arrays: dict = {
        "key": key,
        "exact": isinstance(compiled, Circuit),
        "circuits": len(blocks.circuits),
        "left_out": np.array(blocks.left_out, np.int64),
        "causes": np.array(blocks.causes, np.int64),
        "factors": np.array([(numbers[id(f.circuit)], len(f.columns)) for f in blocks.factors]),
        "columns": np.array([column for factor in blocks.factors for column in factor.columns]),
    }
    for block, circuit in enumerate([*blocks.circuits, *shared.values()]):
        arrays |= {f"starts{block}": circuit.starts, f"children{block}": circuit.children}
    # Without a place to write, the rules are compiled again next time.
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        with write_whole(cache_folder() / f"{key}.npz") as stream:
            np.savez(stream, **arrays)
