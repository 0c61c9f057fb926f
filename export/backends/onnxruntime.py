"""ONNX Runtime on the CPU."""

import shutil
from pathlib import Path

import onnxruntime

from export.backends.protocol import CORES, CPU_LANES, Backend
from models.boxes import Pixels
from models.bundle import Bundle
from models.card import Precision
from models.processing import NetworkOutput


class Runner(Backend):
    name, lanes = "onnxruntime", CPU_LANES

    def __init__(self, bundle: Bundle, precision: Precision) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = CORES - self.lanes + 1  # one pool; each caller joins in
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages need the cores
        options.log_severity_level = 3
        self.precision, self._graph = precision, bundle.graph(precision)
        self._session = onnxruntime.InferenceSession(self._graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, picture: Pixels) -> NetworkOutput:
        outputs = self._session.run(NetworkOutput._fields, {"pictures": picture[None, None]})
        return NetworkOutput(*(output[0] for output in outputs))

    def save(self, folder: Path) -> list[Path]:
        return [Path(shutil.copy(self._graph, folder))]
