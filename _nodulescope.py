"""Lets Nodulescope run beside a user's own `models`, `export`, `realtime`, `trainer` or `demo`.

Python searches the current folder, or the script's, before what is installed, and those names are common. Where one
is taken, it stays the user's. Our package then loads as a child of this module, such as `_nodulescope.models`, and
only our own import statements are led there. Where none is taken, importing this module changes nothing.
"""

import builtins
import importlib.util
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGES = frozenset({"models", "export", "realtime", "trainer", "demo"})
_ROOT = Path(__file__).parent.resolve()  # the packages are installed beside this file
__path__ = [str(_ROOT)]


def _is_taken(package: str) -> bool:
    spec = sys.modules[package].__spec__ if package in sys.modules else importlib.util.find_spec(package)
    return not (spec and spec.origin and Path(spec.origin).parent.resolve() == _ROOT / package)


def _is_ours(importer: Mapping[str, Any] | None) -> bool:
    spec = (importer or {}).get("__spec__")  # unlike `__name__`, it names a module that runs as the program
    return spec is not None and spec.name.partition(".")[0] in _OURS


def _import(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    if level == 0 and name.partition(".")[0] in _TAKEN and _is_ours(globals):
        globals, level = {"__package__": __name__}, 1  # as if this module had said `from .models import ...`
    return _next_import(name, globals, locals, fromlist, level)


_TAKEN = frozenset(filter(_is_taken, PACKAGES))
_OURS = PACKAGES - _TAKEN | {__name__}
_next_import = builtins.__import__
if _TAKEN:
    builtins.__import__ = _import
