"""Compiling one job along a frontier."""

from contextlib import suppress
from typing import NamedTuple

from semiprior.circuits.compiler.jobs import Job
from semiprior.circuits.frontier import spreading
from semiprior.circuits.frontier.orders import Fit, fit_of, promising_orders
from semiprior.circuits.frontier.structure import Structure
from semiprior.circuits.frontier.translation import automata_of
from semiprior.circuits.frontier.walk import walk
from semiprior.circuits.frontier.work import Work
from semiprior.circuits.gates import Piece
from semiprior.logic.core.unfolding import TooLargeError


class Walked(NamedTuple):
    piece: Piece
    fit: Fit


def compile_along(job: Job, size: int) -> Walked | None:
    """The circuit in the most promising order, or else in the next with a quarter of `size`."""
    if ends := spreading.end_columns(job):
        walked = compile_along(spreading.spread(job, ends), size)
        return walked and walked._replace(piece=spreading.gathered(walked.piece, job, ends))
    structure = Structure.of(job)
    for order, most in zip(promising_orders(structure), [size, size // 4], strict=False):
        with suppress(TooLargeError):
            automata = automata_of(job, structure.scopes, order, Work(most))
            return Walked(walk(automata, order, job.states, Work(most)), fit_of(structure, order))
    return None
