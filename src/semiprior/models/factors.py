"""A tensor factorisation of the links between entities."""

import torch
from torch import Tensor, nn

from semiprior.inference.random_state import thread_generator

_START, _NOISE = 0.3, 0.35
_UNKNOWN_SHARE = 0.02  # of the entities in training, so that it learns what to say of a new one


class FactorModel(nn.Module):
    """A non-negative CP decomposition (Lacroix et al., 2018) over one vector for each entity.

    logits = (relu(e₁A₁ + a₁) ⊙ relu(e₂A₂ + a₂) ⊙ (1 + xG)) R + xW + b

    An entity has the same vector e in either role, and x are the row's other columns. The buffers
    are those of `EntityIndex`, and `base` is not trained.
    """

    numbering: Tensor
    entities: Tensor
    others: Tensor
    base: Tensor

    def __init__(
        self, read: int, numbers: int, count: int, columns: int, size: int, rank: int, width: int
    ) -> None:
        super().__init__()
        self.settings = {"read": read, "numbers": numbers, "count": count, "columns": columns}
        self.settings |= {"size": size, "rank": rank, "width": width}
        self.register_buffer("numbering", torch.zeros(read, 2))
        self.register_buffer("entities", torch.zeros(numbers, dtype=torch.long))
        self.register_buffer("others", torch.zeros(columns, dtype=torch.long))
        self.register_buffer("base", torch.zeros(width))
        self.vectors = nn.Parameter(torch.zeros(count, size))
        self.roles = nn.Parameter(torch.zeros(2, size, rank))
        self.role_offsets = nn.Parameter(torch.zeros(2, 1, rank))
        self.gates = nn.Parameter(torch.zeros(columns, rank))
        self.relations = nn.Parameter(torch.zeros(rank, width))
        self.by_column = nn.Parameter(torch.zeros(columns, width))
        self.offsets = nn.Parameter(torch.zeros(width))

    @torch.no_grad()
    def randomise(self) -> None:
        self.vectors.normal_(std=_START, generator=thread_generator())
        self.roles.normal_(std=self.roles.shape[1] ** -0.5, generator=thread_generator())
        self.relations.normal_(std=len(self.relations) ** -0.5 / 2, generator=thread_generator())

    def forward(self, features: Tensor) -> Tensor:
        numbers = features[:, : len(self.numbering)] @ self.numbering
        entities = self.entities[numbers.long()].T
        if self.training:
            lots = torch.rand(entities.shape, generator=thread_generator()).to(entities.device)
            entities = entities * (lots > _UNKNOWN_SHARE)
        vectors = nn.functional.embedding(entities, self.vectors)
        if self.training:
            noise = torch.randn(vectors.shape, generator=thread_generator()).to(vectors.device)
            vectors = vectors + _NOISE * noise
        first, second = torch.baddbmm(self.role_offsets, vectors, self.roles).relu()
        products, logits = first * second, self.offsets + self.base
        if len(self.others):
            others = features[:, self.others]
            products, logits = (
                products * (1 + others @ self.gates),
                logits + others @ self.by_column,
            )
        return products @ self.relations + logits
