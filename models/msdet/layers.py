"""The YOLOv5-shaped layers that MSDet is built from."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

Activation = type[nn.Module]
ACTIVATIONS: dict[str, Activation] = {"silu": nn.SiLU, "relu": nn.ReLU}


def cbs(
    inputs: int, outputs: int, activation: Activation, kernel: int = 1, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """The paper's CBS block: convolution, batch normalisation and activation."""
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


class Bottleneck(nn.Module):
    def __init__(self, width: int, activation: Activation) -> None:
        super().__init__()
        self.body = nn.Sequential(cbs(width, width, activation), cbs(width, width, activation, 3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class CrossStage(nn.Module):
    """Half of the channels go through `blocks`, and half go around them."""

    def __init__(self, inputs: int, outputs: int, activation: Activation, blocks: Iterable[nn.Module]) -> None:
        super().__init__()
        self.through = nn.Sequential(cbs(inputs, outputs // 2, activation), *blocks)
        self.around = cbs(inputs, outputs // 2, activation)
        self.merge = cbs(outputs, outputs, activation)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.through(x), self.around(x)], 1))


class SPP(nn.Module):
    """Figure 3. Pooling by 5 twice or three times equals pooling by 9 or 13, for less work."""

    def __init__(self, width: int, activation: Activation) -> None:
        super().__init__()
        self.narrow, self.merge = cbs(width, width // 2, activation), cbs(2 * width, width, activation)
        self.pool = nn.MaxPool2d(5, 1, 2)

    def forward(self, x: Tensor) -> Tensor:
        pyramid = [self.narrow(x)]
        for _ in range(3):
            pyramid.append(self.pool(pyramid[-1]))
        return self.merge(torch.cat(pyramid, 1))
