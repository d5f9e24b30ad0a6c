"""The warning and the error that name the rules which were too hard to compile."""

from collections import Counter
from collections.abc import Collection, Sequence

from semiprior.circuits.compiled import Blocks
from semiprior.circuits.cycles import peeled
from semiprior.errors import ApproximationWarning, TooHardError, counted
from semiprior.logic.core.formulas import Formula
from semiprior.logic.core.groups import connected_components
from semiprior.logic.core.source import Place
from semiprior.logic.core.theory import Theory

_MOST_LINES = 5
_FEW_COLUMNS = 3
_LARGER = "A larger budget may compile them: `Budget(seconds=…, size=…)`, or --compile-seconds."


def causes_among(theory: Theory, hard: Sequence[Formula]) -> tuple[Formula, ...]:
    """The constraints to blame: those of the failed groups, less small ones on no cycle."""
    scopes = {each: theory.formulas.columns_of(each) for each in hard}
    causes: list[Formula] = []
    for group in connected_components(scopes):
        core = peeled([scopes[each] for each in group]).core
        causes += [
            each for at, each in enumerate(group) if at in core or len(scopes[each]) > _FEW_COLUMNS
        ] or group
    return tuple(causes)


def warning(theory: Theory, blocks: Blocks) -> ApproximationWarning:
    parts = [
        "these rules are too hard to compile whole, so blocks stand in for them:",
        _lines(theory, blocks.causes),
    ]
    if blocks.left_out:
        parts += [
            "No block holds these, so probabilities may all but ignore them:",
            _lines(theory, blocks.left_out),
        ]
    parts += [
        "Now approximate: the training loss (`log_prob`, `mean`, `marginal`, `log_partition`, the "
        "entropies, the probabilities of `topk`), and how often `sample` draws each label. The "
        "probabilities and confidence of predictions are sampled, or left empty. `count` is "
        "refused.",
        "Predictions, `mode`, `topk` and `sample` still obey every rule, and `holds` is exact.",
        f"{_LARGER} For an error in place of this warning: `Budget(exact=True)`, or --exact.",
    ]
    return ApproximationWarning("\n".join(parts))


def refusal(theory: Theory, causes: Collection[Formula], has_died: bool) -> TooHardError:
    died = "The compiler crashed or was ended from outside: free some memory and try again."
    return TooHardError(
        "exact answers were asked for, and these rules are too hard to compile whole:\n"
        f"{_lines(theory, causes)}\n{died if has_died else _LARGER} Without `exact`, predictions "
        "obey every rule and probabilities are approximate."
    )


def _lines(theory: Theory, constraints: Collection[Formula]) -> str:
    """The statements behind the constraints. Of many, those that tie the most columns together."""
    columns = {each: theory.formulas.columns_of(each) for each in constraints}
    weights: Counter[Place] = Counter()
    for rule in theory.hard:
        for part in theory.formulas.conjuncts([rule.formula]):
            if part in columns:
                weights[rule.place] += len(columns[part])
    for scope in columns.values():
        # A soft rule's constraints mention its indicator, which comes after all that is declared.
        if (soft := max(scope, default=-1) - len(theory.declared)) >= 0:
            weights[theory.soft[soft].place] += len(scope)
    shown = sorted((place for place, _ in weights.most_common(_MOST_LINES)), key=lambda p: p.line)
    lines = [f"    {place.file}:{place.line}: {place.quote}" for place in shown]
    if len(weights) > len(shown):
        lines.append(f"    and {counted(len(weights) - len(shown), 'more line')}")
    return "\n".join(lines)
