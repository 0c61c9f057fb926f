"""What the GPU backends share: each call is one replay of a CUDA graph, from upload to download."""

import queue
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from export.backends.protocol import GPU_BATCH_SIZES, Backend
from models.boxes import Pixels
from models.processing import NetworkOutput

# uint8 [N, 1, S, S] → the fields of `NetworkOutput`, computed on the current stream
Forward = Callable[[Tensor], Sequence[Tensor]]


class Replay:
    """A graph for one batch size, with pinned buffers at both ends. Pictures travel as bytes."""

    def __init__(self, forward: Forward, batch_size: int, input_size: int, stream: torch.cuda.Stream) -> None:
        self._forward, self._stream = forward, stream  # the graph uses memory that `forward` owns
        self._graph = torch.cuda.CUDAGraph()
        with torch.inference_mode(), torch.cuda.stream(stream):
            staged = torch.zeros(batch_size, 1, input_size, input_size, dtype=torch.uint8, pin_memory=True)
            self._uploaded = staged.cuda()
            # Compiling and allocating cannot be captured, so they happen in this first run.
            results = self._packed_output().cpu().pin_memory()
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._uploaded.copy_(staged, non_blocking=True)
                results.copy_(self._packed_output(), non_blocking=True)
        self._staged, self._results = staged.numpy()[:, 0], results.numpy()

    def __call__(self, pictures: Sequence[Pixels]) -> list[NetworkOutput]:
        """In a short batch, the spare places run again on whatever they held."""
        for place, picture in enumerate(pictures):
            self._staged[place] = picture
        with self._stream:
            self._graph.replay()
        self._stream.synchronize()
        results = np.array(self._results[: len(pictures)])
        return [NetworkOutput(rows[:, 0], rows[:, 1:-4], rows[:, -4:]) for rows in results]

    def _packed_output(self) -> Tensor:
        scores, class_probabilities, boxes = self._forward(self._uploaded)
        return torch.cat([scores[..., None], class_probabilities, boxes], -1).float()


class ReplayingBackend(Backend):
    """Each lane has its own stream and buffers, so one lane's transfers overlap the other's computing."""

    lanes, batch_size = 2, max(GPU_BATCH_SIZES)

    def __init__(self, new_forward: Callable[[int], Forward], input_size: int) -> None:
        """`new_forward` is called for each lane with each batch size."""
        self._idle: queue.SimpleQueue[dict[int, Replay]] = queue.SimpleQueue()
        torch.cuda.synchronize()  # the lanes' streams do not wait for weights to be uploaded
        for _ in range(self.lanes):
            stream = torch.cuda.Stream()
            self._idle.put({size: Replay(new_forward(size), size, input_size, stream) for size in GPU_BATCH_SIZES})

    def __call__(self, picture: Pixels) -> NetworkOutput:
        return self.batch([picture])[0]

    def batch(self, pictures: Sequence[Pixels]) -> list[NetworkOutput]:
        lane = self._idle.get()
        try:
            return lane[min(size for size in lane if size >= len(pictures))](pictures)
        finally:
            self._idle.put(lane)
