"""Runs in the builder's process."""

import re
from pathlib import Path


def required_and_written_callbacks():
    """The bindings hold an error message for each callback that Python must write. A build calls only some."""
    import tensorrt_rtx_bindings.tensorrt_rtx as bindings

    from export.tensorrt.plugins import Plugin

    named = re.findall(rb"no implementation provided for (\w+)", Path(bindings.__file__).read_bytes())
    return {name.decode() for name in named} & set(dir(Plugin)), set(vars(Plugin))


def build_with_a_faulty_plugin(spec):
    from export.tensorrt.builder import build
    from export.tensorrt.plugins import Plugin

    Plugin.configure_plugin = lambda *_: 1 / 0
    build(spec)


def plugin_layers(spec):
    """Each plugin in the network that TensorRT builds from, as its name and its outputs' types and shapes."""
    from export.tensorrt.builder import LOGGER, parse_network, trt

    builder = trt.Builder(LOGGER)
    network, _parser = parse_network(builder, spec)
    assert network.get_flag(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    found = []
    for layer in network:
        if layer.type == trt.LayerType.PLUGIN_V3:
            layer.__class__ = trt.IPluginV3Layer
            outputs = [layer.get_output(index) for index in range(layer.num_outputs)]
            found.append((layer.plugin.plugin_name, *((x.dtype.name, tuple(x.shape)) for x in outputs)))
    return found
