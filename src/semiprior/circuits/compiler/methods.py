"""Choosing which of the two compilers takes a job. This runs only in the worker process."""

import gc
import time
from pathlib import Path
from typing import TYPE_CHECKING

from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.compiler.sdd import SddCompiler
from semiprior.circuits.gates import Subcircuit
from semiprior.logic.core import formulas

if TYPE_CHECKING:
    from semiprior.circuits.frontier.compiling import FrontierResult

# A job is easy if PySDD needs no more elements than these, and as many again for so many nodes.
_EASY, _EASY_NODES = 30_000, 4_000
# PySDD gets these shares of the size and of the time to beat the frontier search's circuit.
_RIVAL_SIZE, _RIVAL_TIME = {"chain": 0.0, "band": 0.25, "general": 1.0}, 0.7
# PySDD builds up to about this many elements for each term that it keeps.
_WASTE = 50
# A line is deeper than a tree, which slows a GPU, so it has to be clearly smaller.
_CLEAR_RATIO = 0.9


def compile_job(job: Job, size: int, seconds: float, folder: Path) -> Subcircuit | None:
    """Compile with PySDD or by frontier search, building at most `size` elements an attempt.

    PySDD can split the columns as a tree. Frontier search reads them in a line, but builds nothing
    that it later throws away, and knows digits and paths.
    """
    if any(isinstance(node, formulas.Path) for node in job.nodes):
        frontier = _by_frontier(job, size)
        return frontier.subcircuit if frontier else None
    deadline = time.monotonic() + _RIVAL_TIME * seconds
    trees = SddCompiler(job, folder)
    easy = min(size, _EASY + _EASY * len(job.nodes) // _EASY_NODES)
    if subcircuit := trees.compile(easy):
        return subcircuit
    if not (frontier := _by_frontier(job, size)):
        return trees.compile(size) if size > easy else None
    rival_size = min(int(size * _RIVAL_SIZE[frontier.topology]), _WASTE * frontier.subcircuit.terms)
    if rival_size <= easy or not (rival := trees.compile(rival_size, deadline)):
        return frontier.subcircuit
    return frontier.subcircuit if frontier.subcircuit.terms < _CLEAR_RATIO * rival.terms else rival


def _by_frontier(job: Job, size: int) -> "FrontierResult | None":
    # Easy jobs are done sooner than numpy is loaded.
    from semiprior.circuits.frontier.compiling import compile_by_frontier

    # It makes millions of small containers and no cycles, so collecting only takes time.
    gc.disable()
    try:
        return compile_by_frontier(job, size)
    finally:
        gc.enable()
