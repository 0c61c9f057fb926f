"""PyTorch network → ONNX, with Prior DCN and the FFT branch's transforms as named nodes.

Each named node has a local function as its body, traced from the same PyTorch code that trains.
ONNX Runtime and OpenVINO run the body; a TensorRT plugin of that name can take its place.
"""

import ast
import copy
import logging
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
import torch
from onnx import helper, numpy_helper
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from export.cpu.form import cpu_form
from export.cpu.sampling import WeightedRows
from export.nodes import DOMAIN, FFT_AMPLITUDE_PHASE, FFT_INVERSE, PRIOR_DCN, VERSION, WEIGHTED_ROWS
from models.networks import Network
from models.prior_detr.fft_branch import AmplitudePhase, InverseFFT
from models.prior_detr.network import PriorDetr
from models.prior_detr.prior_dcn import PriorSampling
from models.processing import NetworkOutput

OPSET = 18  # TensorRT computes GridSample wrongly at 20
NAMED_NODES = {
    PriorSampling: PRIOR_DCN,
    AmplitudePhase: FFT_AMPLITUDE_PHASE,
    InverseFFT: FFT_INVERSE,
    WeightedRows: WEIGHTED_ROWS,
}
PLUGIN_OPERATORS = (PriorSampling, AmplitudePhase, InverseFFT)


class _NamedNode(nn.Module):
    """Stands in for an operator, and exports as one node with the shapes it had when last run."""

    def __init__(self, operator: nn.Module) -> None:
        super().__init__()
        self.operator, self.op_type = operator, NAMED_NODES[type(operator)]

    def forward(self, *inputs: Tensor) -> Any:
        if not torch.onnx.is_in_onnx_export():
            result = self.operator(*inputs)
            self.examples = tuple(torch.zeros(x.shape, dtype=x.dtype) for x in inputs)
            self.output_shapes = [x.shape for x in (result if isinstance(result, tuple) else [result])]
            return result
        outputs = torch.onnx.ops.symbolic_multi_out(
            f"{DOMAIN}::{self.op_type}",
            inputs,
            dtypes=[torch.float32] * len(self.output_shapes),
            shapes=self.output_shapes,
            version=VERSION,
        )
        return outputs if len(outputs) > 1 else outputs[0]

    def body(self) -> onnx.FunctionProto:
        """One body serves every node of this type, so it is traced with free shapes."""
        free = [dict.fromkeys(range(x.ndim), torch.export.Dim.AUTO) for x in self.examples]
        graph = _trace(self.operator, self.examples, dynamic_shapes=free).graph
        constants = [helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]
        return helper.make_function(
            DOMAIN,
            self.op_type,
            [value.name for value in graph.input],
            [value.name for value in graph.output],
            [*constants, *graph.node],
            [helper.make_opsetid("", OPSET)],
        )


def to_onnx(network: Network) -> onnx.ModelProto:
    """The float32 graph for one picture."""
    return _with_named_nodes(network, PLUGIN_OPERATORS, example_pictures=2)  # with one, a body takes no batch


def to_cpu_onnx(network: PriorDetr) -> onnx.ModelProto:
    """The same function, in the form that is fastest on a CPU once it is quantised."""
    return _with_named_nodes(cpu_form(network), [WeightedRows], example_pictures=1)


def _with_named_nodes(network: Network, named: Collection[type[nn.Module]], example_pictures: int) -> onnx.ModelProto:
    network, nodes = copy.deepcopy(network).eval(), {}
    for name, module in list(network.named_modules()):
        if type(module) in named:
            nodes[type(module)] = _NamedNode(module)
            network.set_submodule(name, nodes[type(module)])
    size = network.config.input_size
    pictures = torch.zeros(example_pictures, 1, size, size, dtype=torch.uint8)
    with torch.no_grad():
        network(pictures)
        bodies = [node.body() for node in nodes.values()]
        network(pictures[:1])
    model = _trace(network, (pictures[:1],), input_names=["pictures"], output_names=NetworkOutput._fields)
    model.functions.extend(bodies)
    return model


def with_half_size_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store the weights as float16 behind a Cast, which runtimes fold as they load the graph."""
    model = copy.deepcopy(model)
    kernels = {node.input[1] for node in model.graph.node if node.op_type == "Conv"}
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < 1024 or np.abs(values).max() > np.finfo(np.float16).max:
            continue
        # Kernels were float16 before batch norm was folded in; tables such as the DFT's never were.
        if tensor.name in kernels or np.array_equal(values, values.astype(np.float16)):
            stored = f"{tensor.name}.float16"
            cast = helper.make_node("Cast", [stored], [tensor.name], stored, to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
            tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), stored))
    return model


def _trace(module: nn.Module, inputs: tuple[Tensor, ...], **options: Any) -> onnx.ModelProto:
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(module, inputs, opset_version=OPSET, verbose=False, **options)
    assert program is not None
    for node in program.model.graph:  # name nodes after their modules, for quantisation and profiles
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
        node.name = "/".join([*scopes[-2:-1], str(node.name)])
    ClearMetadataAndDocStringPass()(program.model)  # its stack traces hold this machine's paths
    return ir.to_proto(program.model)
