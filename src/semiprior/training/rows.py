"""The rows that a model learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from semiprior.data.graph import Graph
from semiprior.inference.proportions import TINY, normalised, shrunk_proportions, spread_counts
from semiprior.rules import Rules
from semiprior.tensor_file import checksum
from semiprior.training.outcomes import Likelihood, Outcomes


@dataclass(frozen=True)
class Rows:
    """Features and assignments, and what else is known about the labels.

    Attributes:
        label_sample: Assignments that belong to no row.
        shares: For some labels, by name, the true proportions of their values.
        groups: A number for each row. Rows that share one are held out together.
    """

    outcomes: Outcomes
    features: Tensor
    known: Tensor
    label_sample: Tensor | None = None
    shares: Mapping[str, Tensor] = field(default_factory=dict)
    groups: Tensor | None = None
    graph: Graph | None = None
    whitened_graph: Graph | None = None

    def __len__(self) -> int:
        return len(self.known)

    def among(self, at: Tensor) -> "Rows":
        return replace(
            self,
            features=self.features[at],
            known=self.known[at],
            groups=None if self.groups is None else self.groups[at],
            graph=self.graph and self.graph.among(at),
            whitened_graph=self.whitened_graph and self.whitened_graph.among(at),
        )

    def fingerprint(self, settings: str) -> str:
        """A digest of all that a fit with these settings depends on."""
        extras = {"sample": self.label_sample, "groups": self.groups}
        tensors = {"features": self.features, "known": self.known}
        tensors |= {name: tensor for name, tensor in extras.items() if tensor is not None}
        tensors |= {f"share of {name}": shares for name, shares in self.shares.items()}
        source = self.rules.source
        return checksum(repr((settings, source.text, source.attachments)), tensors)

    @property
    def rules(self) -> Rules:
        return self.outcomes.rules

    @property
    def knows_proportions(self) -> bool:
        return self.label_sample is not None or bool(self.shares)

    @cached_property
    def labelled(self) -> Tensor:
        """The rows with some label. A partly labelled row is in `unlabelled` too."""
        return self.outcomes.is_known(self.known).any(1).nonzero()[:, 0]

    @cached_property
    def unlabelled(self) -> Tensor:
        return (~self.outcomes.is_known(self.known).all(1)).nonzero()[:, 0]

    @cached_property
    def likelihood(self) -> Likelihood:
        """Of the labelled rows, numbered as in `labelled`."""
        return Likelihood(self.outcomes, self.known[self.labelled])

    @cached_property
    def allowed(self) -> Tensor:
        """For each labelled row, which classes agree with it."""
        return self.outcomes.allowed(self.known[self.labelled])

    @cached_property
    def class_proportions(self) -> Tensor:
        """π over the classes, from what the user knows or else from the labelled rows."""
        outcomes, sample = self.outcomes, self.label_sample
        assert outcomes.classes is not None
        allowed = self.allowed if sample is None else outcomes.allowed(sample)
        proportions = shrunk_proportions(spread_counts(allowed))
        # Iterative proportional fitting meets the given shares with the least change.
        for name, shares in [*self.shares.items()] * 20:
            values = outcomes.classes[:, self.rules.names.index(name)]
            present = torch.zeros(len(shares)).index_add(0, values, proportions)
            proportions = proportions * (shares.clamp(min=TINY) / present.clamp(min=TINY))[values]
        return proportions / proportions.sum()

    @cached_property
    def value_proportions(self) -> Tensor:
        """Likewise for each state of each label."""
        layout = self.outcomes.layout
        sample = self.known[self.labelled] if self.label_sample is None else self.label_sample
        estimates = layout.per_label(shrunk_proportions, layout.one_hot(sample).sum(0))
        by_label = zip(self.rules.labels, estimates.split(layout.sizes), strict=True)
        return torch.cat([self.shares.get(name, estimate) for name, estimate in by_label])

    @cached_property
    def goals(self) -> Tensor:
        """The labelled rows as probabilities: of the classes, or else shaped like the logits."""
        outcomes, layout = self.outcomes, self.outcomes.layout
        if outcomes.classes is not None:
            return normalised(self.allowed * self.class_proportions.clamp(min=TINY))
        known = self.known[self.labelled]
        is_unknown = ~outcomes.is_known(known).repeat_interleave(torch.tensor(layout.sizes), 1)
        states = torch.where(is_unknown, self.value_proportions, layout.one_hot(known))
        return layout.at_logits(states)

    @cached_property
    def base_logits(self) -> Tensor:
        """The logits of a model that sees no features."""
        if self.outcomes.classes is not None:
            return self.outcomes.logits_for(self.class_proportions.clamp(min=1e-6).log())
        if self.rules.inputs:
            return torch.zeros(self.rules.width)
        return self.outcomes.logits_with_marginals(self.goals.mean(0), len(self.labelled))
