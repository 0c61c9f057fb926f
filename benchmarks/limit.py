"""The fastest that this machine could possibly run a network on a video: bare decoding, and arithmetic at its peak."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from export.backends.protocol import CORES
from models.bundle import Bundle
from models.weights import load_network

CHANNELS, SIDE, LAYERS, CALLS = 256, 28, 8, 30  # of the convolutions that stand for the peak rate


def multiply_adds(bundle: Bundle) -> int:
    """In the network's convolutions and matrix products, for one picture."""
    size = bundle.card.architecture.input_size
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        load_network(bundle).requires_grad_(False)(torch.zeros(1, 1, size, size, dtype=torch.uint8))
    return counter.get_total_flops() // 2


def bare_decoding_fps(video: Path) -> float:
    def decode() -> int:
        with av.open(video) as container:
            container.streams.video[0].codec_context.thread_count = 1
            return sum(1 for _ in container.decode(video=0))

    return _rate_on_every_core(decode)


def peak_multiply_adds_per_s() -> float:
    """Of nothing but dense 3×3 convolutions in INT8."""
    import openvino  # after `export`, which turns its telemetry off
    from openvino import opset13 as ops

    def rounded(values: openvino.Node, low: float, high: float, levels: int) -> openvino.Node:
        return ops.fake_quantize(values, *map(np.float32, (low, high, low, high)), levels)

    features = picture = ops.parameter([1, CHANNELS, SIDE, SIDE], np.float32)
    for weight in np.random.default_rng(0).uniform(-0.02, 0.02, (LAYERS, CHANNELS, CHANNELS, 3, 3)).astype(np.float32):
        operands = rounded(features, 0, 1, 256), rounded(ops.constant(weight), -0.02, 0.02, 255)
        features = ops.relu(ops.convolution(*operands, *[[1, 1]] * 4))
    settings = {"NUM_STREAMS": CORES, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(openvino.Model(features, [picture]), "CPU", settings)

    def convolve() -> int:
        request = compiled.create_infer_request()
        request.input_tensors[0].data[:] = 0.5
        for _ in range(CALLS):
            request.infer(share_outputs=True)
        return CALLS * LAYERS * 9 * (CHANNELS * SIDE) ** 2

    return max(_rate_on_every_core(convolve) for _ in range(2))


def _rate_on_every_core(work: Callable[[], int]) -> float:
    with ThreadPoolExecutor(CORES) as pool:
        start_s = time.perf_counter()
        jobs = [pool.submit(work) for _ in range(CORES)]
        return sum(job.result() for job in jobs) / (time.perf_counter() - start_s)
