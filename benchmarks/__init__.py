"""Measurements for developers and reports. They run from a checkout, and are not installed."""
