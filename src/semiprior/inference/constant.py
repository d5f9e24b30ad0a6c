"""A fixed tensor that follows its users to their device."""

import torch
from torch import Tensor


class Constant:
    """It is copied to a device once. A copy at every call would make the host wait."""

    def __init__(self, tensor: Tensor) -> None:
        self.cpu = tensor
        self._copies: dict[torch.device, Tensor] = {}

    def beside(self, other: Tensor) -> Tensor:
        if other.is_cpu:
            return self.cpu
        if other.device not in self._copies:
            with torch.inference_mode(False):  # or autograd could not use the copy later
                self._copies[other.device] = self.cpu.to(other.device)
        return self._copies[other.device]

    def __reduce__(self) -> tuple:
        return Constant, (self.cpu,)
