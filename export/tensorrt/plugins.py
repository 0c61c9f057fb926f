"""IPluginV3 plugins for Prior DCN and the FFT branch's two transforms."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Self

from export.nodes import DOMAIN, FFT_AMPLITUDE_PHASE, FFT_INVERSE, PRIOR_DCN, VERSION
from export.tensorrt import import_library, pointers
from models.kernels.fft import amplitude_phase, inverse_fft
from models.kernels.prior_dcn import prior_dcn

trt = import_library()
OPERATORS = {PRIOR_DCN: prior_dcn, FFT_AMPLITUDE_PHASE: amplitude_phase, FFT_INVERSE: inverse_fft}
_INTERFACES = (trt.IPluginV3, trt.IPluginV3OneCore, trt.IPluginV3OneBuild, trt.IPluginV3OneRuntime)


class Plugin(*_INTERFACES):  # type: ignore[misc]
    """One operator, on dense tensors of fixed shape. Its tables are inputs, so it has no state but its name."""

    def __init__(self, name: str) -> None:
        for interface in _INTERFACES:
            interface.__init__(self)
        self.plugin_name, self.plugin_version, self.plugin_namespace = name, str(VERSION), DOMAIN
        self.operator = OPERATORS[name]
        self.num_outputs = self.operator.output_count

    def get_capability_interface(self, capability: Any) -> Self:
        return self

    def clone(self) -> Self:
        return type(self)(self.plugin_name)

    def attach_to_context(self, context: Any) -> Self:
        return self.clone()

    def get_fields_to_serialize(self) -> Any:
        return trt.PluginFieldCollection([])

    def get_output_data_types(self, input_types: Sequence[Any]) -> list[Any]:
        return [input_types[0]] * self.num_outputs

    def get_output_shapes(self, inputs: Sequence[Any], shape_inputs: Sequence[Any], builder: Any) -> list[Any]:
        shapes = [tuple(dims[axis].get_constant_value() for axis in range(len(dims))) for dims in inputs]
        outputs = []
        for shape in self.operator.plan(*shapes).outputs:
            outputs.append(trt.DimsExprs(len(shape)))
            for axis, size in enumerate(shape):
                outputs[-1][axis] = builder.constant(size)
        return outputs

    def supports_format_combination(self, position: int, tensors: Sequence[Any], input_count: int) -> bool:
        tensor, feature_type = tensors[position].desc, tensors[0].desc.type
        is_table = input_count - self.operator.table_count <= position < input_count
        return (
            tensor.format == trt.TensorFormat.LINEAR
            and feature_type in (trt.float16, trt.float32)
            and tensor.type == (trt.float32 if is_table else feature_type)
        )

    def get_workspace_size(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> int:
        scratch = self.operator.plan(*(tuple(tensor.max) for tensor in inputs)).scratch
        return math.prod(scratch) * trt.float32.itemsize if scratch else 0

    def configure_plugin(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """TensorRT requires this and the next two, but `enqueue` is told all that it needs."""

    def on_shape_change(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        pass

    def set_tactic(self, tactic: int) -> None:
        pass

    def enqueue(
        self,
        input_descriptions: Sequence[Any],
        output_descriptions: Sequence[Any],
        inputs: Sequence[int],
        outputs: Sequence[int],
        workspace: int,
        stream: int,
    ) -> None:
        buffers = _buffers(input_descriptions, inputs), _buffers(output_descriptions, outputs)
        pointers.enqueue(self.operator, *buffers, workspace, stream)


class Creator(trt.IPluginCreatorV3One):  # type: ignore[name-defined]
    def __init__(self, name: str) -> None:
        trt.IPluginCreatorV3One.__init__(self)
        self.name, self.plugin_version, self.plugin_namespace = name, str(VERSION), DOMAIN
        self.field_names = trt.PluginFieldCollection([])

    def create_plugin(self, name: str, fields: Any, phase: Any) -> Plugin:
        return Plugin(self.name)


@functools.cache  # once, and the cache keeps the creators alive
def register_plugins() -> list[Creator]:
    """Call this before building or loading an engine with plugins."""
    creators = [Creator(name) for name in OPERATORS]
    for creator in creators:
        trt.get_plugin_registry().register_creator(creator, DOMAIN)
    return creators


def _buffers(descriptions: Sequence[Any], addresses: Sequence[int]) -> list[pointers.Buffer]:
    pairs = zip(descriptions, addresses, strict=True)
    return [pointers.Buffer(address, tuple(tensor.dims), trt.nptype(tensor.type)) for tensor, address in pairs]
