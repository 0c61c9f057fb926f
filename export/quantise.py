"""Post-training INT8 quantisation, as Q/DQ nodes in the ONNX graph.

ONNX Runtime's quantiser does this, because NNCF's drops the named nodes' local functions.
"""

import copy
import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from onnxruntime.quantization.quant_utils import add_pre_process_metadata
from torch import Tensor, nn

from models.boxes import Floats, Pixels

# Dense convolutions and the linear maps over whole feature maps hold nearly all the work. Whatever places
# a box or a sampling point, and the spectrum, whose amplitudes span orders of magnitude, stays in float32.
CONVOLUTIONS = re.compile(r"backbone\.(stem|stages)(?!.*\.aa\.)|msffm\.(projections|coarsest)|neck\.")
LINEAR_MAPS = ".convolved."  # which `cpu_form` has made convolutions
WEIGHT_STEPS = 64  # either side of zero, with reduce_range
ROUNDED_ERROR = 2e-3  # of weights: storing them in float16 gives about 3e-4, and rounding to INT8 1e-2 or more
CPU_FORM_OPTIONS = {
    # Most linear maps lead into a norm or a sum in float32, where rounding their results would only cost time.
    "OpTypesToExcludeOutputQuantization": ["Conv"],
    "ForceQuantizeNoInputCheck": True,
    # A range is the mean of each picture's own, so that one outlier does not coarsen every step. MSDet keeps the
    # extremes, since they are its nodules.
    "CalibMovingAverage": True,
}


class _Pictures(CalibrationDataReader):
    def __init__(self, pictures: list[Pixels]) -> None:
        self._pictures = iter(pictures)

    def get_next(self) -> dict[str, Pixels] | None:
        picture = next(self._pictures, None)
        return None if picture is None else {"pictures": picture[None, None]}


def on_quantisation_grid(weight: Tensor) -> Tensor:
    """The nearest convolution weight [out, in, h, w] that `quantise` keeps exactly."""
    step = weight.new_tensor(_weight_step(weight.numpy(force=True)))
    return (weight / step).round() * step


def is_rounded(layers: nn.Module) -> bool:
    """Whether all their convolutions' weights are on that grid."""
    weights = [module.weight.detach() for module in layers.modules() if isinstance(module, nn.Conv2d)]
    return all((on_quantisation_grid(weight) - weight).norm() <= ROUNDED_ERROR * weight.norm() for weight in weights)


def balanced_rounding(weight: Floats) -> Floats:
    """Onto the same grid, but each weight goes up or down so that its kernel keeps its sum.

    Neighbouring inputs are alike, so those errors then cancel, where plain rounding's add up. This is SQuant's
    rule (Guo et al. 2022). A 1×1 convolution keeps each output's sum.
    """
    step = _weight_step(weight)
    kernels = (weight / step).reshape(len(weight), 1 if weight[0, 0].size == 1 else weight.shape[1], -1)
    lower = np.floor(kernels)
    ranks = (lower - kernels).argsort(-1).argsort(-1)  # the largest remainder first
    raised = ranks < (kernels - lower).sum(-1, keepdims=True).round()
    return (lower + raised).reshape(weight.shape) * step


def _weight_step(weight: Floats) -> Floats:
    return np.maximum(np.abs(weight).max((1, 2, 3), keepdims=True) / WEIGHT_STEPS, 1e-30)  # dead filters are all zero


def quantise(model: onnx.ModelProto, calibration: list[Pixels]) -> onnx.ModelProto:
    """`calibration` holds preprocessed training pictures."""
    convolutional = [node for node in model.graph.node if CONVOLUTIONS.match(node.name)]
    linear = [node for node in model.graph.node if LINEAR_MAPS in node.name and _is_dense(node)]
    model = copy.deepcopy(model)
    weights = {node.input[1] for node in convolutional + linear if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            tensor.CopyFrom(numpy_helper.from_array(balanced_rounding(numpy_helper.to_array(tensor)), tensor.name))
    add_pre_process_metadata(model)  # the exporter has folded and optimised it already
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "float32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantize_static(
            source,
            result,
            _Pictures(calibration),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool"],
            nodes_to_quantize=[node.name for node in convolutional + linear],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 8-bit weights overflow on processors without VNNI
            extra_options=CPU_FORM_OPTIONS if linear else {},
        )
        return ir.to_proto(_rounded_before_transposing(ir.load(result)))


def _rounded_before_transposing(model: ir.Model) -> ir.Model:
    """Move each Q/DQ pair ahead of a `to_planes`, which OpenVINO skips only right before a convolution."""
    for rounding in [node for node in model.graph if node.op_type == "QuantizeLinear"]:
        transpose = _only_source(_only_source(rounding, "Reshape") or rounding, "Transpose")
        if transpose and len(transpose.attributes["perm"].as_ints()) <= 4:  # the stem's has six axes, too many for it
            (restoring,) = rounding.successors()
            assert rounding.inputs[0] is not None
            restoring.outputs[0].replace_all_uses_with(rounding.inputs[0])
            rounding.replace_input_with(0, transpose.inputs[0])
            transpose.replace_input_with(0, restoring.outputs[0])
            rounding.outputs[0].shape = restoring.outputs[0].shape = None
    model.graph.sort()
    return model


def _only_source(node: ir.Node, op_type: str) -> ir.Node | None:
    """The node of that type whose result goes to `node`'s first input, and nowhere else."""
    source = node.inputs[0] and node.inputs[0].producer()
    return source if source and source.op_type == op_type and len(source.successors()) == 1 else None


def _is_dense(node: onnx.NodeProto) -> bool:
    return node.op_type == "Conv" and all(a.i == 1 for a in node.attribute if a.name == "group")
