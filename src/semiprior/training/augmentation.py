"""Data augmentation: random changes to a batch, under which its labels stay the same."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from semiprior.inference.constant import sent
from semiprior.inference.random_state import thread_generator
from semiprior.models.convnet import with_channels


class Noise:
    """Adds Gaussian noise, cut from one long draw: a fresh one costs a fifth of a step."""

    spare = 1 << 19
    block = 16  # torch draws so many at a time, so a longer draw starts with a shorter one

    def __init__(self, deviation: float) -> None:
        self._deviation = deviation
        self._draw = torch.empty(0)

    def __call__(self, batch: Tensor) -> Tensor:
        size = batch.numel()
        if len(self._draw) < size + self.spare:
            self._draw = torch.randn(
                self.spare + self.block * -(-size // self.block), generator=torch.Generator()
            )
        start = int(torch.randint(self.spare, (), generator=thread_generator()))
        self._draw = sent(self._draw, batch.device)
        return batch.add(self._draw[start : start + size].view_as(batch), alpha=self._deviation)


class RandomWarp(nn.Module):
    """Turns, scales, shears, shifts and bends each image at random, and blanks a patch of it.

    Args:
        strength: Scales every change. At 1, turns reach 20° and shifts an eighth of a side.
        flip: Also mirror half of the images, which suits photographs but not writing.
    """

    # How far each change reaches at strength 1. Lengths are in halves of a side.
    degrees, shear, log_scale, shift, bend, patch = 20, 0.25, 0.2, 0.25, 0.15, 0.4
    knots = 5

    def __init__(self, strength: float = 1.0, *, flip: bool = False) -> None:
        super().__init__()
        self.strength = strength
        self.flip = flip

    def forward(self, images: Tensor) -> Tensor:
        batch = with_channels(images)
        rows, _, height, width = batch.shape
        # Some images stay almost as they are, like those that will be predicted.
        strengths = batch.new_empty(rows).uniform_(0, self.strength)

        def uniform(reach: float, *shape: int) -> Tensor:
            noise = batch.new_empty(rows, *shape).uniform_(-reach, reach)
            return noise * strengths.view(rows, *[1] * len(shape))

        angle, shear = uniform(math.radians(self.degrees)), uniform(self.shear)
        cos, sin = angle.cos(), angle.sin()
        turn = (
            torch.stack([cos, shear - sin, sin, cos], 1).view(rows, 2, 2)
            * uniform(self.log_scale, 2, 1).exp()
        )
        if self.flip:
            turn[:, 0] *= batch.new_empty(rows, 1).uniform_(-1, 1).sign()
        affine = torch.cat([turn, uniform(self.shift, 2, 1)], 2)
        grid = functional.affine_grid(affine, list(batch.shape), align_corners=False)
        bend = functional.interpolate(
            uniform(self.bend, 2, self.knots, self.knots), (height, width), mode="bilinear"
        )
        grid = grid + bend.permute(0, 2, 3, 1)
        warped = functional.grid_sample(batch, grid, padding_mode="border", align_corners=False)
        centre = batch.new_empty(rows, 1, 1, 2).uniform_(-1, 1)
        outside = (grid - centre).abs().amax(-1) >= uniform(self.patch, 1, 1)
        return (warped * outside.unsqueeze(1)).reshape(images.shape)
