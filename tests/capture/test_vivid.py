import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.capture.vivid import SCENARIOS
from tests.support import ROOT


@pytest.mark.skipif("V4L2_VM" not in os.environ, reason="it takes minutes; V4L2_VM names the script that boots Linux")
def test_capture_from_a_real_kernel(tmp_path):
    cache = Path.home() / ".cache"  # where the script keeps its kernel
    command = [sys.executable, "-m", "tests.capture.vivid", cache / "v4l2-vm/root/modules/vivid.ko"]
    result = subprocess.run(
        [os.environ["V4L2_VM"], tmp_path, *command],
        cwd=ROOT,
        env={**os.environ, "XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        text=True,
        timeout=1800,
    )
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    assert result.stdout.count("passed ") == len(SCENARIOS)
