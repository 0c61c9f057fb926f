"""Measuring and tuning the tracker on labelled video."""

DEFAULT_FPS = 15  # of a simulated sweep
