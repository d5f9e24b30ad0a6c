"""Where training runs: on one device, or shared between the processes that torchrun starts."""

import os
from typing import TypeVar

import torch
from torch import Tensor, nn

from semiprior.errors import SemipriorError, needs_extra

Thing = TypeVar("Thing")


def is_first_process() -> bool:
    """Only this one prints and writes files."""
    return int(os.environ.get("WORLD_SIZE", 1)) == 1 or os.environ.get("RANK", "0") == "0"


class Processes:
    """Every process holds the dataset and takes its share of each batch. A stream is split."""

    def __init__(self, device: str = "cpu") -> None:
        self.device = checked_device(device)
        self.count, self.rank = int(os.environ.get("WORLD_SIZE", 1)), 0
        if self.count > 1:
            with needs_extra("distributed", "Training on several processes"):
                from accelerate import Accelerator
            self._accelerator = Accelerator(cpu=self.device.type == "cpu")
            self.device, self.rank = self._accelerator.device, self._accelerator.process_index

    def synchronised(self, network: nn.Module) -> nn.Module:
        """The network behind a wrapper that averages its gradients over the processes."""
        if self.count == 1:
            return network
        self._accelerator.free_memory()
        return self._accelerator.prepare_model(network)

    def share(self, rows: Tensor) -> Tensor:
        """This process's rows. Shares are equally long, so the last rows may come twice."""
        if self.count == 1 or not len(rows):
            return rows
        size = -(-len(rows) // self.count)
        return rows[(torch.arange(size) + size * self.rank).clamp(max=len(rows) - 1)]

    def pooled(self, results: Tensor, rows: int) -> Tensor:
        """The results for all the rows, from each process's results for its share."""
        if self.count == 1:
            return results
        return self._accelerator.gather(results)[:rows]

    def gathered(self, thing: Thing) -> list[Thing]:
        """Each process's value, in the order of their ranks."""
        if self.count == 1:
            return [thing]
        things = [thing] * self.count
        torch.distributed.all_gather_object(things, thing)
        return things

    def average_gradients(self, network: nn.Module) -> None:
        """For gradients that autograd did not make, which `synchronised` would miss."""
        for weight in network.parameters() if self.count > 1 else ():
            if weight.grad is not None:
                torch.distributed.all_reduce(weight.grad.div_(self.count))

    def agreed(self, thing: Thing) -> Thing:
        """The first process's value, so that all take the same decisions."""
        if self.count == 1:
            return thing
        from accelerate.utils import broadcast_object_list

        return broadcast_object_list([thing])[0]


def checked_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0]
        raise SemipriorError(f"the device `{name}` cannot be used: {reason}. Try cpu.") from error
    return device
