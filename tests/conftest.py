import os
import shutil

import pytest

from models.bundle import open_bundle
from realtime import load_detector
from tests.support import ROOT

SLOW_FIRST = ("trainer", "export", "realtime", "kernels")


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="use the GPU; for tests/kernels and tests/gpu")
    parser.addoption("--overfit", action="store_true", help="train the paper-size networks, even on a CPU")
    parser.addoption("--install", action="store_true", help="let tests/test_install.py make environments with pip")


def pytest_configure(config):
    if not config.getoption("--gpu"):
        os.environ.update(CUDA_VISIBLE_DEVICES="", TRITON_INTERPRET="1")  # read as the kernels are imported
        os.environ["OMP_NUM_THREADS"] = "1"  # beside another worker, PyTorch's threads spin for each other


def pytest_collection_modifyitems(items):
    """Workers take whole files in this order. With the short ones last, they finish together."""
    ranks = {folder: rank for rank, folder in enumerate(SLOW_FIRST)}
    ranks["demo"] = len(SLOW_FIRST) + 1  # a process that has driven Chromium has been seen to segfault later
    items.sort(key=lambda item: ranks.get(item.path.parent.name, len(SLOW_FIRST)))


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        patch.delenv("DISPLAY", raising=False)
        patch.delenv("WAYLAND_DISPLAY", raising=False)
        yield


@pytest.fixture(scope="session")
def detector():
    return load_detector()


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(open_bundle("ultrasound").folder, tmp_path / "bundle")
