"""Triton kernels for inference. Maps are channels-last.

Each reads and writes float16 or float32, and computes in float32. None allocates or synchronises
as it launches, so all can be captured in a CUDA graph.
"""
