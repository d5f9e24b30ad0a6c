"""Distillation (Hinton et al., 2015): one small network learns an ensemble's probabilities."""

from functools import partial

import torch
from torch import Tensor

from semiprior.data.dataset import Dataset
from semiprior.features.kinds import TableFeatures
from semiprior.inference.constant import sent
from semiprior.inference.random_state import thread_generator
from semiprior.learners.perceptron import noise_deviation
from semiprior.models.ensemble import Ensemble
from semiprior.models.mlp import Perceptron
from semiprior.training.augmentation import Noise
from semiprior.training.loop import Batches, Objective, OutputGradients, Schedule, outputs_of, train
from semiprior.training.run import Run

NAME = "student"

_MOST_ROWS, _NOISE = 12_000, 0.75
# A student that starts from one of the ensemble's networks is that, widened. Any other is deeper.
_WIDENED, _FROM_SCRATCH = [512], [256, 256]
_STEPS, _STEPS_FROM_SCRATCH = 500, 800


def student_of(teacher: Ensemble, data: Dataset, rows: Tensor, run: Run) -> Ensemble:
    """A perceptron that gives about the teacher's logits on rows like these."""
    seeds = run.title(NAME)
    run.reseed(seeds)
    rows = rows[torch.randperm(len(rows), generator=thread_generator())[:_MOST_ROWS]]
    start, scale = _start(teacher)
    network = Perceptron(layers_of_student(teacher, data))
    if start:
        _copy_into(network, start)
    steps = _STEPS if start else _STEPS_FROM_SCRATCH
    schedule = Schedule(
        steps, 256, learning_rate=0.01, weight_decay=0.1, averaging=0, warm_up=0, cooling=1
    )
    objective, noise = _objective(teacher, data, rows, scale), _noise(data, scale)
    trained = train(network, objective, schedule, noise, run, seeds=seeds, entry=run.entry(NAME))
    return Ensemble.around(trained, scale.expand(data.x.values.shape[1]).clone())


def layers_of_student(teacher: Ensemble, data: Dataset) -> list[int]:
    hidden = _WIDENED if _start(teacher)[0] else _FROM_SCRATCH
    return [data.x.values.shape[1], *hidden, data.space.width]


def _start(teacher: Ensemble) -> tuple[Perceptron | None, Tensor]:
    """The weightiest network with one hidden layer, if any, and the scale of its features."""
    for at in teacher.weights.argsort(descending=True).tolist():
        member = teacher.members[at]
        if isinstance(member, Ensemble) and isinstance(network := member.members[0], Perceptron):
            hidden = network.settings["sizes"][1:-1]
            if len(hidden) == 1 and hidden <= _WIDENED:
                return network, member.scale
    return None, teacher.main_scale


@torch.no_grad()
def _copy_into(wide: Perceptron, narrow: Perceptron) -> None:
    """The further hidden units keep their random inputs, and at first add nothing."""
    (*first, last, bias), (*theirs, their_last, their_bias) = wide.parameters(), narrow.parameters()
    for ours, each in zip(first, theirs, strict=True):
        ours[: len(each)] = each
    last.zero_()[:, : their_last.shape[1]] = their_last
    bias.copy_(their_bias + narrow.base)


def _objective(teacher: Ensemble, data: Dataset, rows: Tensor, scale: Tensor) -> Objective:
    space, features, inputs = data.space, data.x.values[rows], data.inputs[rows]

    def marginals(logits: Tensor, at: Tensor) -> Tensor:
        return space.marginals(space.targets(space.belief(logits, inputs[at])))

    every = torch.arange(len(rows))
    targets = marginals(outputs_of(teacher, features), every)

    def gradient(at: Tensor, logits: Tensor) -> Tensor:
        return marginals(logits, at).sub_(sent(targets[at], logits.device)).div_(len(at))

    def loss(logits: Tensor, at: Tensor, *_: object) -> Tensor:
        return (logits * gradient(at, logits.detach())).sum()

    def gradients(batches: Batches) -> list[OutputGradients]:
        return [partial(gradient, at) for at in batches.rows.unbind(1)]

    return Objective(features * scale, every, every[:0], loss, gradients=gradients)


def _noise(data: Dataset, scale: Tensor) -> Noise:
    """Noise keeps the student from learning the teacher's answers by heart."""
    table = data.x
    assert isinstance(table, TableFeatures)
    number = next((at for at, each in enumerate(table.scales) if each is scale), 0)
    deviation, _ = table.scaled(number).shared("noise", lambda x: noise_deviation(x.values))
    return Noise(_NOISE * deviation)
