"""Whether a tensor's numbers can be read directly, so that a kernel may bypass the dispatcher."""

import torch
from torch import Tensor


def is_on_host(tensor: Tensor) -> bool:
    """Whether its values can be read as an array, at once."""
    return (
        not torch.compiler.is_compiling()
        and tensor.is_cpu
        and type(tensor) in (Tensor, torch.nn.Parameter)
        and not is_in_transform()
    )


def is_in_transform() -> bool:
    """Whether a transform of `torch.func`, such as `vmap`, is running."""
    # torch has no public way to ask. Its own `autograd.Function.apply` makes this call.
    return torch._C._are_functorch_transforms_active()


def is_in_memory(tensor: Tensor) -> bool:
    """Whether its numbers lie at its address, as they are."""
    try:
        return type(tensor) is Tensor and tensor.data_ptr() != 0 and not tensor.is_neg()
    except RuntimeError:  # it has no storage, as with the gradients of a vectorised Jacobian
        return False
