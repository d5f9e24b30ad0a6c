"""Validating the logits and assignments that a caller gives."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from semiprior.errors import DataError
from semiprior.inference.constant import DeviceConstant, sent
from semiprior.inference.layout import Layout
from semiprior.inference.torch_defaults import torch_defaults
from semiprior.logic.core.columns import UNKNOWN
from semiprior.rules import Rules

# What `cross_entropy` ignores, and so what transformers' collators put for no label.
IGNORE_INDEX = -100


def widened(logits: Tensor) -> Tensor:
    """Logits in a precision that sums can be taken in."""
    if isinstance(logits, Distribution):
        raise DataError(
            "expected logits, not a posterior. The priors that take one are `EntropyPrior`, "
            "`PseudoLabelPrior`, `RenyiPrior`, `ExclusionPrior` and `TargetPrior`."
        )
    if not isinstance(logits, Tensor) or not logits.is_floating_point() or not logits.dim():
        found = f"{logits.dtype} of shape {(*logits.shape,)}" if torch.is_tensor(logits) else logits
        raise DataError(f"expected logits as a floating-point tensor (..., width), not {found}.")
    return logits if logits.dtype in (torch.float32, torch.float64) else logits.float()


class Shapes:
    """Checks logits and assignments against the rules. It needs no compiling.

    Attributes:
        layout: Of the labels, which a model has logits for.
        outputs: Of all that is predicted: the labels and the derived columns.
    """

    @torch_defaults()
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.width = rules.width
        self.layout = Layout(rules.theory.declared)
        self.columns = len(rules.names)
        plain = rules.theory.columns[: self.columns]
        self.outputs = Layout(plain) if rules.derived else self.layout
        self.has_inputs = rules.has_inputs
        self.is_input = DeviceConstant(torch.tensor([c.is_input for c in rules.theory.declared]))
        self._sizes = torch.tensor([len(column.values) for column in rules.theory.declared])

    def checked(self, logits: Tensor) -> Tensor:
        wide = widened(logits)
        if wide.shape[-1] != self.width:
            raise DataError(
                f"the rules need {self.width} logits for each row (`rules.width`), but the logits "
                f"have shape {(*logits.shape,)}."
            )
        return wide

    def assignments(self, given: Any, like: Tensor, *, only_inputs: bool = False) -> Tensor:
        """A data frame, array or tensor as assignments on the device of `like`."""
        if not isinstance(given, Tensor):
            array = self.rules.encode(given) if hasattr(given, "iloc") else np.array(given)
            given = torch.from_numpy(array)
        if given.shape[-1:] != (self.columns,) or given.is_floating_point():
            raise DataError(
                f"expected integer assignments with {self.columns} columns, as `rules.encode` "
                f"gives them, but got {given.dtype} of shape {(*given.shape,)}."
            )
        given = given.long()
        given = given.masked_fill(given == IGNORE_INDEX, UNKNOWN)
        if only_inputs:
            given = torch.where(self.is_input.beside(given), given, UNKNOWN)
        # Elsewhere this would wait for the device. There, such a row is simply impossible.
        if given.is_cpu and not torch.compiler.is_compiling():
            strange = (given < UNKNOWN) | (given >= self._sizes)
            if strange.any():
                column = self.rules.theory.declared[int(strange.nonzero()[0, -1])]
                raise DataError(
                    f"`{column.name}` takes positions from 0 to {len(column.values) - 1}, or -1 "
                    f"for unknown, not {int(given[strange][0])}. `rules.encode` gives positions."
                )
        return sent(given, like.device)

    def inputs(self, inputs: Any, logits: Tensor) -> Tensor:
        """Assignments that hold only the inputs. Without inputs they have no columns."""
        if not self.has_inputs:
            return logits.new_empty((*logits.shape[:-1], 0), dtype=torch.long)
        if inputs is None:
            raise DataError("these rules have inputs. Pass `inputs=rules.encode(table)`.")
        return self.assignments(inputs, logits, only_inputs=True)


def broadcast_rows(logits: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Both with the same leading shape."""
    if logits.shape[:-1] == known.shape[:-1]:
        return logits, known
    try:
        # `torch.broadcast_shapes` would take a second to load SymPy.
        batch = torch.broadcast_tensors(logits[..., :0], known[..., :0])[0].shape[:-1]
    except RuntimeError:
        raise DataError(
            f"the logits have rows {(*logits.shape[:-1],)} but the assignments "
            f"{(*known.shape[:-1],)}. Give one assignment for each row."
        ) from None
    return logits.expand(*batch, -1), known.expand(*batch, -1)


def as_matrix(rows: Tensor) -> Tensor:
    return rows if rows.dim() == 2 else rows.reshape(rows.shape[:-1].numel(), rows.shape[-1])
