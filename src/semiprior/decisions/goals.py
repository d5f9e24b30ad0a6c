"""The metrics by name, and how each is worded."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from semiprior.decisions.by_label import F1, Auc, AveragePrecision, Balanced, LogLoss
from semiprior.decisions.costs import Costs, DecidedBy
from semiprior.decisions.metrics import Accuracy, Metric, Wording
from semiprior.errors import SemipriorError, did_you_mean

_BY_LABEL = {kind.name: kind for kind in (Balanced, F1, Auc, AveragePrecision, LogLoss)}
METRICS = ("accuracy", *_BY_LABEL)


_BY_WORD = "giving each word its commonest tag"
WORDINGS = {kind.name: kind.wording for kind in _BY_LABEL.values()} | {
    "accuracy": Accuracy.wording,
    "cost": Wording("cost of a row", is_loss=True),
    "r2": Wording("R²", baseline="always predicting the mean"),
    "span-f1": Wording("span F1", is_share=True, baseline=_BY_WORD),
    "word-accuracy": Wording("share of words tagged right", is_share=True, baseline=_BY_WORD),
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
