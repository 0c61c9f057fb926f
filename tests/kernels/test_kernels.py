"""Each kernel against the PyTorch operator that it replaces."""

import pytest
import torch
import torch.nn.functional as F

from models.fused import fuse
from models.kernels import convolution
from models.kernels.fft import amplitude_phase, inverse_fft
from models.kernels.prior_dcn import prior_dcn
from models.prior_detr.attention import DeformableAttention
from models.prior_detr.fft_branch import AmplitudePhase, InverseFFT, dft_bases
from models.prior_detr.layers import AddThenNorm, NormThenAdd
from models.prior_detr.paconv import dynamic_convolution
from models.prior_detr.prior_dcn import PriorSampling
from tests.kernels.support import DEVICE, assert_matches, both_precisions, dcn_inputs, random, randomised
from tests.support import tiny

pytestmark = both_precisions


@pytest.mark.parametrize("offset_scale", [1.0, 1000.0], ids=["free", "saturated"])
@pytest.mark.parametrize("shape", [(1, 7, 7, 2, 24), (3, 5, 9, 3, 5), (2, 1, 2, 1, 130)], ids=str)
def test_prior_dcn(shape, offset_scale, dtype):
    """With a reach of up to 4 pixels, most taps on these maps cross a border."""
    inputs = dcn_inputs(shape, dtype, offset_scale)
    assert_matches(prior_dcn(*inputs)[0], PriorSampling()(*(x.float() for x in inputs)), dtype)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_prior_dcn_does_not_hide_a_broken_offset(dtype):
    inputs = dcn_inputs((1, 4, 4, 1, 8), dtype)
    inputs[1][0, 2, 1, 0, 4, 0] = torch.nan
    assert prior_dcn(*inputs)[0].isnan().any(-1).nonzero().tolist() == [[0, 2, 1, 0]]


def test_prior_dcn_refuses_a_layout_that_it_would_misread(dtype):
    value, *rest = dcn_inputs((1, 4, 4, 1, 8), dtype)
    with pytest.raises(ValueError, match="not dense"):
        prior_dcn(value.repeat_interleave(2, -1)[..., ::2], *rest)


@pytest.mark.parametrize(("n", "size", "channels"), [(1, 14, 8), (3, 7, 5), (2, 35, 3), (1, 2, 40)])
def test_fft_transforms(n, size, channels, dtype):
    rows, columns, inverse_rows = (basis.to(DEVICE) for basis in dft_bases(size))
    x = random(n, size, size, channels, dtype=dtype)
    amplitude, phase = amplitude_phase(x, rows, columns)
    expected_amplitude, expected_phase = AmplitudePhase()(x.float(), rows, columns)
    assert_matches(amplitude, expected_amplitude, dtype)
    assert_matches(amplitude, torch.fft.rfft2(x.float(), dim=(1, 2), norm="ortho").abs(), dtype, slack=3)
    assert_matches(phase, expected_phase, dtype, slack=20 if dtype == torch.float32 else 1)  # ill-posed when weak

    filtered = amplitude * torch.rand_like(amplitude)
    expected = InverseFFT()(filtered.float(), phase.float(), inverse_rows, columns)
    assert_matches(inverse_fft(filtered, phase, inverse_rows, columns)[0], expected, dtype)


def test_fft_survives_a_power_beyond_float16_and_an_empty_spectrum(dtype):
    rows, columns, inverse_rows = (basis.to(DEVICE) for basis in dft_bases(8))
    x = torch.tensor([500.0, 0.0], device=DEVICE).repeat(1, 8, 8, 1)
    (restored,) = inverse_fft(*amplitude_phase(x.to(dtype), rows, columns), inverse_rows, columns)
    assert_matches(restored, x, dtype)


@pytest.mark.parametrize(("shape", "groups"), [((2, 5, 7, 24), 3), ((1, 1, 3, 136), 17)], ids=str)
def test_dynamic_convolution(shape, groups, dtype):
    x, kernels = random(*shape, dtype=dtype), random(*shape[:3], 9, groups, dtype=dtype)
    gain, bias = random(2, shape[-1])
    expected = dynamic_convolution(x.float(), kernels.float()) * gain + bias
    assert_matches(convolution.dynamic_convolution(x, kernels, gain, bias), expected, dtype)


@pytest.mark.parametrize(("side", "gelu"), [(3, True), (7, False)])
def test_depthwise_convolution(side, gelu, dtype):
    x, kernel, bias = random(2, 5, 9, 12, dtype=dtype), random(12, 1, side, side), random(12)
    expected = F.conv2d(x.float().permute(0, 3, 1, 2), kernel, bias, padding="same", groups=12).permute(0, 2, 3, 1)
    actual = convolution.depthwise_convolution(x, kernel.flatten(1).T, bias, gelu)
    assert_matches(actual, F.gelu(expected) if gelu else expected, dtype)


@pytest.mark.parametrize("boxes_per_picture", [True, False])
def test_deformable_attention(boxes_per_picture, dtype):
    attention = randomised(DeformableAttention(tiny(width=48, heads=2, points=3), [5, 3, 2]), scale=0.1)
    queries, memory = random(3, 7, 48, dtype=dtype), random(3, 38, 48, dtype=dtype)
    boxes = torch.rand(3 if boxes_per_picture else 1, 7, 4, device=DEVICE)  # many reach past the picture's edge
    expected = attention(queries.float(), boxes, memory.float())
    assert_matches(fuse(attention, dtype)(queries, boxes, memory), expected, dtype, slack=3)


@pytest.mark.parametrize("kind", [AddThenNorm, NormThenAdd])
@pytest.mark.parametrize("channels", [7, 96, 1100])
def test_layer_norm_with_skip(kind, channels, dtype):
    norm = randomised(kind(channels))
    skip, update = random(2, 3, 3, channels, dtype=dtype, scale=300)  # the variance is beyond float16
    expected = norm(skip.float(), update.float())
    assert_matches(fuse(norm, dtype)(skip, update), expected, dtype)
