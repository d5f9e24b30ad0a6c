"""A theory as a layered and-inverter graph, for evaluating many connectives at once."""

from dataclasses import dataclass

from semiprior.logic.core import limits
from semiprior.logic.core.columns import UNKNOWN
from semiprior.logic.core.formulas import (
    And,
    Formula,
    Formulas,
    Is,
    Not,
    Or,
    Path,
    Sum,
    Table,
    bits,
)
from semiprior.logic.core.source import Place
from semiprior.logic.core.theory import Theory
from semiprior.logic.core.unfolding import TooLargeError, unfold_sum


@dataclass(frozen=True)
class Connectives:
    """An and-inverter graph. Nodes are numbered atoms first, then by layer; ~p negates p.

    Attributes:
        members: (atom, state) pairs. The labels' states come first, then `input_states`. Atom 0
            has no member, and so is false.
        input_states: (column, entry in an assignment) pairs.
        layers: For each depth, groups of conjunctions with equally many parts.
        roots: All hard rules together, and then each soft rule.
        conjuncts: The parts of the first root, with each conjunction taken apart.
    """

    atoms: int
    members: list[tuple[int, int]]
    input_states: list[tuple[int, int]]
    layers: list[list[list[list[int]]]]
    roots: list[int]
    conjuncts: list[int]


def connectives_of(theory: Theory) -> Connectives:
    """The theory's graph. Raises `RulesError` for a path, or a sum too large to unfold."""
    formulas = Formulas(theory.formulas.nodes)
    hard = formulas.all_of(rule.formula for rule in theory.hard)
    plain = _without_sums_and_tables(theory, formulas, [hard, *(r.formula for r in theory.soft)])

    first_states, input_states, states = {}, [], 0
    for position, column in sorted(enumerate(theory.declared), key=lambda entry: entry[1].is_input):
        first_states[position], states = states, states + column.states
        if column.is_input:
            input_states += [(position, entry) for entry in [*range(len(column.values)), UNKNOWN]]

    places: dict[Formula, int] = {}
    members: list[tuple[int, int]] = []
    depths: dict[Formula, int] = {}
    groups: dict[tuple[int, int], list[tuple[Formula, And | Or]]] = {}
    atoms = 1
    for formula in formulas.below(plain):
        depths[formula] = 0
        match node := formulas.nodes[formula]:
            case Is(at, mask):
                members += [(atoms, first_states[at] + state) for state in bits(mask)]
                places[formula], atoms = atoms, atoms + 1
            case Not(part):
                depths[formula] = depths[part]
            case And(()) | Or(()):
                places[formula] = ~0 if isinstance(node, And) else 0
            case And(parts) | Or(parts):
                depths[formula] = 1 + max(depths[part] for part in parts)
                groups.setdefault((depths[formula], len(parts)), []).append((formula, node))

    def place(formula: Formula) -> int:
        node = formulas.nodes[formula]
        return ~places[node.part] if isinstance(node, Not) else places[formula]

    layers: dict[int, list[list[list[int]]]] = {}
    count = atoms
    for (depth, _), group in sorted(groups.items()):
        conjunctions = []
        for formula, joined in group:
            is_dual = isinstance(joined, Or)
            conjunctions.append([~place(part) if is_dual else place(part) for part in joined.parts])
            places[formula], count = ~count if is_dual else count, count + 1
        layers.setdefault(depth, []).append(conjunctions)
    roots, conjuncts = list(map(place, plain)), list(map(place, formulas.conjuncts(plain[:1])))
    return Connectives(atoms, members, input_states, list(layers.values()), roots, conjuncts)


def _without_sums_and_tables(
    theory: Theory, formulas: Formulas, roots: list[Formula]
) -> list[Formula]:
    plain: dict[Formula, Formula] = {}
    for formula in formulas.below(roots):
        match formulas.nodes[formula]:
            case Not(part):
                plain[formula] = formulas.negation(plain[part])
            case And(parts):
                plain[formula] = formulas.all_of(plain[part] for part in parts)
            case Or(parts):
                plain[formula] = formulas.any_of(plain[part] for part in parts)
            case Table(columns, rows):  # Eq. 11
                plain[formula] = formulas.any_of(
                    formulas.all_of(map(formulas.has, columns, (1 << state for state in row)))
                    for row in rows
                )
            case Sum(addends, ranges):
                cases = [tuple((plain[case], amount) for case, amount in one) for one in addends]
                try:
                    plain[formula] = unfold_sum(formulas, cases, ranges, limits.TERMS)
                except TooLargeError:
                    raise _place_of(theory, formula).error(
                        f"this sum unfolds into more than the limit of {limits.TERMS:,} "
                        "connectives, so fuzzy logic cannot take it."
                    ) from None
            case Path():
                raise _place_of(theory, formula).error(
                    "fuzzy logic cannot take `path`. Use `RulePrior`, which is exact."
                )
            case _:
                plain[formula] = formula
    return [plain[root] for root in roots]


def _place_of(theory: Theory, formula: Formula) -> Place:
    return next(r.place for r in theory.rules if formula in theory.formulas.below([r.formula]))
