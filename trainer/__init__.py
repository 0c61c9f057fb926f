"""Datasets, augmentation, losses, the training loop and metrics."""

import _nodulescope  # noqa: F401  # first, in case the user has a `models` of their own
