"""Rule learning (§5): mine candidates, tune by cross-validation, and drop the redundant ones."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from semiprior.errors import DataError, counted
from semiprior.logic.core.columns import UNKNOWN, Column
from semiprior.logic.core.source import Source
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.truth import NO, Assignments, obeyed, truths
from semiprior.logic.language import writing
from semiprior.logic.language.grounding import ground
from semiprior.logic.learning import mining
from semiprior.logic.learning.mining import Candidate, Cooccurrences
from semiprior.logic.solver.search import Solver

MOST_STATES = 2000

_FOLDS = 5
# How often chance must predict a pair, for its absence to become a rule. Lowest first.
_THRESHOLDS = (0.0, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, np.inf)
_MOST_CANDIDATES = 1500
_MOST_SOFT = 20
_SOLVER_SECONDS = 2.0


@dataclass(frozen=True)
class LearnedRules:
    """A rules file, and what is known of it.

    Attributes:
        text: The file.
        hard, soft: How many rules of each kind it has.
        rows: How many labelled rows it was learnt from.
        wrongly_forbidden: The share of unseen rows that it will forbid, by cross-validation.
    """

    text: str
    hard: int
    soft: int
    rows: int
    wrongly_forbidden: float


def learn(
    columns: Sequence[Column], known: Assignments, most: int, tolerance: float | None
) -> LearnedRules:
    """Learn at most `most` hard rules that wrongly forbid at most `tolerance` of unseen rows."""
    known = known[(known != UNKNOWN).any(axis=1)]
    if len(known) < _FOLDS:
        raise DataError(f"learning rules needs at least {_FOLDS} labelled rows, not {len(known)}.")
    if sum(column.states for column in columns) > MOST_STATES:
        raise DataError(f"rules can be learnt over at most {MOST_STATES:,} values of all labels.")
    if tolerance is None:  # a small table cannot show that any rule is safe to within 1%
        tolerance = min(max(0.01, 10 / len(known)), 0.1)
    for threshold in _THRESHOLDS:
        risk = _cross_validate(columns, known, threshold, None)
        if risk <= tolerance:
            break
    hard = _choose(columns, _candidates(columns, known, threshold), most)
    if len(hard) == most:  # the limit may have cut rules, and with them some risk
        risk = _cross_validate(columns, known, threshold, most)
    soft = list(islice(mining.soft_rules(Cooccurrences(columns, known, threshold)), _MOST_SOFT))
    heading = (
        f"Learnt from {counted(len(known), 'labelled row')}. By {_FOLDS}-fold cross-validation, "
        f"these rules will wrongly forbid {risk:.2%} of unseen rows. A rule's support is the "
        "number of rows to which it applied."
    )
    sections = [
        textwrap.fill(heading, 100, initial_indent="# ", subsequent_indent="# ") + "\n",
        writing.declarations(columns),
        "".join(_line(rule.text, f"support {rule.support:,}") for rule in hard),
        "".join(map(_soft_line, soft)),
    ]
    return LearnedRules("\n".join(filter(None, sections)), len(hard), len(soft), len(known), risk)


def _candidates(columns: Sequence[Column], known: Assignments, threshold: float) -> list[Candidate]:
    """Rules that no row breaks, with those that say most in a line first."""
    if threshold == np.inf:
        return []
    counts = Cooccurrences(columns, known, threshold)
    kinds = [
        mining.constants(counts),
        mining.partitions(counts),
        mining.exclusions(counts),
        mining.implications(counts),
        mining.triples(counts, threshold),
    ]
    found = list(islice(chain(*kinds), _MOST_CANDIDATES))
    theory = _theory(columns, found)
    verdicts = truths(theory, [rule.formula for rule in theory.rules], np.unique(known, axis=0))
    return [each for each, verdict in zip(found, verdicts, strict=True) if NO not in verdict]


def _choose(columns: Sequence[Column], candidates: list[Candidate], most: int) -> list[Candidate]:
    """At most `most` of the candidates, none of which the others imply."""
    theory = _theory(columns, candidates)
    solver = Solver(theory, [])
    literals = [solver.literal(rule.formula) for rule in theory.rules]

    def is_implied(position: int, chosen: list[int]) -> bool:
        facts = [literals[other] for other in chosen if other != position]
        return solver.solve([*facts, ~literals[position]], _SOLVER_SECONDS).impossible

    chosen: list[int] = []
    waiting = iter(range(len(candidates)))
    while True:
        before = len(chosen)
        for position in waiting if before < most else ():
            if not is_implied(position, chosen):
                chosen.append(position)
            if len(chosen) == most:
                break
        if len(chosen) == before:
            return [candidates[position] for position in chosen]
        for position in chosen[::-1]:
            if is_implied(position, chosen):
                chosen.remove(position)


def _cross_validate(
    columns: Sequence[Column], known: Assignments, threshold: float, most: int | None
) -> float:
    folds = np.random.default_rng(0).permutation(len(known)) % _FOLDS
    forbidden = 0
    for fold in range(_FOLDS):
        rules = _candidates(columns, known[folds != fold], threshold)
        rules = rules if most is None else _choose(columns, rules, most)
        forbidden += int((obeyed(_theory(columns, rules), known[folds == fold]) == NO).sum())
    return forbidden / len(known)


def _theory(columns: Sequence[Column], candidates: Sequence[Candidate]) -> Theory:
    lines = "\n".join(candidate.text for candidate in candidates)
    return ground(Source("<learnt>", writing.declarations(columns) + lines), str)[0]


def _soft_line(rule: Candidate) -> str:
    belief = min(0.999, (rule.support - rule.broken + 1) / (rule.support + 2))
    note = f"support {rule.support:,}, broken by {rule.broken:,}"
    return _line(f"soft {belief:.3f}: {rule.text}", note)


def _line(text: str, note: str) -> str:
    return f"{text:<70}  # {note}\n"
