"""How a fitted model decides, and what it can promise."""

from dataclasses import dataclass

from semiprior.decisions.goals import Goal
from semiprior.decisions.guarantees import Guarantees
from semiprior.decisions.policy import Policy

_OLD = "this model was stored without them. Fit it again"


@dataclass(frozen=True)
class Deciding:
    goal: Goal = Goal()
    policy: Policy | None = None
    guarantees: Guarantees = Guarantees(reason=_OLD)
