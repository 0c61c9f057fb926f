"""Measuring and tuning the tracker on labelled video."""
