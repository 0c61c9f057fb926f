"""Whether there is an NVIDIA GPU, and which."""

import shutil
import subprocess


def has_nvidia_driver() -> bool:
    """Quick, since it imports no PyTorch."""
    return shutil.which("nvidia-smi") is not None


def describe_gpu() -> str | None:
    """The GPU that backends run on, with its driver, or None if PyTorch can use none."""
    if not has_nvidia_driver():
        return None
    import torch

    if not torch.cuda.is_available():
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    driver = subprocess.run(query, capture_output=True, text=True).stdout.partition("\n")[0]
    major, minor = torch.cuda.get_device_capability()
    return f"{torch.cuda.get_device_name()} (SM{major}{minor}, driver {driver})"
