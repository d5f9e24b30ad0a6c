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

        self.settings = {"outputs": outputs, "channels": channels, "size": size}

        def block(inputs: int, filters: int, stride: int) -> list[nn.Module]:
            convolution = nn.Conv2d(inputs, filters, 3, stride, padding=1, bias=False)
            return [convolution, nn.BatchNorm2d(filters), nn.ReLU(inplace=True)]

        self.convolutions = nn.Sequential(
            *block(4 * channels, size * 3 // 2, 1),
            *block(size * 3 // 2, 3 * size, 2),
            *block(3 * size, 3 * size, 1),
            *block(3 * size, 4 * size, 2),
        )
        self.head = nn.Sequential(
            nn.Linear(64 * size, 8 * size), nn.ReLU(inplace=True), nn.Linear(8 * size, outputs)
        )

    def forward(self, images: Tensor) -> Tensor:
        batch = _with_channels(images)
        even = functional.pad(batch, (0, batch.shape[3] % 2, 0, batch.shape[2] % 2))
        # Each 2×2 patch becomes channels: a convolution over a single channel is slow.
        patches = functional.pixel_unshuffle(even, 2).contiguous(memory_format=torch.channels_last)
        maps = self.convolutions(patches)
        if maps.shape[2:] != (4, 4):
            maps = functional.adaptive_avg_pool2d(maps, 4)
        return self.head(maps.flatten(1))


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
        # Some images stay almost as they are, like those that will be predicted.
        strengths = batch.new_empty(rows).uniform_(0, self.strength)

        def uniform(reach: float, *shape: int) -> Tensor:
            noise = batch.new_empty(rows, *shape).uniform_(-reach, reach)
            return noise * strengths.view(rows, *[1] * len(shape))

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
        outside = (grid - centre).abs().amax(-1) >= uniform(0.4, 1, 1)
        return (warped * outside.unsqueeze(1)).reshape(images.shape)


def _with_channels(images: Tensor) -> Tensor:
    return images.unsqueeze(1) if images.dim() == 3 else images
