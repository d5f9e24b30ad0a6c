"""The methods by name. Each is a prior in Eq. 7, with its weight."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from semiprior.priors.prior import Prior
from semiprior.priors.target import TargetPrior
from semiprior.training.graph import neighbour_graph
from semiprior.training.loop import Lesson, outputs_of
from semiprior.training.objective import Output, SemiSupervisedLoss
from semiprior.training.rows import Rows
from semiprior.training.targets import ClassTargets, MarginalTargets, Recipe


@dataclass(frozen=True)
class Method:
    """`targets` turns every row's logits into targets for the prior, now and then."""

    prior: Prior
    weight: float
    output: Output = "posterior"
    targets: Callable[[Tensor], Tensor] | None = None

    def lesson(self, rows: Rows) -> Lesson:
        objective = SemiSupervisedLoss(self.prior, rows.rules, output=self.output)
        per_row: dict[str, Tensor] = {}

        def loss(
            ours: Tensor, labelled: Tensor, theirs: Tensor, others: Tensor, share: float
        ) -> Tensor:
            objective.unlabelled_weight = share * self.weight
            options = {name: values[others] for name, values in per_row.items()}
            return objective(ours, rows.known[labelled], theirs, rows.known[others], **options)

        def refresh(network: nn.Module) -> None:
            if self.targets is not None:
                per_row["targets"] = self.targets(outputs_of(network, rows.features))

        unlabelled = rows.unlabelled if self.weight else rows.unlabelled[:0]
        return Lesson(rows.features, rows.labelled, unlabelled, loss, refresh)


def supervised(rows: Rows) -> Method:
    return Method(rows.model, weight=0.0)


def recipe(rows: Rows) -> Method:
    if not len(rows.unlabelled):
        return supervised(rows)
    graph = neighbour_graph(rows.features)
    if rows.classes is None:
        return Method(TargetPrior(rows.rules), 2.0, targets=MarginalTargets(rows, graph, Recipe()))
    targets = ClassTargets(rows, rows.classes, graph, Recipe())
    return Method(TargetPrior(rows.rules), 2.0, targets=targets)


METHODS: dict[str, Callable[[Rows], Method]] = {
    "auto": recipe,
    "recipe": recipe,
    "supervised": supervised,
}
