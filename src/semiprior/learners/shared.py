"""One network for several columns of images."""

from dataclasses import dataclass, replace

from torch import nn

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import Slot, TableFeatures
from semiprior.learners.network import Network, Pace
from semiprior.learners.perceptron import Decay, Jitter
from semiprior.models.slots import SharedPerceptron
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Augment, Schedule
from semiprior.training.method import Method


@dataclass(frozen=True)
class SharedNetwork(Network):
    """Reads each image's vector for that image's labels, so every image teaches all the slots."""

    name: str = "shared network"
    schedule: Schedule = Schedule(cooling=0.3)
    pace: Pace = Pace(fewest=600)
    hidden: tuple[int, ...] = (256,)
    jitter: Jitter = Jitter()
    decay: Decay = Decay()

    def usual_network(self, data: Dataset) -> nn.Module:
        slots = slots_in(data)
        sizes = [len(slots[0].span), *self.hidden, data.space.width // len(slots)]
        return SharedPerceptron(sizes, [slot.span.start for slot in slots])

    def prepared(self, data: Dataset, method: Method) -> tuple[nn.Module, Schedule, Augment]:
        slots = slots_in(data)
        noise = self.jitter.deviation(data.x.values[:, slots[0].span])
        decay = self.decay.at(len(data.supervised) * len(slots))
        return self.usual_network(data), replace(self.schedule, weight_decay=decay), Noise(noise)


def slots_in(data: Dataset) -> tuple[Slot, ...]:
    return data.x.slots if isinstance(data.x, TableFeatures) else ()
