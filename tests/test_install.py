"""Nodulescope as users get it: outside the checkout, and beside folders of their own that share its packages' names.

The wheel is always built and unpacked. `make install-check` also has pip install it, and the last commit, into clean
environments.
"""

import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hatchling.builders.wheel import WheelBuilder

from _nodulescope import PACKAGES
from tests.support import ROOT, frame_lines

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SMALL_EXTRAS = {"demo": "demo.web.server", "dicom-sr": "realtime.ct.structured_report"}  # the rest take gigabytes
SCRIPT = """
import models.card
from realtime import UserError, load_detector, track
import export, trainer

frame = next(track("phantom"))
try:
    load_detector("kidney")
except UserError:
    print(frame.index, models.card.OWNER, export.OWNER, trainer.OWNER)
"""


class Installation(NamedTuple):
    interpreter: str | Path
    library: str | Path = ""

    def python(self, *arguments, cwd):
        environment = os.environ | {"PYTHONPATH": str(self.library)}
        command = [self.interpreter, *arguments]
        result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def needs_pip(request):
    if not request.config.getoption("--install"):
        pytest.skip("`make install-check` runs it")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("wheel")), versions=["standard"]))


@pytest.fixture(scope="module", params=["unpacked", "wheel", "git"])
def installation(request, wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installé ici")
    if request.param == "unpacked":
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(folder)
        return Installation(sys.executable, folder)
    request.getfixturevalue("needs_pip")
    installed = clean_installation(folder, wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}")
    assert "torch" not in installed.python("-m", "pip", "freeze", cwd=folder)
    return installed


def clean_installation(folder, requirement):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    installed = Installation(folder / "bin/python")
    installed.python("-m", "pip", "install", "--no-compile", requirement, cwd=folder)
    installed.python("-m", "pip", "check", cwd=folder)
    return installed


def write_own_modules(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("OWNER = 'theirs'\n")


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(wheel):
    paths = [path for package in PACKAGES for path in (ROOT / package).rglob("*") if "__pycache__" not in path.parts]
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {"_nodulescope.py", *(str(path.relative_to(ROOT)) for path in paths if path.is_file())}


@pytest.mark.parametrize(
    ("source", "own_modules"),
    [("phantom", ["card.py", "__init__.py"]), ("phantom-ct", ["card.py"])],
    ids=["packages", "plain folders"],
)
def test_a_run_ignores_the_users_own(installation, source, own_modules, tmp_path):
    write_own_modules(tmp_path, *(f"{package}/{name}" for package in PACKAGES - {"realtime"} for name in own_modules))
    installation.python("-m", "realtime.run", "--source", source, "--max-frames", "5", "--out", "out", cwd=tmp_path)
    assert len(frame_lines(tmp_path / "out")) == 5
    assert (tmp_path / "out/report.html").is_file()


def test_a_script_has_both_the_api_and_its_own_modules(installation, tmp_path):
    write_own_modules(tmp_path, "models/__init__.py", "models/card.py", "export.py", "trainer/__init__.py")
    (tmp_path / "demo.py").write_text(SCRIPT)
    assert installation.python("demo.py", cwd=tmp_path) == "0 theirs theirs theirs\n"


@pytest.mark.usefixtures("needs_pip")
@pytest.mark.parametrize(("extra", "module"), SMALL_EXTRAS.items())
def test_a_small_extra_installs_by_itself(extra, module, wheel, tmp_path):
    clean_installation(tmp_path, f"{wheel}[{extra}]").python("-c", f"import {module}", cwd=tmp_path)


@pytest.mark.usefixtures("needs_pip")
def test_the_other_extras_resolve_beside_what_is_installed(wheel, tmp_path):
    """But for `tensorrt`, which fetches gigabytes from pypi.nvidia.com even in a dry run."""
    here, extras = Installation(sys.executable), ",".join(EXTRAS.keys() - {"tensorrt"})
    here.python("-m", "pip", "check", cwd=tmp_path)
    here.python("-m", "pip", "install", "--dry-run", f"{wheel}[{extras}]", cwd=tmp_path)
