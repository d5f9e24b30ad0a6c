"""Tensors of the host that follow their users to a device."""

import torch
from torch import Tensor


class Constant:
    """It is copied to a device once."""

    def __init__(self, tensor: Tensor) -> None:
        self.cpu = tensor
        self._copies: dict[torch.device, Tensor] = {}

    def beside(self, other: Tensor) -> Tensor:
        if other.is_cpu:
            return self.cpu
        if other.device not in self._copies:
            with torch.inference_mode(False):  # or autograd could not use the copy later
                self._copies[other.device] = sent(self.cpu, other.device)
        return self._copies[other.device]

    def __reduce__(self) -> tuple:
        return Constant, (self.cpu,)


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy that the host does not wait for."""
    if tensor.device == device:
        return tensor
    if not tensor.is_cpu or torch.compiler.is_compiling():
        return tensor.to(device)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
