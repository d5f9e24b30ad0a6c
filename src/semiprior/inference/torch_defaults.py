"""Running under torch's own defaults, whatever the caller has made of them."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

_AUTOCAST_DEVICES = ("cpu", "cuda", "mps", "xpu")


class _Float32:
    """All threads share the default dtype, so the last to leave puts the caller's back."""

    def __init__(self) -> None:
        self.displaced: torch.dtype | None = None
        self._inside = 0
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1 and torch.get_default_dtype() != torch.float32:
                self.displaced = torch.get_default_dtype()
                torch.set_default_dtype(torch.float32)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside and self.displaced is not None:
                torch.set_default_dtype(self.displaced)
                self.displaced = None


_float32 = _Float32()


def default_device() -> torch.device:
    # In older releases, `torch.get_default_device` overlooks `with torch.device(...)`.
    return torch.empty(0).device


@contextmanager
def torch_defaults() -> Iterator[None]:
    """New tensors are float32 on the CPU, gradients are on, and autocast is off.

    It decorates functions too.
    """
    with _float32, torch.inference_mode(False), torch.enable_grad(), ExitStack() as stack:
        # Only where needed, as a default device slows every call to torch.
        if default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device in filter(torch.is_autocast_enabled, _AUTOCAST_DEVICES):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


def as_if_built_here(network: nn.Module) -> nn.Module:
    """Inside `torch_defaults`: the caller's network, without the dtype that their default gave."""
    return network if _float32.displaced is None else network.float()
