"""Narrows the inside of a trained network's residual blocks, keeping as much of what they compute as it can."""

from collections.abc import Iterator
from typing import Any

import scipy.linalg
import torch
import torch.nn.functional as F
from msgspec.structs import replace
from torch import Tensor, nn

from export.quantise import balanced_rounding, is_rounded
from models.errors import UserError
from models.prior_detr.network import PriorDetr, normalised

PICTURES_AT_ONCE = 16
RIDGE = 1e-3  # against an input's mean energy


@torch.no_grad()
def pruned(wide: PriorDetr, widths: list[int], pictures: Tensor) -> PriorDetr:
    """Each block keeps the channels that best explain the others on these pictures (He et al. 2017)."""
    narrow = _narrowed(wide.eval(), widths)
    stem_maps = [wide.backbone.stem(part) for part in normalised(pictures).split(PICTURES_AT_ONCE)]
    true_input = own_input = torch.cat(stem_maps)
    for small, large in zip(_blocks(narrow), _blocks(wide), strict=True):
        true_inner, true_input = _inner_and_output(large, true_input)
        _copy_channels(small, large, _best_channels(true_inner, large.conv2, small.conv2.in_channels))
        _refit(small.conv2, _inner_and_output(small, own_input)[0], large.conv2(true_inner))
        if is_rounded(large):  # it stays so, and the later blocks make up for that
            small.conv2.weight.copy_(torch.from_numpy(balanced_rounding(small.conv2.weight.numpy(force=True))))
        own_input = _inner_and_output(small, own_input)[1]
    return narrow


def _narrowed(wide: PriorDetr, widths: list[int]) -> PriorDetr:
    """With all the weights whose shapes stay the same."""
    first_blocks: list[Any] = [next(stage.children()) for stage in wide.backbone.stages]
    config, own = wide.config, [block.conv2.in_channels for block in first_blocks]
    if len(widths) != len(own) or not all(0 < width <= most for width, most in zip(widths, own, strict=True)):
        raise UserError(f"--widths takes four numbers, from 1 up to the model's own: {' '.join(map(str, own))}")
    if config.sdfpr_stages and not config.sdfpr_width:
        raise UserError("this model's SDFPR is as wide as its blocks; to slim it, train it with an sdfpr_width")
    narrow = PriorDetr(replace(config, block_widths=tuple(widths)), wide.label_embedding.num_embeddings - 1)
    shapes = {name: tensor.shape for name, tensor in narrow.state_dict().items()}
    narrow.load_state_dict({name: t for name, t in wide.state_dict().items() if t.shape == shapes[name]}, strict=False)
    return narrow.eval()


def _blocks(network: PriorDetr) -> Iterator[Any]:
    return (block for stage in network.backbone.stages for block in stage.children())


def _inner_and_output(block: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """What its second convolution reads, and what the block gives."""
    inner = []
    with block.conv2.register_forward_pre_hook(lambda _, inputs: inner.append(inputs[0])):
        output = torch.cat([block(part) for part in x.split(PICTURES_AT_ONCE)])
    return torch.cat(inner), output


def _best_channels(inner: Tensor, reader: nn.Conv2d, count: int) -> Tensor:
    """Pivoted QR takes, each time, the channel with the most that the earlier ones leave unexplained."""
    heard = (inner * reader.weight.square().sum((0, 2, 3)).sqrt()[:, None, None]).movedim(1, -1).flatten(0, 2)
    square = torch.linalg.qr(heard, "r").R  # the same geometry, in far fewer rows
    return torch.tensor(scipy.linalg.qr(square.numpy(), mode="r", pivoting=True)[1][:count]).sort().values


def _copy_channels(small: nn.Module, large: nn.Module, kept: Tensor) -> None:
    weights = large.state_dict()
    for name, own in small.state_dict().items():
        for axis, size in enumerate(own.shape):
            if size != weights[name].shape[axis]:
                weights[name] = weights[name].index_select(axis, kept)
    small.load_state_dict(weights)


def _refit(layer: nn.Conv2d, inputs: Tensor, wanted: Tensor) -> None:
    """Ridge regression, drawn towards the weights that it has."""
    weight = layer.weight.flatten(1).T.double()
    gram, moments = weight.new_zeros(len(weight), len(weight)), torch.zeros_like(weight)
    for x, y in zip(inputs.split(PICTURES_AT_ONCE), wanted.split(PICTURES_AT_ONCE), strict=True):
        windows = F.unfold(x, layer.kernel_size, padding=1).mT.flatten(0, 1)
        gram += windows.T @ windows
        moments += windows.T @ y.movedim(1, -1).flatten(0, 2)
    pull = RIDGE * gram.diagonal().mean()
    fitted = torch.linalg.solve(gram + pull * torch.eye(len(gram)), moments + pull * weight)
    layer.weight.copy_(fitted.T.view_as(layer.weight))
