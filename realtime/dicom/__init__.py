"""What reading CT and reading ultrasound share."""

import contextlib
import importlib.util
import sys


def _import_gdcm_without_dl() -> None:
    """pydicom imports GDCM, which takes any `dl`, even a folder where the user runs us, for Python 2's, and fails."""
    users_own = sys.modules.pop("dl", None)
    sys.modules["dl"] = None  # type: ignore[assignment]  # makes importing it fail
    try:
        with contextlib.suppress(ImportError):
            importlib.import_module("gdcm")
    finally:
        del sys.modules["dl"]
        if users_own:
            sys.modules["dl"] = users_own


if "dl" in sys.modules or importlib.util.find_spec("dl"):
    _import_gdcm_without_dl()
