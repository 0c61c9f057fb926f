"""OpenVINO on the CPU."""

import contextlib
import queue
from pathlib import Path

import openvino

from export.backends.protocol import CPU_LANES, Backend
from export.cache import CacheEntry
from export.nodes import DOMAIN, WEIGHTED_ROWS
from models.boxes import Pixels
from models.bundle import Bundle
from models.card import Precision
from models.processing import NetworkOutput

SETTINGS = {
    "NUM_STREAMS": CPU_LANES,
    "INFERENCE_PRECISION_HINT": "f32",  # the default, bfloat16, rounds boxes and sampling points
    "ENABLE_CPU_PINNING": False,  # the other stages share these cores
    "SNIPPETS_MODE": "DISABLE",  # these kernels are compiled anew at every start, for a second, and are no faster
}


class Runner(Backend):
    name, lanes = "openvino", CPU_LANES

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        self.precision, self._graph = precision, bundle.graph(precision)
        compiled = _compiled(self._graph, bundle.card.sha256[self._graph.name])
        self._idle: queue.SimpleQueue[openvino.InferRequest] = queue.SimpleQueue()
        for _ in range(self.lanes):
            self._idle.put(compiled.create_infer_request())

    def __call__(self, picture: Pixels) -> NetworkOutput:
        request = self._idle.get()
        try:
            request.input_tensors[0].data[0, 0] = picture
            request.infer(share_outputs=True)
            return NetworkOutput(*(tensor.data[0].copy() for tensor in request.output_tensors))
        finally:
            self._idle.put(request)

    def save(self, folder: Path) -> list[Path]:
        path = folder / f"{self.precision}.xml"
        openvino.save_model(_read(self._graph), path, compress_to_fp16=False)
        return [path]


def _read(graph: Path) -> openvino.Model:
    """OpenVINO does not look into local functions, so the named nodes' bodies are inlined, but for the one it has."""
    import onnx.inliner  # slow to load, and not needed once the engine is cached
    from openvino.frontend.onnx import OpExtension

    model = onnx.load(graph)
    for function in [function for function in model.functions if function.name == WEIGHTED_ROWS]:
        model.functions.remove(function)
    core = openvino.Core()
    core.add_extension(OpExtension("opset3::EmbeddingBagPackedSum", WEIGHTED_ROWS, DOMAIN))
    return core.read_model(onnx.inliner.inline_local_functions(model).SerializeToString())


def _compiled(graph: Path, graph_sha256: str) -> openvino.CompiledModel:
    """The engine for these weights, this OpenVINO and this processor, built once per user."""
    core = openvino.Core()
    processor = [core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    cached = CacheEntry("openvino-{}.engine", graph_sha256, openvino.get_version(), processor, SETTINGS)
    if engine := cached.read():
        with contextlib.suppress(RuntimeError):  # one that is refused is built again
            return core.import_model(engine, "CPU", SETTINGS)
    from models.command_line import showing_progress

    with showing_progress("building the engine, which is kept for later runs"):
        compiled = core.compile_model(_read(graph), "CPU", SETTINGS)
        cached.write(compiled.export_model().getvalue())
    return compiled
