"""A network for inference on a GPU: the same function, with its modules swapped for fused ones."""

import functools

import torch
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn

from models.kernels import layers
from models.kernels.attention import deformable_sampling
from models.kernels.convolution import dynamic_convolution
from models.kernels.fft import amplitude_phase, inverse_fft
from models.kernels.layer_norm import layer_norm_with_skip
from models.kernels.prior_dcn import prior_dcn
from models.prior_detr.attention import DeformableAttention
from models.prior_detr.fft_branch import FFTBranch
from models.prior_detr.layers import AddThenNorm, DepthwiseConv, NormThenAdd
from models.prior_detr.msffm import DualBranchFusion
from models.prior_detr.paconv import PAConv
from models.prior_detr.prior_dcn import PriorDCN
from models.swapping import Replacements, swapped


@torch.no_grad()
def fuse(network: nn.Module, dtype: torch.dtype) -> nn.Module:
    """Use up a trained network, already on its device, to make one whose weights and features are `dtype`.

    Buffers stay float32, and with them the DFT's bases and whatever places a box or a sampling point.
    """
    fused = _fused(network.eval())
    for module in fused.modules():
        if not isinstance(module, nn.BatchNorm2d):  # its weights must be of one type with its statistics
            for parameter in module.parameters(recurse=False):
                parameter.data = parameter.data.to(dtype)
    return fused.requires_grad_(False)


def _fused(module: nn.Module) -> nn.Module:
    return swapped(module, _REPLACEMENTS)


class _PriorDCN(nn.Module):
    def __init__(self, dcn: PriorDCN) -> None:
        super().__init__()
        self.inputs = layers.JointLinear(dcn.value, dcn.offsets, dcn.scale, dcn.taps)
        self.reach, self.output = nn.Buffer(dcn.prior()), dcn.output

    def forward(self, x: Tensor) -> Tensor:
        value, *placement = self.inputs(x)
        (sampled,) = prior_dcn(value.unflatten(-1, (len(self.reach), -1)), *placement, self.reach)
        return self.output(sampled.flatten(-2))


class _FFTBranch(nn.Module):
    def __init__(self, branch: FFTBranch) -> None:
        super().__init__()
        self.branch, branch.filter = branch, layers.merged(map(_fused, branch.filter))

    def forward(self, x: Tensor) -> Tensor:
        branch = self.branch
        amplitude, phase = amplitude_phase(x.contiguous(), branch.rows, branch.columns)
        return inverse_fft(branch.filter(amplitude), phase, branch.inverse_rows, branch.columns)[0]


class _PAConv(nn.Module):
    def __init__(self, paconv: PAConv) -> None:
        super().__init__()
        self.perceive = _fused(paconv.perceive)
        self.gain, self.bias = map(nn.Buffer, layers.gain_and_bias(paconv.norm))

    def forward(self, x: Tensor) -> Tensor:
        return dynamic_convolution(x, self.perceive(x).unflatten(-1, (9, -1)), self.gain, self.bias)


class _DualBranchFusion(nn.Module):
    """The branches run side by side, since neither fills a GPU."""

    def __init__(self, fusion: DualBranchFusion) -> None:
        super().__init__()
        self.spatial, self.frequency, self.alpha = _fused(fusion.spatial), _fused(fusion.frequency), fusion.alpha

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cuda:  # Triton's interpreter
            return self.frequency(x).lerp(self.spatial(x), self.alpha)
        main = torch.cuda.current_stream()
        side = _stream_beside(main)
        side.wait_stream(main)
        with torch.cuda.stream(side):
            frequency = self.frequency(x)
        spatial = self.spatial(x)
        main.wait_stream(side)
        return frequency.lerp(spatial, self.alpha)


@functools.cache
def _stream_beside(main: torch.cuda.Stream) -> torch.cuda.Stream:
    """A stream that no other's work uses, for cuBLAS keeps one workspace a stream.

    PyTorch hands out each priority's 32 streams in rotation, so this takes them from another pool than `main`'s.
    """
    return torch.cuda.Stream(priority=-1)


class _DeformableAttention(nn.Module):
    def __init__(self, attention: DeformableAttention) -> None:
        super().__init__()
        self.level_sizes, self.heads = attention.level_sizes, attention.heads
        self.value, self.output = attention.value, attention.output
        self.placement = layers.JointLinear(attention.offsets, attention.weights)

    def forward(self, queries: Tensor, boxes_cxcywh: Tensor, memory: Tensor) -> Tensor:
        offsets, logits = self.placement(queries)
        values = self.value(memory)
        return self.output(deformable_sampling(values, offsets, logits, boxes_cxcywh, self.level_sizes, self.heads))


class _NormWithSkip(nn.Module):
    def __init__(self, norm: AddThenNorm | NormThenAdd) -> None:
        super().__init__()
        self.norm = norm

    def forward(self, skip: Tensor, update: Tensor) -> Tensor:
        return layer_norm_with_skip(skip, update, self.norm, add_first=isinstance(self.norm, AddThenNorm))


def _residual_block(block: BasicBlock | Bottleneck) -> nn.Module:
    """timm registers a block's layers in the order that they run."""
    ending = block.act3 if isinstance(block, Bottleneck) else block.act2
    if block.se is not None or not isinstance(ending, nn.ReLU):
        block.add_module("aa", _fused(block.get_submodule("aa")))
        return block
    body = layers.merged(_fused(layer) for layer in block.children() if layer not in (ending, block.downsample))
    if not isinstance(body[-1], layers.Convolution):  # a norm that cannot be folded
        return block
    return layers.Residual(body, nn.Identity() if block.downsample is None else _fused(block.downsample))


_REPLACEMENTS: Replacements = {
    nn.Sequential: lambda chain: layers.merged(map(_fused, chain)),
    nn.Linear: layers.Linear,
    nn.Conv2d: layers.Convolution,
    DepthwiseConv: layers.Depthwise,
    BasicBlock: _residual_block,
    Bottleneck: _residual_block,
    AddThenNorm: _NormWithSkip,
    NormThenAdd: _NormWithSkip,
    PriorDCN: _PriorDCN,
    FFTBranch: _FFTBranch,
    PAConv: _PAConv,
    DualBranchFusion: _DualBranchFusion,
    DeformableAttention: _DeformableAttention,
}
