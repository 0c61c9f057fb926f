"""The fused operators against their PyTorch forms, at the sizes that the two networks use."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.profiler import DeviceType, ProfilerActivity, profile

from models.kernels.fft import amplitude_phase, inverse_fft
from models.kernels.prior_dcn import prior_dcn
from models.prior_detr.fft_branch import AmplitudePhase, InverseFFT, dft_bases
from models.prior_detr.prior_dcn import TAPS, PriorSampling

DCN_MAPS = [(14, 48), (160, 64), (40, 256)]  # side and channels: the real-time network's, then the paper's
FFT_MAPS = [(28, 96), (80, 256)]
GROUPS = 2
REPEATS = 50


class OperatorTiming(NamedTuple):
    name: str
    side: int
    channels: int
    pytorch_us: float
    fused_us: float


def time_operators() -> Iterator[OperatorTiming]:
    """Both forms in float32, on random input, at batch 1."""
    for side, channels in DCN_MAPS:
        tails = ((channels // GROUPS,), (TAPS, 2), (), (TAPS,))
        inputs = [torch.randn(1, side, side, GROUPS, *tail, device="cuda") for tail in tails]
        inputs.append(1 + torch.rand(GROUPS, 2, device="cuda"))
        yield OperatorTiming("Prior DCN", side, channels, *_both(PriorSampling(), prior_dcn, inputs))
    for side, channels in FFT_MAPS:
        rows, columns, inverse_rows = (basis.cuda() for basis in dft_bases(side))
        inputs = [torch.randn(1, side, side, channels, device="cuda"), rows, columns]
        yield OperatorTiming("FFT, forward", side, channels, *_both(AmplitudePhase(), amplitude_phase, inputs))
        inputs = [*amplitude_phase(*inputs), inverse_rows, columns]
        yield OperatorTiming("FFT, inverse", side, channels, *_both(InverseFFT(), inverse_fft, inputs))


def _both(pytorch: Callable[..., object], fused: Callable[..., object], inputs: list[Tensor]) -> tuple[float, float]:
    return _busy_us(pytorch, inputs), _busy_us(fused, inputs)


def _busy_us(operator: Callable[..., object], inputs: list[Tensor]) -> float:
    """The time that the GPU works on one call. The gaps between launches, which would flatter fusing, are left out."""
    operator(*inputs)
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        for _ in range(REPEATS):
            operator(*inputs)
        torch.cuda.synchronize()
    return sum(e.time_range.elapsed_us() for e in profiler.events() or () if e.device_type == DeviceType.CUDA) / REPEATS
