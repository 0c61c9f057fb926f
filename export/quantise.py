"""Post-training INT8 quantisation, as Q/DQ nodes in the ONNX graph.

ONNX Runtime's quantiser does this, because NNCF's drops the named nodes' local functions.
"""

import re
import tempfile
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from models.boxes import Pixels

# Dense convolutions hold three quarters of the work. Whatever places a box or a sampling point,
# and the spectrum, whose amplitudes span orders of magnitude, stays in float32.
QUANTISED = re.compile(r"backbone\.(stem|stages)(?!.*\.aa\.)|msffm\.(projections|coarsest)")


class _Pictures(CalibrationDataReader):
    def __init__(self, pictures: list[Pixels]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Pixels] | None:
        picture = next(self._pictures, None)
        return None if picture is None else {"pictures": picture[None, None]}


def quantise(model: onnx.ModelProto, calibration: list[Pixels]) -> onnx.ModelProto:
    """`calibration` holds preprocessed training pictures."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            result,
            _Pictures(calibration),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            nodes_to_quantize=[node.name for node in model.graph.node if QUANTISED.match(node.name)],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 8-bit weights overflow on processors without VNNI
        )
        return onnx.load(result)
