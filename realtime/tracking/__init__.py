"""Linking detections from frame to frame."""
