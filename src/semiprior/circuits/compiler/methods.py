"""Which of the two compilers takes a job. This runs only in the child process.

PySDD can split the columns as a tree. The frontier compiler reads them in a line, but builds
nothing that it later throws away, and knows digits and paths.
"""

import gc
import time
from pathlib import Path
from typing import TYPE_CHECKING

from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.compiler.sdd import SddCompiler
from semiprior.circuits.gates import Piece
from semiprior.logic.core import formulas

if TYPE_CHECKING:
    from semiprior.circuits.frontier.compiling import Walked

# A job is easy if PySDD needs no more elements than these, and as many again for so many nodes.
_EASY, _EASY_NODES = 30_000, 4_000
# Once there is a circuit, PySDD gets this share of the size to beat it, and of the time.
_RIVAL_SIZE, _RIVAL_TIME = {"chain": 0.0, "band": 0.25, "tangle": 1.0}, 0.7
# PySDD builds up to about this many elements for each term that it keeps.
_WASTE = 50
# A line is deeper than a tree, which slows a GPU, so it has to be clearly smaller.
_CLEARLY = 0.9


def compile_job(job: Job, size: int, seconds: float, folder: Path) -> Piece | None:
    """A circuit, if an attempt that builds at most `size` elements finds one."""
    if any(isinstance(node, formulas.Path) for node in job.nodes):
        walked = _walked(job, size)
        return walked.piece if walked else None
    deadline = time.monotonic() + _RIVAL_TIME * seconds
    trees = SddCompiler(job, folder)
    easy = min(size, _EASY + _EASY * len(job.nodes) // _EASY_NODES)
    if piece := trees.compile(easy):
        return piece
    if not (walked := _walked(job, size)):
        return trees.compile(size) if size > easy else None
    rival_size = min(int(size * _RIVAL_SIZE[walked.fit]), _WASTE * walked.piece.terms)
    if rival_size <= easy or not (rival := trees.compile(rival_size, deadline)):
        return walked.piece
    return walked.piece if walked.piece.terms < _CLEARLY * rival.terms else rival


def _walked(job: Job, size: int) -> "Walked | None":
    # Easy jobs are done sooner than numpy is loaded.
    from semiprior.circuits.frontier.compiling import compile_along

    # It makes millions of small containers and no cycles, so collecting only takes time.
    gc.disable()
    try:
        return compile_along(job, size)
    finally:
        gc.enable()
