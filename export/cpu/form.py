"""The same function of one picture, with its modules swapped for forms that suit a CPU."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from export.cpu.attention import ProjectThenSample, SampleThenProject
from export.cpu.layers import Convolved, linear, over_pixel_blocks, to_planes, to_tokens, with_skip
from export.cpu.sampling import MIN_SIDE, Sampler
from models.prior_detr.attention import DeformableAttention
from models.prior_detr.decoder import Queries
from models.prior_detr.dfi import FeatureInteraction
from models.prior_detr.encoder import EncoderLayer
from models.prior_detr.fft_branch import FFTBranch
from models.prior_detr.network import PriorDetr
from models.prior_detr.paconv import PAConv, SpatialBranch
from models.prior_detr.prior_dcn import MAX_SCALE, TAP_GRID, TAPS, PriorDCN
from models.prior_detr.queries import EncoderProposals
from models.prior_detr.sdfpr import SDFPR
from models.swapping import Replacements, swapped


@torch.no_grad()
def cpu_form(network: PriorDetr) -> PriorDetr:
    network = copy.deepcopy(network).eval()
    sides = _map_sides(network)
    tokens, queries = network.encoder.cells.shape[1], network.config.queries
    swapped(network.encoder, {EncoderLayer: partial(_encoder_layer, tokens=tokens)})
    replacements: Replacements = {
        nn.Conv2d: over_pixel_blocks,
        SDFPR: lambda block: _SDFPR(block, sides[block]) if isinstance(block.dcn, PriorDCN) else block,
        SpatialBranch: lambda branch: _SpatialBranch(branch, sides[branch]),
        FFTBranch: _fft_branch,
        FeatureInteraction: _interaction,
        EncoderProposals: _Proposals,
        DeformableAttention: partial(_attention, queries=queries),
    }
    swapped(network, replacements)
    return network.eval()


def _map_sides(network: PriorDetr) -> dict[nn.Module, int]:
    """Of the map that each block works on."""
    sides: dict[nn.Module, int] = {}
    blocks = [module for module in network.modules() if isinstance(module, SDFPR | SpatialBranch)]
    hooks = [block.register_forward_pre_hook(lambda b, x: sides.update({b: x[0].shape[2]})) for block in blocks]
    network(torch.zeros(1, 1, network.config.input_size, network.config.input_size, dtype=torch.uint8))
    for hook in hooks:
        hook.remove()
    return sides


def _attention(attention: DeformableAttention, queries: int) -> nn.Module:
    if min(attention.level_sizes) < MIN_SIDE:
        return attention
    few = queries * attention.heads**2 < sum(side**2 for side in attention.level_sizes)
    return (SampleThenProject if few else ProjectThenSample)(attention, queries)


def _encoder_layer(layer: EncoderLayer, tokens: int) -> nn.Module:
    layer.add_module("attention", _attention(layer.attention, tokens))
    layer.add_module("ffn", Convolved(layer.ffn))
    return layer


def _fft_branch(branch: FFTBranch) -> nn.Module:
    weights, norm, activation = branch.filter
    assert isinstance(weights, nn.Linear)
    assert isinstance(norm, nn.BatchNorm2d)
    branch.filter = nn.Sequential(nn.utils.fuse_linear_bn_eval(weights, norm), activation)
    return branch


def _interaction(interaction: FeatureInteraction) -> nn.Module:
    interaction.align = nn.ModuleList(map(Convolved, interaction.align))
    for compress in interaction.compress:
        compress.add_module("0", Convolved(compress.get_submodule("0")))
    return interaction


class _SDFPR(nn.Module):
    def __init__(self, block: SDFPR, side: int) -> None:
        super().__init__()
        assert isinstance(block.dcn, PriorDCN)
        self.dcn, self.mix_ffn = _PriorDCN(block.dcn, side), Convolved(block.mix_ffn)
        self.dcn_norm, self.ffn_norm = block.dcn_norm, block.ffn_norm

    def forward(self, x: Tensor) -> Tensor:
        for layer, norm in ((self.dcn, self.dcn_norm), (self.mix_ffn.convolved, self.ffn_norm)):
            x = x + to_planes(nn.LayerNorm.forward(norm, to_tokens(layer(x))), x.shape[3])
        return x


class _PriorDCN(nn.Module):
    """Of planes [1, C, H, W]."""

    def __init__(self, dcn: PriorDCN, side: int) -> None:
        super().__init__()
        self.groups = groups = dcn.groups
        grid = torch.tensor(TAP_GRID).repeat(groups, 1).flatten()

        def by_role(offsets: Tensor, scale: Tensor, taps: Tensor) -> Tensor:
            return torch.cat([offsets[0::2], offsets[1::2], scale.repeat_interleave(TAPS, 0), taps])

        weight = by_role(dcn.offsets.weight, dcn.scale.weight, dcn.taps.weight)
        self.placement = Convolved(linear(weight, by_role(dcn.offsets.bias + grid, dcn.scale.bias, dcn.taps.bias)))
        self.value, self.output = Convolved(dcn.value), Convolved(dcn.output)
        self.sampler = Sampler([side], TAPS, side**2, groups, rows_per_pixel=groups)
        pixels = torch.cartesian_prod(torch.arange(side), torch.arange(side)).flip(1)
        self.taps = nn.Buffer((pixels[:, None] + grid.view(-1, 2)).view(-1, 2).T[:, None].contiguous())
        self.reach = nn.Buffer(dcn.prior().repeat_interleave(TAPS, 0).repeat(side**2, 1).T[:, None].contiguous())

    def forward(self, x: Tensor) -> Tensor:
        placement = (
            to_tokens(self.placement.convolved(x)).reshape(-1, 4, self.groups * TAPS).transpose(0, 1).reshape(4, -1)
        )
        *offsets, scale_logits, tap_logits = placement.chunk(4)
        scale = scale_logits.sigmoid() * MAX_SCALE
        across, down = ((offsets[axis] * scale).clamp(-1, 1) * self.reach[axis] + self.taps[axis] for axis in (0, 1))
        value = to_tokens(self.value.convolved(x))
        table = value.reshape(-1, value.shape[-1] // self.groups)
        sampled = self.sampler(table, self.sampler.corners(across, down, tap_logits.sigmoid()))
        return self.output.convolved(to_planes(sampled.view(value.shape), x.shape[3]))


class _SpatialBranch(nn.Module):
    def __init__(self, branch: SpatialBranch, side: int) -> None:
        super().__init__()
        self.local, self.excite = Convolved(with_skip(branch.local)), branch.excite
        self.paconv, self.ffn = _PAConv(branch.paconv, side), Convolved(branch.ffn)

    def forward(self, x: Tensor) -> Tensor:
        x = self.local(x)
        x = x * self.excite(x.flatten(1, 2).mean(1)).sigmoid()
        x = x + self.paconv(x)
        return x + self.ffn(x)


class _PAConv(nn.Module):
    """With the pixels in one line, each tap's neighbours are a plain stretch of it."""

    def __init__(self, paconv: PAConv, side: int) -> None:
        super().__init__()
        self.perceive, self.norm, self.side = Convolved(paconv.perceive), paconv.norm, side
        columns = torch.arange(side).repeat(side) + torch.tensor([-1, 0, 1]).repeat(3)[:, None]
        self.in_row = nn.Buffer(((columns >= 0) & (columns < side)).float()[..., None])  # [9, pixels, 1]

    def forward(self, x: Tensor) -> Tensor:
        side, pixels = self.side, self.side**2
        kernels = self.perceive(x).reshape(pixels, 9, -1).transpose(0, 1) * self.in_row
        margin = x.new_zeros(side + 1, x.shape[-1])
        line = torch.cat([margin, x.reshape(pixels, -1), margin]).unflatten(1, (-1, kernels.shape[-1]))
        first, *rest = (
            line.narrow(0, tap // 3 * side + tap % 3, pixels) * kernel.view(pixels, 1, -1)
            for tap, kernel in enumerate(kernels.chunk(9))
        )
        summed, norm = sum(rest, first).view(pixels, -1), self.norm
        normed = F.batch_norm(summed, norm.running_mean, norm.running_var, norm.weight, norm.bias, eps=norm.eps)
        return normed.view(x.shape)


class _Proposals(nn.Module):
    """Only the tokens that become queries need a box."""

    def __init__(self, proposals: EncoderProposals) -> None:
        super().__init__()
        self.proposals = proposals

    def forward(self, tokens: Tensor, cells: Tensor) -> tuple[Queries, None]:
        best = self.proposals.head.scores(tokens)[0, :, 0].topk(self.proposals.count).indices
        return self.proposals(tokens.index_select(1, best), cells.index_select(1, best))[0], None
