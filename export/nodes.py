"""The named nodes: operators that a graph defines by a local function, and TensorRT by a plugin."""

DOMAIN, VERSION = "nodulescope", 1
PRIOR_DCN, FFT_AMPLITUDE_PHASE, FFT_INVERSE = "PriorDCN", "FFTAmplitudePhase", "FFTInverse"
WEIGHTED_ROWS = "WeightedRows"  # in the INT8 graph only; OpenVINO has an operator for it
