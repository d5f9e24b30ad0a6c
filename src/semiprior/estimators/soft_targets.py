"""The recipe's targets, for a training loop of the user's own."""

from typing import Any, TypeVar

import torch
from torch import Tensor

from semiprior.data import intake
from semiprior.data.dataset import Dataset
from semiprior.data.labels import LabelForm
from semiprior.data.subsample import LIMITS
from semiprior.errors import DataError
from semiprior.evidence.labels import Labels
from semiprior.features.kinds import features_of
from semiprior.inference.chains.posterior import ChainPosterior
from semiprior.inference.shapes import Shapes
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.priors.chain import Chain
from semiprior.rules import Rules
from semiprior.training.chain_targets import ChainTargets
from semiprior.training.recipe import Recipe, targets_for

_Predictions = TypeVar("_Predictions", Tensor, ChainPosterior)


class SoftTargets:
    """Turns the logits of all training rows into targets for `TargetPrior`.

    With a `Chain` in place of rules, it turns the posterior of all training sequences into a
    posterior of targets. `known` and `features` then have an entry for each place.

    Args:
        known: Every row's assignment, with −1 for unknown, or the table to encode.
        features: Every row's features or image, among which to find neighbours. Without them,
            nothing is smoothed.
        label_sample, proportions: What is known of π, as for `SemiSupervisedClassifier.fit`.

    >>> targets = SoftTargets(Rules.parse("label y in 0..2"), [[2], [-1]])
    >>> targets(torch.zeros(2, 3))[0]
    tensor([0., 0., 1.])
    """

    @torch_defaults()
    def __init__(
        self,
        rules: Rules | Chain,
        known: Any,
        features: Any = None,
        recipe: Recipe | None = None,
        *,
        label_sample: Any = None,
        proportions: Any = None,
    ) -> None:
        kind: Any = ChainTargets if isinstance(rules, Chain) else _RowTargets
        self._targets = kind(rules, known, features, recipe or Recipe(), label_sample, proportions)

    @torch_defaults()
    @torch.no_grad()
    def __call__(self, logits: _Predictions) -> _Predictions:
        """Marginals of valid labels, shaped like the logits; or from a chain's posterior, another.

        Known labels keep their values.
        """
        return self._targets(logits)


class _RowTargets:
    """The recipe's targets for all training rows."""

    def __init__(
        self,
        rules: Rules,
        known: Any,
        features: Any,
        recipe: Recipe,
        label_sample: Any,
        proportions: Any,
    ) -> None:
        self._shapes, on_cpu = Shapes(rules), torch.zeros(())
        known = self._shapes.assignments(known, on_cpu).reshape(-1, self._shapes.columns)
        if not (allowed := rules.allows(known.numpy(), search_unlabelled=False)).all():
            raise DataError(f"row {allowed.argmin()} of `known` breaks the rules.")
        form = LabelForm("frame", {name: list(rules.values[name]) for name in rules.labels})
        sample = None if label_sample is None else self._shapes.assignments(label_sample, on_cpu)
        on_proportions = intake.on_proportions(sample, intake.shares(rules, form, proportions))
        points = torch.empty(len(known), 0)
        if features is not None:
            points = torch.as_tensor(features).detach().cpu().float()
            if len(points) != len(known) or not points.isfinite().all():
                raise DataError(f"expected finite features for each of the {len(known)} rows.")
        space, x = LIMITS.space(rules, len(known)), features_of(points, is_table=False)
        data = Dataset(space, x, (Labels(space, known), *on_proportions))
        graph = None if features is None else x.graph
        self._rows, self._targets = len(known), targets_for(data, recipe, graph)

    def __call__(self, logits: Tensor) -> Tensor:
        if self._shapes.checked(logits).shape[:-1] != (self._rows,):
            raise DataError(f"expected logits for all {self._rows} rows, not {(*logits.shape,)}.")
        return self._targets(logits.cpu().float()).to(logits)
