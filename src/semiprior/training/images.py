"""A network and an augmentation for small images that are learnt from scratch."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvNet(nn.Module):
    """A small convolutional network for images of about 16 to 64 pixels a side.

    It takes (rows, channels, height, width) on any scale, or (rows, height, width) for grey.

    >>> ConvNet(outputs=10)(torch.rand(2, 28, 28)).shape
    torch.Size([2, 10])
    """

    def __init__(self, outputs: int, channels: int = 1, size: int = 16) -> None:
        super().__init__()

        def block(inputs: int, filters: int, kernel: int, stride: int) -> list[nn.Module]:
            convolution = nn.Conv2d(inputs, filters, kernel, stride, kernel // 2, bias=False)
            return [convolution, nn.BatchNorm2d(filters), nn.ReLU(inplace=True)]

        self.layers = nn.Sequential(
            *block(channels, 2 * size, 5, 2),
            *block(2 * size, 3 * size, 3, 2),
            *block(3 * size, 3 * size, 3, 1),
            *block(3 * size, 6 * size, 3, 2),
            nn.AdaptiveAvgPool2d(4),
            nn.Flatten(),
            nn.Linear(96 * size, 8 * size),
            nn.ReLU(inplace=True),
            nn.Linear(8 * size, outputs),
        )

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(_with_channels(images).contiguous(memory_format=torch.channels_last))


class RandomWarp(nn.Module):
    """Turns, scales, shears, shifts and bends each image at random, and blanks a patch of it.

    Args:
        strength: Scales every change. At 1, turns reach 20° and shifts an eighth of a side.
        flip: Also mirror half of the images, which suits photographs but not writing.
    """

    def __init__(self, strength: float = 1.0, *, flip: bool = False) -> None:
        super().__init__()
        self.strength = strength
        self.flip = flip

    def forward(self, images: Tensor) -> Tensor:
        batch = _with_channels(images)
        rows, _, height, width = batch.shape

        def uniform(reach: float, *shape: int) -> Tensor:
            return batch.new_empty(rows, *shape).uniform_(-1, 1) * reach * self.strength

        angle, shear = uniform(math.radians(20)), uniform(0.25)
        cos, sin = angle.cos(), angle.sin()
        turn = (
            torch.stack([cos, shear - sin, sin, cos], 1).view(rows, 2, 2) * uniform(0.2, 2, 1).exp()
        )
        if self.flip:
            turn[:, 0] *= batch.new_empty(rows, 1).uniform_(-1, 1).sign()
        affine = torch.cat([turn, uniform(0.25, 2, 1)], 2)
        grid = functional.affine_grid(affine, list(batch.shape), align_corners=False)
        bend = functional.interpolate(uniform(0.15, 2, 5, 5), (height, width), mode="bilinear")
        grid = grid + bend.permute(0, 2, 3, 1)
        warped = functional.grid_sample(batch, grid, padding_mode="border", align_corners=False)
        centre = batch.new_empty(rows, 1, 1, 2).uniform_(-1, 1)
        outside = (grid - centre).abs().amax(-1) >= 0.3 * self.strength
        return (warped * outside.unsqueeze(1)).reshape(images.shape)


def _with_channels(images: Tensor) -> Tensor:
    return images.unsqueeze(1) if images.dim() == 3 else images
