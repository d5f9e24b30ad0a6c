"""The operators' passes for tensors that stay on their device."""

import os
import shutil
import sysconfig
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from semiprior.circuits.circuit import Circuit
from semiprior.circuits.gates import Gates
from semiprior.circuits.levels import Levels
from semiprior.inference.gpu.layered import LayeredCircuit

# For each program, by its `children`: on each device, its circuit and the one without rules.
_prepared = WeakTensorKeyDictionary()


def log_partition(
    kernel: str, logits: Tensor, known: Tensor, *rest: Tensor
) -> tuple[Tensor, Tensor]:
    *program, normalise = rest
    ruled, free = _circuits(kernel, logits.device, *program)
    values, gradients = ruled.log_partition(logits, known)
    if not normalise:
        return values, gradients
    total, theta = free.log_partition(logits, known[:, :0])
    impossible = values.isneginf().unsqueeze(1)
    return (values - total).clamp(max=0), (gradients - theta).masked_fill(impossible, 0)


def hvp(kernel: str, logits: Tensor, known: Tensor, *rest: Tensor) -> Tensor:
    *program, normalise, direction = rest
    ruled, free = _circuits(kernel, logits.device, *program)
    products = ruled.hvp(logits, known, direction)
    if not normalise:
        return products
    impossible = ruled.log_partition(logits, known)[0].isneginf().unsqueeze(1)
    return (products - free.hvp(logits, known[:, :0], direction)).masked_fill(impossible, 0)


def mode(kernel: str, logits: Tensor, known: Tensor, *program: Tensor) -> Tensor:
    return _circuits(kernel, logits.device, *program)[0].mode(logits, known)


def _circuits(kernel: str, device: torch.device, *program: Tensor) -> list[LayeredCircuit]:
    by_device = _prepared.setdefault(program[-1], {})
    if (kernel, device) not in by_device:
        kind = LayeredCircuit
        if kernel == "triton" or (not kernel and device.type == "cuda" and _can_use_triton()):
            from semiprior.inference.gpu.fused import TritonCircuit

            kind = TritonCircuit
        columns, starts, children = (tensor.numpy().copy() for tensor in program)
        free = _without_rules(columns)
        by_device[kernel, device] = [
            kind(Levels.of(columns, *arrays), device)
            for arrays in [(starts, children), (free.starts, free.children)]
        ]
    return by_device[kernel, device]


def _can_use_triton() -> bool:
    """Triton builds its launcher on first use, with a C compiler and Python's headers."""
    if not find_spec("triton"):
        return False
    has_compiler = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")
    if has_compiler and Path(sysconfig.get_path("include"), "Python.h").exists():
        return True
    warnings.warn(
        "Triton needs a C compiler and Python's headers, so sums over the rules run in plain "
        "torch, which launches more kernels. Install gcc and python3-dev, or set "
        "SEMIPRIOR_KERNEL=torch to choose that way.",
        RuntimeWarning,
        stacklevel=2,
    )
    return False


def _without_rules(columns: np.ndarray) -> Circuit:
    gates = Gates(columns[:, 1].tolist())
    labels = np.flatnonzero(columns[:, 3]).tolist()
    return Circuit.of(gates.finish(gates.product([gates.any_state(label) for label in labels])))
