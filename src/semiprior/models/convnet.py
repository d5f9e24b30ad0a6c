"""A network for small images that are learnt from scratch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from semiprior.inference.constant import sent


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
        batch = with_channels(images)
        even = functional.pad(batch, (0, batch.shape[3] % 2, 0, batch.shape[2] % 2))
        # Each 2×2 patch becomes channels: a convolution over a single channel is slow.
        patches = functional.pixel_unshuffle(even, 2).contiguous(memory_format=torch.channels_last)
        maps = self.convolutions(patches)
        if maps.shape[2:] != (4, 4):
            maps = _averaging(maps, 2).T @ maps @ _averaging(maps, 3)
        return self.head(maps.flatten(1))


def _averaging(maps: Tensor, axis: int) -> Tensor:
    """Adaptive pooling to 4 as a matrix, since MPS pools only sides that 4 divides."""
    identity = torch.eye(maps.shape[axis], dtype=torch.float64, device="cpu")
    return sent(functional.adaptive_avg_pool1d(identity, 4).to(maps.dtype), maps.device)


def with_channels(images: Tensor) -> Tensor:
    return images.unsqueeze(1) if images.dim() == 3 else images
