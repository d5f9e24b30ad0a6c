"""Weight sharing: one network for each of a row's parts."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from semiprior.errors import DataError
from semiprior.models.mlp import Perceptron


class Slots(nn.Module):
    """Applies `network` to each of a row's `count` images or vectors, and joins the outputs.

    The first slot's outputs come first, so the slots stand for the labels in the order declared.
    A batch is shaped (rows, count, ...), or (rows, count · features) for vectors side by side,
    or is a list of `count` batches.

    >>> Slots(nn.Linear(4, 10), count=2)(torch.rand(5, 2, 4)).shape
    torch.Size([5, 20])
    """

    def __init__(self, network: nn.Module, count: int) -> None:
        super().__init__()
        if count < 1:
            raise ValueError(f"`count` must be at least 1, not {count}.")
        self.network, self.count = network, count

    def forward(self, batch: Tensor | Sequence[Tensor]) -> Tensor:
        slots = batch if isinstance(batch, Tensor) else torch.stack(list(batch), 1)
        if slots.dim() == 2 and slots.shape[1] % self.count == 0:
            slots = slots.unflatten(1, (self.count, -1))
        if slots.dim() < 3 or slots.shape[1] != self.count:
            raise DataError(
                f"expected {self.count} slots in each row, as (rows, {self.count}, ...), but the "
                f"batch has shape {(*slots.shape,)}."
            )
        return self.network(slots.flatten(0, 1)).unflatten(0, slots.shape[:2]).flatten(1)


class SharedPerceptron(nn.Module):
    """A perceptron in `Slots`, each of which reads `sizes[0]` of a table's columns."""

    def __init__(self, sizes: Sequence[int], starts: Sequence[int]) -> None:
        super().__init__()
        self.settings = {"sizes": list(sizes), "starts": list(starts)}
        self.slots = Slots(Perceptron(sizes), len(starts))
        self.spans = [slice(start, start + sizes[0]) for start in starts]

    def forward(self, features: Tensor) -> Tensor:
        return self.slots([features[:, span] for span in self.spans])
