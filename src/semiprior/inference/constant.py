"""Copying tensors from the host to a device."""

import torch
from torch import Tensor


class DeviceConstant:
    """A constant tensor that is copied to each device only once."""

    def __init__(self, tensor: Tensor) -> None:
        self.cpu = tensor
        self._copies: dict[torch.device, Tensor] = {}

    def beside(self, other: Tensor) -> Tensor:
        """The copy on the device of `other`."""
        if other.is_cpu:
            return self.cpu
        if other.device not in self._copies:
            with torch.inference_mode(False):  # or autograd could not use the copy later
                self._copies[other.device] = sent(self.cpu, other.device)
        return self._copies[other.device]

    def __reduce__(self) -> tuple:
        return DeviceConstant, (self.cpu,)


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """The tensor on that device, by a copy that the host does not wait for."""
    if tensor.device == device:
        return tensor
    if not tensor.is_cpu or torch.compiler.is_compiling():
        return tensor.to(device)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
