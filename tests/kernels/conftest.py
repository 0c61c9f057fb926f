"""These tests run in Triton's interpreter or, with --gpu, on the GPU."""

import pytest
import torch

from tests.kernels.support import cudnn_operators_on_the_cpu


@pytest.fixture(autouse=True)
def _exact_references():
    torch.manual_seed(0)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False), cudnn_operators_on_the_cpu():
        yield
