"""The metrics by name, and how each is worded."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from semiprior.decisions.by_label import F1, Auc, AveragePrecision, Balanced, LogLoss
from semiprior.decisions.costs import Costs, DecidedBy
from semiprior.decisions.metrics import Accuracy, Metric
from semiprior.errors import SemipriorError, did_you_mean

_BY_LABEL = {kind.name: kind for kind in (Balanced, F1, Auc, AveragePrecision, LogLoss)}
METRICS = ("accuracy", *_BY_LABEL)


class Wording(NamedTuple):
    title: str
    is_share: bool = False
    is_loss: bool = False

    def figure(self, value: float) -> str:
        return f"{value:.1%}" if self.is_share else f"{value:,.3f}"

    def gain(self, value: float, error: float) -> str:
        if self.is_share:
            return f"{100 * value:+.1f} ± {100 * error:.1f} points"
        return f"{abs(value):,.3f} ± {error:,.3f} {'better' if value >= 0 else 'worse'}"

    def signed(self, value: float) -> float:
        """Between a metric's value, of which more is better, and the figure that people know."""
        return -value if self.is_loss else value


WORDINGS = {
    "accuracy": Wording("score", is_share=True),
    "balanced": Wording("balanced accuracy", is_share=True),
    "f1": Wording("F1"),
    "auc": Wording("AUC"),
    "average-precision": Wording("average precision"),
    "log-loss": Wording("log-loss", is_loss=True),
    "cost": Wording("cost of a row", is_loss=True),
    "r2": Wording("R²"),
    "span-f1": Wording("span F1", is_share=True),
    "word-accuracy": Wording("share of words tagged right", is_share=True),
}


@dataclass(frozen=True)
class Goal:
    """What a model is chosen, used and scored for.

    Attributes:
        name: A metric's, or "cost". With `costs`, it is those that decide.
        rare: The rarer state of each label that has two.
    """

    name: str = "accuracy"
    rare: Mapping[str, int] = field(default_factory=dict)
    costs: Costs | None = None

    @property
    def metric(self) -> Metric:
        if self.costs is None:
            return self.named(self.name)
        return self.costs if self.name == "cost" else DecidedBy(self.costs, self.named(self.name))

    @property
    def all_metrics(self) -> list[Metric]:
        return [*map(self.named, METRICS), *filter(None, [self.costs])]

    def named(self, name: str) -> Metric:
        return Accuracy() if name == "accuracy" else _BY_LABEL[name](self.rare)


def check_metric(name: str | None) -> None:
    if name is not None and name not in METRICS:
        hint = did_you_mean(str(name), METRICS)
        raise SemipriorError(f"no metric is called `{name}`.{hint} There are {', '.join(METRICS)}.")
