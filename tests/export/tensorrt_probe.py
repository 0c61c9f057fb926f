"""Runs in the builder's process."""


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
