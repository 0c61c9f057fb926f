"""The calls to TensorRT's builder. `engines` makes them in a process of their own."""

from typing import Any

from export.cache import CacheEntry
from export.tensorrt import RTX, import_library
from export.tensorrt.engines import EngineSpec
from export.tensorrt.graph import engine_graph
from export.tensorrt.logger import LOGGER, require

trt = import_library()


def parse_network(builder: Any, spec: EngineSpec) -> tuple[Any, Any]:
    """The network, and the parser that owns its weights."""
    if spec.plugins:
        from export.tensorrt.plugins import register_plugins  # it loads PyTorch

        register_plugins()
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    graph = engine_graph(spec.bundle, spec.precision, spec.batch_size, spec.plugins)
    require(parser.parse(graph.SerializeToString()), "read the graph")
    return network, parser


def build(spec: EngineSpec) -> bytes:
    builder = trt.Builder(LOGGER)
    network, _parser = parse_network(builder, spec)
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)  # what the graph leaves in float32 needs all its bits
    if trt.__name__ == RTX:
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or it cannot be captured in a CUDA graph
        targets = [f"SM{number}" for number in spec.architectures] or ["CURRENT"]
        config.num_compute_capabilities = len(targets)
        for index, target in enumerate(targets):
            require(config.set_compute_capability(getattr(trt.ComputeCapability, target), index), f"target {target}")

    # TensorRT-RTX times nothing, and leaves this cache empty.
    stored_timings = CacheEntry("tensorrt-{}.timings", trt.__name__, trt.__version__, spec.gpu)
    timings = config.create_timing_cache(stored_timings.read() or b"")
    config.set_timing_cache(timings, False)
    engine = require(builder.build_serialized_network(network, config), "build the engine")
    stored_timings.write(bytes(config.get_timing_cache().serialize()))
    return bytes(engine)
