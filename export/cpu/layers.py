"""Layers as convolutions. A CPU runs an INT8 1×1 convolution nearly three times as fast as the same linear map."""

from collections.abc import Iterator

import torch.nn.functional as F
from torch import Tensor, nn

from models.prior_detr.layers import BatchNorm, DepthwiseConv


def to_planes(tokens: Tensor, width: int) -> Tensor:
    """[1, H·W, C] or [1, H, W, C] → [1, C, H, W].

    OpenVINO keeps a convolution's maps channels-last, and skips a transposition that is written like these two.
    """
    return tokens.flatten(1, -2).transpose(1, 2).unflatten(2, (-1, width))


def to_tokens(planes: Tensor) -> Tensor:
    return planes.flatten(2).transpose(1, 2)


class Convolved(nn.Module):
    """A chain of channels-last layers. It takes and gives their layout; `convolved` takes planes."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.convolved = nn.Sequential(*_channels_first(nn.Sequential(*layers)))

    def forward(self, x: Tensor) -> Tensor:
        # For tokens, a reshape comes first: OpenVINO falls back to float32 if it is to quantise a concatenation.
        planes = x[None].permute(0, 3, 1, 2) if x.ndim == 3 else to_planes(x, x.shape[2])
        return to_tokens(self.convolved(planes)).reshape(*x.shape[:-1], -1)


def _channels_first(chain: nn.Sequential) -> Iterator[nn.Module]:
    for layer in chain:
        match layer:
            case nn.Sequential():
                yield from _channels_first(layer)
            case nn.Linear():
                yield convolution(layer.weight[..., None, None], layer.bias)
            case DepthwiseConv():
                yield convolution(layer.weight, layer.bias, groups=layer.groups, padding=layer.kernel_size[0] // 2)
            case BatchNorm():
                norm = nn.BatchNorm2d(layer.num_features, layer.eps)
                norm.load_state_dict(layer.state_dict())
                yield norm
            case _:
                yield layer


def convolution(weight: Tensor, bias: Tensor | None, groups: int = 1, padding: int = 0) -> nn.Conv2d:
    outputs, inputs, side, _ = weight.shape
    layer = nn.Conv2d(inputs * groups, outputs, side, padding=padding, groups=groups, device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.clone()), None if bias is None else nn.Parameter(bias.clone())
    return layer


def linear(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    layer.weight, layer.bias = nn.Parameter(weight.clone()), nn.Parameter(bias.clone())
    return layer


def over_pixel_blocks(layer: nn.Conv2d) -> nn.Module:
    """A first convolution, of stride 2, as one of stride 1 over 2×2 blocks: INT8 multiplies four channels at once."""
    reach = layer.kernel_size[0] // 2
    if (layer.in_channels, layer.stride, layer.padding, layer.dilation) != (1, (2, 2), (reach, reach), (1, 1)):
        return layer
    if reach % 2 == 0 or layer.kernel_size != (2 * reach + 1,) * 2:
        return layer
    weight = F.pixel_unshuffle(F.pad(layer.weight, (1, 0, 1, 0)), 2)
    before, after = (reach + 1) // 2, reach // 2
    return nn.Sequential(nn.PixelUnshuffle(2), nn.ZeroPad2d((before, after) * 2), convolution(weight, layer.bias))


def with_skip(layer: DepthwiseConv) -> DepthwiseConv:
    """x + layer(x)."""
    centre = layer.kernel_size[0] // 2
    layer.weight[..., centre, centre] += 1
    return layer
