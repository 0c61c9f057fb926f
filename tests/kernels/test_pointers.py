"""What a plugin's `enqueue` does, on memory that the test owns in TensorRT's place."""

import math

import pytest
import torch

from export.tensorrt.pointers import Buffer, enqueue
from models.kernels.fft import amplitude_phase, inverse_fft
from models.kernels.prior_dcn import prior_dcn
from models.prior_detr.fft_branch import AmplitudePhase, InverseFFT, dft_bases
from models.prior_detr.prior_dcn import PriorSampling
from tests.kernels.support import DEVICE, assert_matches, both_precisions, dcn_inputs, needs_gpu, random

GUARD = 64


def case(operator, dtype):
    rows, columns, inverse_rows = (basis.to(DEVICE) for basis in dft_bases(7))
    if operator is prior_dcn:
        return PriorSampling(), dcn_inputs((2, 5, 7, 2, 6), dtype)
    if operator is amplitude_phase:
        return AmplitudePhase(), [random(2, 7, 7, 6, dtype=dtype), rows, columns]
    return InverseFFT(), [random(2, 7, 4, 6, dtype=dtype), random(2, 2, 7, 4, 6, dtype=dtype), inverse_rows, columns]


class Call:
    """Outputs and workspace start as NaN, with more of it after their ends."""

    def __init__(self, operator, dtype):
        self.operator, self.dtype = operator, dtype
        self.reference, self.inputs = case(operator, dtype)
        self.plan = operator.plan(*(x.shape for x in self.inputs))
        self.outputs = [self.poisoned(shape, dtype) for shape in self.plan.outputs]
        self.workspace = self.poisoned(self.plan.scratch or (0,), torch.float32)

    @staticmethod
    def poisoned(shape, dtype):
        return torch.full((math.prod(shape) + GUARD,), torch.nan, dtype=dtype, device=DEVICE)

    def enqueue(self, stream):
        def buffer(tensor, shape):
            return Buffer(tensor.data_ptr(), tuple(shape), str(tensor.dtype).removeprefix("torch."))

        inputs = [buffer(x, x.shape) for x in self.inputs]
        outputs = [buffer(*output) for output in zip(self.outputs, self.plan.outputs, strict=True)]
        enqueue(self.operator, inputs, outputs, self.workspace.data_ptr(), stream)

    def check(self):
        expected = self.reference(*(x.float() for x in self.inputs))
        for output, wanted in zip(self.outputs, expected if isinstance(expected, tuple) else [expected], strict=True):
            assert_matches(output[:-GUARD].view(wanted.shape), wanted, self.dtype, slack=5)
        assert all(memory[-GUARD:].isnan().all() for memory in (*self.outputs, self.workspace))


each_operator = pytest.mark.parametrize(
    "operator", [prior_dcn, amplitude_phase, inverse_fft], ids=["dcn", "forward", "inverse"]
)


@each_operator
@both_precisions
def test_enqueue_fills_the_outputs_and_writes_nothing_past_them(operator, dtype):
    call = Call(operator, dtype)
    call.enqueue(torch.cuda.current_stream().cuda_stream if DEVICE == "cuda" else None)
    call.check()


@needs_gpu
@each_operator
def test_enqueue_is_captured_on_the_stream_that_it_is_given(operator):
    call, stream, graph = Call(operator, torch.float16), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    call.enqueue(stream.cuda_stream)
    # TensorRT leaves PyTorch's current stream as it is, so that is another one here.
    with torch.cuda.graph(graph, stream=stream), torch.cuda.stream(torch.cuda.Stream()):
        call.enqueue(stream.cuda_stream)
    torch.cuda.synchronize()
    call.inputs[0].normal_()
    graph.replay()
    call.check()
