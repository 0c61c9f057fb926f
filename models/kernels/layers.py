"""Inference-only layers that do in one launch what PyTorch's own do in several.

On a small picture a kernel's launch takes longer than its work, so the count of launches sets the speed.
"""

from collections.abc import Iterable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models.kernels.convolution import depthwise_convolution

ALIGNMENT = 16  # cuBLAS and Triton need rows of a multiple of this for their widest loads


def gain_and_bias(norm: nn.BatchNorm2d) -> tuple[Tensor, Tensor]:
    """What a trained batch normalisation comes to."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return gain, norm.bias - norm.running_mean * gain


class Affine(nn.Module):
    """Weights [outputs, ...] and a bias, which can take in a following batch norm and activation."""

    activation: type[nn.Module] = nn.ReLU

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.clone())
        self.bias = nn.Parameter(weight.new_zeros(len(weight)) if bias is None else bias.clone())
        self.activated = False

    def absorb(self, layer: nn.Module) -> bool:
        """Do `layer`'s work too, if that is possible."""
        if self.activated:
            return False
        if isinstance(layer, nn.BatchNorm2d):
            gain, bias = gain_and_bias(layer)
            self.weight.movedim(0, -1).mul_(gain)
            self.bias.mul_(gain).add_(bias)
            return True
        self.activated = isinstance(layer, self.activation)
        return self.activated


class Linear(Affine):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.weight, linear.bias)

    def forward(self, x: Tensor) -> Tensor:
        product = torch._addmm_activation if self.activated else torch.addmm
        return product(self.bias, x.flatten(0, -2).type_as(self.weight), self.weight.T).unflatten(0, x.shape[:-1])


class JointLinear(Affine):
    """Several linear maps of one input, as slices of one product."""

    def __init__(self, *linears: nn.Linear) -> None:
        widths = [linear.out_features for linear in linears]
        self.widths = [*widths, -sum(widths) % ALIGNMENT]
        weight, bias = torch.cat([x.weight for x in linears]), torch.cat([x.bias for x in linears])
        super().__init__(F.pad(weight, (0, 0, 0, self.widths[-1])), F.pad(bias, (0, self.widths[-1])))

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return F.linear(x, self.weight, self.bias).split(self.widths, -1)[:-1]


class Depthwise(Affine):
    """Of a channels-last map [N, H, W, C]."""

    activation = nn.GELU

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__(convolution.weight.flatten(1).T.contiguous().T, convolution.bias)

    def forward(self, x: Tensor) -> Tensor:
        return depthwise_convolution(x, self.weight.T, self.bias, gelu=self.activated)


class Convolution(Affine):
    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__(convolution.weight.to(memory_format=torch.channels_last), convolution.bias)
        assert not isinstance(convolution.padding, str)
        self.geometry = (convolution.stride, convolution.padding, convolution.dilation, convolution.groups)

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """With a shortcut, this is the end of a residual block: ReLU(convolution + shortcut)."""
        x = x.to(self.weight.dtype, memory_format=torch.channels_last)
        if shortcut is not None:
            return torch.cudnn_convolution_add_relu(x, self.weight, shortcut, 1, self.bias, *self.geometry)
        if self.activated:
            return torch.cudnn_convolution_relu(x, self.weight, self.bias, *self.geometry)
        if self.weight.shape[1:] == (x.shape[1], 1, 1) and self.geometry[0] == (1, 1):  # cuBLAS adds the bias itself
            return F.linear(x.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)
        return F.conv2d(x, self.weight, self.bias, *self.geometry)


class Residual(nn.Module):
    """ReLU(body(x) + shortcut(x)), for a body that ends in a plain convolution."""

    def __init__(self, body: nn.Sequential, shortcut: nn.Module) -> None:
        super().__init__()
        self.body, self.last, self.shortcut = body[:-1], body[-1], shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.body(x), self.shortcut(x))


def merged(layers: Iterable[nn.Module]) -> nn.Sequential:
    """The same chain, with each layer taking in what it can of those after it."""
    kept: list[nn.Module] = []
    for layer in _flattened(layers):
        if not (kept and isinstance(kept[-1], Affine) and kept[-1].absorb(layer)):
            kept.append(layer)
    return nn.Sequential(*kept)


def _flattened(layers: Iterable[nn.Module]) -> Iterator[nn.Module]:
    for layer in layers:
        if isinstance(layer, nn.Sequential):
            yield from _flattened(layer)
        elif not isinstance(layer, nn.Identity):
            yield layer
