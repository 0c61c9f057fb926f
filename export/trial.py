"""An engine's first run on a machine, in a process that it is free to crash."""

from collections.abc import Callable
from functools import partial

from export.backends.protocol import Backend
from export.cache import CacheEntry
from export.isolation import call_isolated
from export.parity import require_parity
from models.bundle import Bundle

TRIAL_TIMEOUT_S = 600  # it includes compiling kernels


def load_after_trial(load: Callable[[], Backend], bundle: Bundle, *identity: object) -> Backend:
    """A pass is remembered under `identity`. A failure is not, since a busy GPU can cause one."""
    passed = CacheEntry("trial-{}.passed", bundle.card.sha256, *identity)
    if passed.read() is None:
        call_isolated(partial(_try, load, bundle), TRIAL_TIMEOUT_S)
        passed.write(b"")
    return load()


def _try(load: Callable[[], Backend], bundle: Bundle) -> None:
    require_parity(load(), bundle)
