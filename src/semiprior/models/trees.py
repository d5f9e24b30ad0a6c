"""A forest of trees, as tensors."""

from typing import Any

from torch import Tensor

from semiprior.models.stored import ProbabilityModel


def leaves_of(trees: Any, features: Tensor) -> Tensor:
    """The node at which each row ends in each tree."""
    nodes = trees.roots.expand(len(features), -1)
    for _ in range(int(trees.depth)):
        values = features.gather(1, _at(trees.columns, nodes).long())
        nodes = _at(trees.lefts, nodes) + (values > _at(trees.thresholds, nodes))
    return nodes


class Trees:
    """A model of trees. One that is asked about very many rows can get a faster `leaves_of`."""

    leaves_of = staticmethod(leaves_of)


class Forest(Trees, ProbabilityModel):
    """A forest of decision trees.

    A node's right child follows its left. A leaf is its own child, and names one of `goals`.
    """

    roots: Tensor
    columns: Tensor
    thresholds: Tensor
    lefts: Tensor
    leaf_goals: Tensor
    goals: Tensor
    depth: Tensor

    def probabilities(self, features: Tensor) -> Tensor:
        nodes = self.leaves_of(self, features)
        votes = features.new_zeros(len(features), len(self.goals))
        votes.scatter_add_(1, _at(self.leaf_goals, nodes).long(), features.new_ones(nodes.shape))
        return votes @ self.goals / len(self.roots)


def _at(by_node: Tensor, nodes: Tensor) -> Tensor:
    return by_node.index_select(0, nodes.flatten()).view(nodes.shape)
