"""The browser demo: a thin layer over `realtime`. See docs/demo.md."""

import _nodulescope  # noqa: F401  # first, in case the user has a `models` of their own
