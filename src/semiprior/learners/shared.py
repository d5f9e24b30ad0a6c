"""One network for several columns of images."""

from dataclasses import dataclass, replace

from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import Slot, TableFeatures
from semiprior.learners.network import Network, default_steps
from semiprior.learners.perceptron import noise_deviation, weight_decay
from semiprior.models.slots import SharedPerceptron
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Augment, Schedule
from semiprior.training.method import Method


@dataclass(frozen=True)
class SharedNetwork(Network):
    """One perceptron from each image's vector to its labels, so every image teaches all slots."""

    name: str = "shared network"
    schedule: Schedule = Schedule(cooling=0.3)

    def usual_steps(self, data: Dataset) -> int:
        return default_steps(len(data.supervised), fewest=600)

    def usual_network(self, data: Dataset) -> nn.Module:
        slots = slots_in(data)
        sizes = [len(slots[0].span), 256, data.space.width // len(slots)]
        return SharedPerceptron(sizes, [slot.span.start for slot in slots])

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        slots = slots_in(data)
        noise = noise_deviation(data.x.values[:, slots[0].span])
        decay = weight_decay(len(data.supervised) * len(slots))
        return self.usual_network(data), replace(self.schedule, weight_decay=decay), Noise(noise)


def slots_in(data: Dataset) -> tuple[Slot, ...]:
    return data.x.slots if isinstance(data.x, TableFeatures) else ()
