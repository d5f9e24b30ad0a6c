"""Validating the emissions, lengths and tags that a caller gives."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from semiprior.errors import DataError, shortened
from semiprior.inference.chains.lattice import inside
from semiprior.inference.eager import is_on_host
from semiprior.inference.shapes import IGNORE_INDEX, widened
from semiprior.logic.core.columns import UNKNOWN

_ENCODE = "`chain.encode` gives them from names, and pads them."


def checked_emissions(emissions: Tensor, tags: int) -> Tensor:
    wide = widened(emissions)
    if wide.dim() < 2 or wide.shape[-1] != tags:
        raise DataError(
            f"expected emissions shaped (batch, length, {tags}), with a score for each tag, not "
            f"{(*wide.shape,)}."
        )
    return wide


def checked_lengths(lengths: Any, emissions: Tensor) -> Tensor:
    """A length for each sequence, on the device of the emissions."""
    batch, length = emissions.shape[:-2], emissions.shape[-2]
    if lengths is None:
        return emissions.new_full(batch, length, dtype=torch.long)
    lengths = _integers(lengths, "lengths", "From a mask, take `mask.sum(-1)`.")
    if lengths.shape != batch:
        raise DataError(
            f"expected lengths shaped {(*batch,)}, one for each sequence, not {(*lengths.shape,)}. "
            "The batch comes first in the emissions. From a mask, take `mask.sum(-1)`."
        )
    if (values := _readable(lengths)) is not None:
        strange = values[(values < 0) | (values > length)]
        if len(strange):
            raise DataError(f"these emissions allow lengths from 0 to {length}, not {strange[0]}.")
    return lengths.to(emissions.device)


def checked_tags(given: Any, lengths: Tensor, length: int, tags: int) -> Tensor:
    """Positions of tags, with −1 for unknown. What the padding holds is never read."""
    given = _integers(given, "tags", _ENCODE)
    if given.shape[-1:] != (length,) or not _broadcasts(given.shape[:-1], lengths.shape):
        raise DataError(
            f"expected tags shaped {(*lengths.shape, length)}, one for each place in the "
            f"emissions, not {(*given.shape,)}."
        )
    given = given.to(lengths.device)
    values = _readable(given)
    if values is not None and values.min(initial=0) >= UNKNOWN and values.max(initial=0) < tags:
        return given
    given = torch.where(inside(lengths, length) & (given != IGNORE_INDEX), given, UNKNOWN)
    if (values := _readable(given)) is not None:
        strange = values[(values < UNKNOWN) | (values >= tags)]
        if len(strange):
            raise DataError(
                f"tags are positions from 0 to {tags - 1}, or -1 for unknown, not {strange[0]}. "
                "`chain.encode` gives positions."
            )
    return given


def checked_sample(given: Any, tags: int) -> Tensor:
    """The known tags of an array of any shape."""
    flat = _integers(given, "tags", _ENCODE).cpu().flatten()
    flat = checked_tags(flat, flat.new_tensor(len(flat)), len(flat), tags)
    return flat[flat != UNKNOWN]


def _integers(given: Any, name: str, cure: str) -> Tensor:
    if not isinstance(given, Tensor):
        try:
            array = np.array(given)
            given = torch.from_numpy(array if array.size else array.astype(np.int64))
        except (TypeError, ValueError):
            raise DataError(
                f"expected {name} as an array of integers, not {shortened(given)}. {cure}"
            ) from None
    if given.is_floating_point() or given.dtype == torch.bool:
        raise DataError(f"expected {name} as integers, not {given.dtype}. {cure}")
    return given.long()


def _broadcasts(left: torch.Size, right: torch.Size) -> bool:
    sizes = zip(left[::-1], right[::-1], strict=False)
    return left == right or all(one == other or 1 in (one, other) for one, other in sizes)


def _readable(tensor: Tensor) -> np.ndarray | None:
    """Its values, unless reading would wait for a device. There, a strange row is impossible."""
    return tensor.numpy() if is_on_host(tensor) else None
