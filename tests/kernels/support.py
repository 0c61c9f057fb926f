import contextlib

import pytest
import torch
import torch.nn.functional as F

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="`make gpu-check` runs it on a GPU")
both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=["float32", "float16"])


def random(*shape, dtype=torch.float32, scale=1.0):
    return (torch.randn(shape) * scale).to(DEVICE, dtype)


def dcn_inputs(shape, dtype, offset_scale=1.0):
    *place, _ = shape
    return [
        random(*shape, dtype=dtype),
        random(*place, 9, 2, dtype=dtype, scale=offset_scale),
        random(*place, dtype=dtype) - 2,
        random(*place, 9, dtype=dtype),
        torch.rand(place[-1], 2, device=DEVICE) * 3.75 + 0.25,
    ]


def assert_matches(actual, expected, dtype, slack=1):
    """Within `dtype`'s rounding of a float32 reference, relative to the reference's largest value."""
    assert actual.dtype == dtype
    tolerance = slack * {torch.float32: 1e-5, torch.float16: 1e-3}[dtype] * expected.abs().max().item()
    torch.testing.assert_close(actual.float(), expected, atol=tolerance, rtol=0)


def randomised(module, scale=0.3):
    """With no branch hidden behind a zero, and batch norms that are not the identity."""
    for tensor in module.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_((tensor + scale * torch.empty_like(tensor).uniform_(-1, 1)).half())
    return module.eval().to(DEVICE)


@contextlib.contextmanager
def cudnn_operators_on_the_cpu():
    """What PyTorch's two fused cuDNN convolutions compute, so that the layers around them can be tested."""

    def add_relu(x, weight, shortcut, alpha, bias, *geometry):
        return (F.conv2d(x, weight, bias, *geometry) + alpha * shortcut).relu()

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("cudnn_convolution_add_relu", add_relu, "CPU")
        library.impl("cudnn_convolution_relu", lambda x, weight, *rest: add_relu(x, weight, 0, 0, *rest), "CPU")
        yield
