"""The base of priors and chains: loading their state, also by transformers' `from_pretrained`.

That method builds a model on the meta device, and puts in each tensor that the file holds. It puts
uninitialised memory in place of the others, such as those of a prior added to a pretrained model.
It marks the first kind of tensor, and at last each module, with the attribute `_MARK`.
That name is private to transformers, which has no public hook there.
"""

from typing import Any, Self

import torch
from torch import Tensor, nn

from semiprior.errors import RulesError
from semiprior.inference.torch_defaults import default_device

_MARK = "_is_hf_initialized"


class FingerprintedModule(nn.Module):
    """Refuses a state saved for other labels. A tensor that a file lacks stays as built."""

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        module = super().__new__(cls)
        # By the time of `__init__`, the CPU has been made the default.
        if default_device().type == "meta":
            vars(module)["_displaced"] = {}
        return module

    def _register_fingerprint(self, digest: bytes, mismatch: str) -> None:
        """Save `digest` with the state, and refuse a state with another, in these words."""
        self._digest, self._mismatch = digest, mismatch
        self.register_buffer("fingerprint", torch.tensor([*digest], dtype=torch.uint8))
        self.register_load_state_dict_pre_hook(_check_fingerprint)

    def __setattr__(self, name: str, value: Any) -> None:
        displaced = vars(self).get("_displaced")
        if displaced is not None and name == _MARK:
            del self._displaced
            self._refill(displaced)
            _check_fingerprint(self, self.state_dict(), "")  # `load_state_dict` is never called
        elif displaced is not None and isinstance(built := getattr(self, name, None), Tensor):
            displaced[name] = built
        super().__setattr__(name, value)

    def _refill(self, displaced: dict[str, Tensor]) -> None:
        for name, built in displaced.items():
            placed = getattr(self, name)
            if not built.is_meta and not getattr(placed, _MARK, False):
                placed.detach().copy_(built.detach())


def _check_fingerprint(
    module: FingerprintedModule, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    stored = state.get(f"{prefix}fingerprint")
    if stored is not None and not stored.is_meta and bytes(stored.tolist()) != module._digest:
        raise RulesError(module._mismatch)
