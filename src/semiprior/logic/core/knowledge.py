"""Hints: rules of thumb, descriptions and expected shares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from semiprior.io.cells import Value
from semiprior.logic.core.formulas import Formulas
from semiprior.logic.core.theory import Rule, Theory


@dataclass(frozen=True)
class Description:
    """An `about` statement: what a label's value means, in words."""

    label: str
    value: Value
    text: str


@dataclass(frozen=True)
class Expectation:
    """An `expect` statement: the share of rows in which a rule holds."""

    rule: Rule
    share: float


@dataclass(frozen=True)
class Knowledge:
    """What a rules file says beside its constraints. It guides learning, and forbids nothing.

    Attributes:
        theory: Has every column, and the formulas of the statements here. The compiled theory
            lacks the inputs that only they mention.
        texts: The columns that are declared as text.
        heuristics: The rules of thumb: each `soft:`, and each `soft p:` that mentions an input.
        catch_alls: For some labels, the value for rows that fit none of the others.
        annotators: The inputs that hold votes for a label, each with its name. The rules that say
            so are the `annotator_rules`, and not among the `heuristics`.
    """

    theory: Theory
    texts: tuple[str, ...] = ()
    heuristics: tuple[Rule, ...] = ()
    descriptions: tuple[Description, ...] = ()
    expectations: tuple[Expectation, ...] = ()
    catch_alls: Mapping[str, Value] = field(default_factory=dict)
    annotators: Mapping[str, str] = field(default_factory=dict)
    annotator_rules: tuple[Rule, ...] = ()


def projected(theory: Theory, rules: Sequence[Rule], columns: Collection[int]) -> Theory:
    """A theory of these rules and columns alone. The rules must mention no other column."""
    numbers = {column: at for at, column in enumerate(sorted(columns))}
    formulas = Formulas()
    moved = formulas.include(theory.formulas, [rule.formula for rule in rules], numbers)
    kept = [replace(rule, formula=moved[rule.formula]) for rule in rules]
    return Theory([theory.declared[column] for column in numbers], formulas, kept)
