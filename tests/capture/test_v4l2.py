import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

from realtime.sources.live import v4l2

STRUCTURES = {
    v4l2.Capability: "capability",
    v4l2.Input: "input",
    v4l2.Fmtdesc: "fmtdesc",
    v4l2.Frmsizeenum: "frmsizeenum",
    v4l2.Frmivalenum: "frmivalenum",
    v4l2.PixFormat: "pix_format",
    v4l2.PixFormatMplane: "pix_format_mplane",
    v4l2.Format: "format",
    v4l2.Streamparm: "streamparm",
    v4l2.DvTimings: "dv_timings",
    v4l2.Requestbuffers: "requestbuffers",
    v4l2.Plane: "plane",
    v4l2.Buffer: "buffer",
    v4l2.EventSubscription: "event_subscription",
}
NESTED = {
    v4l2.PixFormatMplane: {name: f"plane_fmt[0].{name}" for name in ("sizeimage", "bytesperline")},
    v4l2.Streamparm: {name: f"parm.capture.{name}" for name in ("capability", "capturemode", "timeperframe")},
    v4l2.DvTimings: {
        **{name: f"bt.{name}" for name in ("width", "height", "interlaced", "polarities", "pixelclock")},
        "horizontal_blanking": "bt.hfrontporch",
        "vertical_blanking": "bt.vfrontporch",
        "second_field_blanking": "bt.il_vfrontporch",
    },
}


def claims():
    for name, value in vars(v4l2).items():
        if isinstance(value, v4l2.Request):
            yield f"VIDIOC_{name} == {value.code}u"
        elif isinstance(value, int) and not name.startswith("_"):
            yield f"V4L2_{name} == {value}"
    for structure, name in STRUCTURES.items():
        yield f"sizeof(struct v4l2_{name}) == {ctypes.sizeof(structure)}"
        for field, _ in structure._fields_:
            if field not in ("rest", "reserved"):
                member = NESTED.get(structure, {}).get(field, field)
                yield f"offsetof(struct v4l2_{name}, {member}) == {getattr(structure, field).offset}"


@pytest.mark.skipif(
    not (shutil.which("cc") and Path("/usr/include/linux/videodev2.h").exists()), reason="it needs the kernel's header"
)
def test_every_number_and_layout_is_the_kernels():
    lines = ["#include <stddef.h>", "#include <linux/videodev2.h>", *(f'_Static_assert({c}, "");' for c in claims())]
    result = subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
