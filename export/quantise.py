"""Post-training INT8 quantisation, as Q/DQ nodes in the ONNX graph.

ONNX Runtime's quantiser does this, because NNCF's drops the named nodes' local functions.
"""

import copy
import re
import tempfile
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.quant_utils import add_pre_process_metadata
from torch import Tensor

from models.boxes import Pixels

# Dense convolutions and the linear maps over whole feature maps hold nearly all the work. Whatever places
# a box or a sampling point, and the spectrum, whose amplitudes span orders of magnitude, stays in float32.
CONVOLUTIONS = re.compile(r"backbone\.(stem|stages)(?!.*\.aa\.)|msffm\.(projections|coarsest)|neck\.")
LINEAR_MAPS = re.compile(r"^(?!decoder).*ffn\.|\.perceive\.|^interaction\.|\.dcn\.(value|output)|attention\.value")
WEIGHT_STEPS = 64  # either side of zero, with reduce_range


class _Pictures(CalibrationDataReader):
    def __init__(self, pictures: list[Pixels]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Pixels] | None:
        picture = next(self._pictures, None)
        return None if picture is None else {"pictures": picture[None, None]}


def on_quantisation_grid(weight: Tensor) -> Tensor:
    """The nearest convolution weight [out, in, h, w] that `quantise` keeps exactly."""
    step = (weight.abs().amax((1, 2, 3), keepdim=True) / WEIGHT_STEPS).clamp_min(1e-30)  # dead filters are all zero
    return (weight / step).round() * step


def quantise(model: onnx.ModelProto, calibration: list[Pixels]) -> onnx.ModelProto:
    """`calibration` holds preprocessed training pictures."""
    convolutional = [node for node in model.graph.node if CONVOLUTIONS.match(node.name)]
    linear = [node for node in model.graph.node if node.op_type == "MatMul" and LINEAR_MAPS.search(node.name)]
    # OpenVINO cannot compile a zero point on a concatenation of levels, which these maps read.
    symmetric = {
        node.input[0]: [{"symmetric": True, "quant_type": QuantType.QInt8}]
        for node in linear
        if "attention.value" in node.name
    }
    model = copy.deepcopy(model)
    add_pre_process_metadata(model)  # the exporter has folded and optimised it already
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            result,
            _Pictures(calibration),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "MatMul"],
            nodes_to_quantize=[node.name for node in convolutional + linear],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 8-bit weights overflow on processors without VNNI
            extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"], "TensorQuantOverrides": symmetric},
        )
        return onnx.load(result)
