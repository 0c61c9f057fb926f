"""Each of the paper's operators against a naive statement of its equation."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn import LayerNorm
from torch.testing import assert_close

from models.prior_detr.attention import DeformableAttention
from models.prior_detr.dfi import FeatureInteraction
from models.prior_detr.fft_branch import FFTBranch
from models.prior_detr.msffm import _add_upsampled, build_mixer
from models.prior_detr.paconv import dynamic_convolution
from models.prior_detr.prior_dcn import PriorDCN, PriorSampling
from models.prior_detr.sdfpr import SDFPR
from models.prior_detr.shape_prior import ShapePrior
from tests.support import TINY, tiny


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def bilinear(plane, x, y):
    """plane [H, W, C] at a point, with pixel centres on whole numbers and zeros outside."""
    total = torch.zeros(plane.shape[-1])
    for row, column in itertools.product(range(plane.shape[0]), range(plane.shape[1])):
        total += plane[row, column] * max(0, 1 - abs(y - row)) * max(0, 1 - abs(x - column))
    return total


def randomised(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return module.eval().requires_grad_(False)


def test_prior_dcn_follows_algorithm_1():
    n, height, width, groups = 2, 3, 5, 2
    value, predicted = torch.randn(n, height, width, groups, 3), torch.randn(n, height, width, groups, 9, 2)
    scales, taps = torch.randn(n, height, width, groups) - 2, torch.randn(n, height, width, groups, 9)
    priors = [(0.7, 1.4), (1.8, 0.6)]  # w̃, r̃

    expected, clamped = torch.zeros_like(value), []
    for i, y, x, g, k in itertools.product(*map(range, taps.shape)):
        (w, r), grid = priors[g], torch.tensor([k % 3 - 1, k // 3 - 1])
        dx, dy = ((predicted[i, y, x, g, k] + grid) * scales[i, y, x, g].sigmoid() * 6).tolist()  # line 5
        clamped.append(abs(dx) > 1)
        dx, dy = dx * w, dy * w * r  # Equation 2
        dx, dy = min(max(dx, -w), w), min(max(dy, -w * r), w * r)  # Equations 3 to 5
        sample = bilinear(value[i, :, :, g], x + int(grid[0]) + dx, y + int(grid[1]) + dy)
        expected[i, y, x, g] += taps[i, y, x, g, k].sigmoid() * sample

    reach = torch.tensor([[w, w * r] for w, r in priors])
    assert 0.1 < np.mean(clamped) < 0.9
    assert_close(PriorSampling()(value, predicted, scales, taps, reach), expected, atol=1e-4, rtol=1e-4)


def test_every_offset_starts_inside_the_clamp_and_learns():
    dcn = PriorDCN(8, 8, groups=2)
    dcn(torch.randn(2, 7, 7, 8)).square().sum().backward()
    assert (dcn.offsets.bias.grad != 0).all()
    assert (dcn.scale.bias.grad != 0).all()


def test_shape_prior_draws_the_shapes_it_was_fitted_to():
    rng = np.random.default_rng(0)
    shapes = np.vstack([rng.normal((0.5, -2.5), 0.05, (600, 2)), rng.normal((1.2, -1.0), 0.05, (200, 2))])
    prior = ShapePrior(groups=2)
    prior.fit(np.stack([np.exp(shapes[:, 1]), np.exp(shapes[:, 1]) * shapes[:, 0]], 1))
    drawn = prior.sample(20_000).numpy()
    np.testing.assert_allclose(drawn.mean(0), shapes.mean(0), atol=0.02)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(shapes.T), atol=0.02)

    assert not torch.equal(prior(), prior())
    restored = ShapePrior(groups=2).eval()
    restored.load_state_dict(prior.state_dict())
    assert torch.equal(restored(), prior.eval()())
    assert_close(restored()[0], torch.tensor([0.95, 0.475]), atol=0.03, rtol=0)  # the narrow half: w̃, w̃·r


def test_sdfpr_starts_as_the_identity_then_adds_both_parts():
    block, x = SDFPR(8, TINY), torch.randn(1, 8, 5, 5)
    assert torch.equal(block(x), x)

    block, tokens = randomised(block), x.permute(0, 2, 3, 1)
    y = tokens + LayerNorm.forward(block.dcn_norm, block.dcn(tokens))
    expand, depthwise, _, project = block.mix_ffn
    hidden = F.conv2d(expand(y).permute(0, 3, 1, 2), depthwise.weight, depthwise.bias, padding=1, groups=16)
    mixed = project(F.gelu(hidden).permute(0, 2, 3, 1))
    assert_close(block(x).permute(0, 2, 3, 1), y + LayerNorm.forward(block.ffn_norm, mixed))


def test_paconv_aggregates_with_a_kernel_per_pixel_and_group():
    x, kernels = torch.randn(2, 4, 3, 16), torch.randn(2, 4, 3, 9, 2)
    expected = torch.zeros_like(x)
    for y, column, channel, dy, dx in itertools.product(range(4), range(3), range(16), (-1, 0, 1), (-1, 0, 1)):
        if 0 <= y + dy < 4 and 0 <= column + dx < 3:
            weight = kernels[:, y, column, 3 * (dy + 1) + dx + 1, channel % 2]
            expected[:, y, column, channel] += weight * x[:, y + dy, column + dx, channel]
    assert_close(dynamic_convolution(x, kernels), expected)


@pytest.mark.parametrize("size", [7, 8, 28])
def test_fft_branch_filters_the_amplitude_and_keeps_the_phase(size):
    branch, x = randomised(FFTBranch(4, size)), torch.randn(2, size, size, 4)
    spectrum = torch.fft.rfft2(x, dim=(1, 2), norm="ortho")
    filtered = torch.polar(branch.filter(spectrum.abs()), spectrum.angle())
    expected = torch.fft.irfft2(filtered, (size, size), dim=(1, 2), norm="ortho")
    assert expected.abs().max() > 0.1
    assert_close(branch(x), expected, atol=1e-4, rtol=1e-4)


def test_fft_branch_has_a_gradient_on_a_blank_map_and_stays_in_float32():
    x = torch.zeros(2, 8, 8, 4, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        output = FFTBranch(4, 8)(x)
    output.sum().backward()
    assert output.dtype == torch.float32
    assert x.grad.isfinite().all()


def test_branches_are_fused_by_equation_7_or_chained_in_the_named_order():
    mixer, x = build_mixer(TINY, 6).eval(), torch.randn(1, 6, 6, TINY.width)
    assert mixer.alpha.item() == 0.5
    mixer.alpha.data.fill_(0.8)
    assert_close(mixer(x), 0.8 * mixer.spatial(x) + 0.2 * mixer.frequency(x))
    chain = build_mixer(tiny(fusion="frequency-spatial"), 6)
    assert [type(branch).__name__ for branch in chain] == ["FFTBranch", "SpatialBranch"]


def test_pyramid_adds_the_nearest_coarse_pixel():
    fine, coarse = torch.randn(2, 6, 4, 3), torch.randn(2, 3, 2, 3)
    assert_close(_add_upsampled(fine, coarse), fine + coarse.repeat_interleave(2, 1).repeat_interleave(2, 2))


def test_deformable_attention_is_a_weighted_sum_of_sampled_points():
    sizes, heads, points = [4, 2], TINY.heads, TINY.points
    attention = randomised(DeformableAttention(TINY, sizes))
    queries, boxes, memory = torch.randn(2, 3, 32), torch.rand(2, 3, 4), torch.randn(2, 20, 32)
    offsets = attention.offsets(queries).view(2, 3, heads, 2, points, 2)
    weights = attention.weights(queries).view(2, 3, heads, -1).softmax(-1).view(2, 3, heads, 2, points)
    levels = attention.value(memory).split([16, 4], 1)

    expected = torch.zeros(2, 3, heads, 16)
    for i, q, head, level, p in itertools.product(*map(range, weights.shape)):
        point = boxes[i, q, :2] + offsets[i, q, head, level, p] / points * boxes[i, q, 2:] / 2
        plane = levels[level][i].view(sizes[level], sizes[level], heads, 16)[:, :, head]
        expected[i, q, head] += weights[i, q, head, level, p] * bilinear(plane, *(point * sizes[level] - 0.5).tolist())
    assert_close(attention(queries, boxes, memory), attention.output(expected.flatten(2)), atol=1e-4, rtol=1e-4)


def test_dense_interaction_follows_equations_8_to_10():
    dfi = FeatureInteraction(tiny(encoder_layers=3, decoder_layers=3))
    e1, e2, e3 = torch.randn(3, 1, 5, TINY.width)
    m2 = dfi.compress[1](torch.cat([e2, dfi.align[1](e3)], -1))
    m1 = dfi.compress[0](torch.cat([e1, dfi.align[0](e2) + dfi.align[1](e3)], -1))
    assert_close(dfi([e1, e2, e3]), [e3, m2, m1])


@pytest.mark.parametrize(
    ("interaction", "decoder_layers", "reads"),
    [
        ("last", 3, [6, 6, 6]),
        ("sequential", 6, [1, 2, 3, 4, 5, 6]),
        ("reversed", 6, [6, 5, 4, 3, 2, 1]),
        ("reversed", 3, [6, 3, 1]),
        ("reversed", 1, [6]),
    ],
)
def test_table_9_mappings(interaction, decoder_layers, reads):
    dfi = FeatureInteraction(tiny(interaction=interaction, encoder_layers=6, decoder_layers=decoder_layers))
    assert dfi([1, 2, 3, 4, 5, 6]) == reads
    assert not list(dfi.parameters())
