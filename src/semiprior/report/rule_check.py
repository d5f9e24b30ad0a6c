"""Static analysis for `rules check`: model counts, impossible values and implied rules."""

from dataclasses import dataclass

from semiprior.circuits.choosing import upper_count
from semiprior.circuits.circuit import Circuit
from semiprior.circuits.compiled import Blocks, Listing
from semiprior.io.cells import Value
from semiprior.logic.solver import diagnosis
from semiprior.progress import Progress
from semiprior.rules import Rules


@dataclass(frozen=True)
class Line:
    line: int
    rule: str


@dataclass(frozen=True)
class RuleCheck:
    """The findings. `count` is None for blocks; `forced` and `impossible` if time ran out."""

    labels: int
    derived: int
    inputs: int
    width: int
    rules: int
    soft_rules: int
    count: int | None
    count_at_most: int
    evaluator: str
    exact: bool
    edges: int
    blocks: int
    constraints_in_no_block: int
    forced: dict[str, Value] | None
    impossible: dict[str, list[Value]] | None
    implied: list[Line]
    lines_not_checked: int
    rules_of_thumb: int
    descriptions: int
    shares: int


def check_rules(rules: Rules, seconds: float) -> RuleCheck:
    """Count the rules, and search for impossible values and implied rules, `seconds` for each."""
    theory, compiled = rules.theory, rules.compiled
    is_blocks = isinstance(compiled, Blocks)
    blocks = compiled if isinstance(compiled, Blocks) else Blocks((), ())
    with Progress("Looking for impossible values and implied rules", 1, delay=1.0) as progress:
        possible = _possible_states(rules, seconds)
        implied, unchecked = diagnosis.implied(theory, seconds, progress)
    forced, impossible = {}, {}
    for column, states in zip(theory.declared, possible or [], strict=False):
        lost = [value for state, value in enumerate(column.values) if state not in states]
        if lost:
            impossible[column.name] = lost
            if len(states) == 1:
                forced[column.name] = column.values[min(states)]
    at_most = upper_count(theory, compiled)
    return RuleCheck(
        labels=len(rules.labels),
        derived=len(rules.derived),
        inputs=len(rules.inputs),
        width=rules.width,
        rules=len(theory.rules),
        soft_rules=len(theory.soft),
        count=None if is_blocks else at_most,
        count_at_most=at_most,
        evaluator=rules.evaluator,
        exact=not is_blocks,
        edges=rules.edges,
        blocks=len(blocks.circuits),
        constraints_in_no_block=len(blocks.left_out),
        forced=None if possible is None else forced,
        impossible=None if possible is None else impossible,
        implied=[Line(place.line, place.quote) for place in implied],
        lines_not_checked=unchecked,
        rules_of_thumb=sum(rule.belief is None for rule in rules.knowledge.heuristics)
        + len(rules.knowledge.annotators),
        descriptions=len(rules.knowledge.descriptions),
        shares=len(rules.knowledge.expectations),
    )


def _possible_states(rules: Rules, seconds: float) -> list[set[int]] | None:
    compiled = rules.compiled
    if isinstance(compiled, Listing):
        return [set(states) for states in compiled.filled.T.tolist()]
    if isinstance(compiled, Circuit):
        return compiled.possible_states(rules.theory.columns)
    return diagnosis.possible_states(rules.theory, seconds)
