"""Small layers that several parts of the network share."""

from itertools import pairwise

from torch import Tensor, nn


class DepthwiseConv(nn.Conv2d):
    """A depthwise convolution of a channels-last map [N, H, W, C]."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__(channels, channels, kernel, padding=kernel // 2, groups=channels)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class BatchNorm(nn.BatchNorm2d):
    """Batch normalisation of a channels-last map [N, H, W, C]."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class AddThenNorm(nn.LayerNorm):
    def forward(self, skip: Tensor, update: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(skip + update)


class NormThenAdd(nn.LayerNorm):
    def forward(self, skip: Tensor, update: Tensor) -> Tensor:  # type: ignore[override]
        return skip + super().forward(update)


def constant_linear(inputs: int, outputs: int, bias: float = 0.0) -> nn.Linear:
    """A linear map that starts out returning `bias`, whatever its input."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, bias)
    return layer


def mlp(*widths: int) -> nn.Sequential:
    """Linear maps through `widths`, with ReLU between them."""
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])
