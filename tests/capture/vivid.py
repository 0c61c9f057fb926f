"""Scenarios for the kernel's test driver, vivid. test_vivid.py runs them as root in a virtual machine.

usage: python -m tests.capture.vivid VIVID.ko [SCENARIO...]
"""

import contextlib
import io
import logging
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np

from models.errors import UserError
from realtime import devices
from realtime.sources.live import Device
from realtime.sources.live.modes import CODECS, COLOUR_FORMATS, FORMATS
from tests.capture.watching import blank, picture, sized

NODE = Path("/dev/video0")
WEBCAM, S_VIDEO, HDMI = 0, 2, 3
NO_SIGNAL, NO_LOCK, SELECTED = 1, 2, 4
BARS = np.array([[1, 1, 1], [0, 1, 1], [1, 1, 0], [0, 1, 0], [1, 0, 1], [0, 0, 1], [1, 0, 0], [0, 0, 0]]) * 191


def control(*arguments, node=NODE):
    return subprocess.run(["v4l2-ctl", "-d", node, *map(str, arguments)], check=True, capture_output=True, text=True)


def load(*parameters):
    subprocess.run(["rmmod", "vivid"], check=False)
    subprocess.run(["insmod", sys.argv[1], *parameters], check=True)


def send_hdmi(timings):
    (line,) = [line for line in control("-L").stdout.splitlines() if line.endswith(f": {timings}")][:1]
    control("-c", f"dv_timings_signal_mode={SELECTED},dv_timings={line.split(':')[0].strip()}")


def watch(mode=None):
    return contextlib.closing(Device(NODE, mode).frames())


def refusal(action):
    try:
        action()
    except UserError as error:
        return str(error)
    raise AssertionError("it was not refused")


def assert_colour_bars(frame, tolerance=12):
    height, width, _ = frame.image.shape
    bars = frame.image[height - 9 : height - 7, width // 16 :: width // 8][:, :8].astype(int)
    assert np.abs(bars - BARS).max() <= tolerance, bars[0].tolist()


def listing():
    with contextlib.redirect_stdout(io.StringIO()) as output:
        devices.main()
    print(output.getvalue())
    assert output.getvalue().count("/dev/video") == 1  # not its output and metadata nodes
    assert f"picks: {Device(NODE).mode}" in output.getvalue()
    assert "metadata" in refusal(lambda: Device(Path("/dev/video2")))


def negotiation():
    assert "choose from 3840x2160@" in refusal(lambda: Device(NODE, "123x45"))
    with watch("640x360@10:uyvy") as frames:
        assert_colour_bars(sized(frames, 640, 360))
        assert "10.000" in control("--get-parm").stdout
        assert "is busy" in refusal(lambda: next(Device(NODE).frames()))
    with watch("320x180") as frames:  # so it was released
        sized(frames, 320, 180)


def pixel_formats():
    for code in [code for code in FORMATS if code not in CODECS]:
        with watch(f"320x180@15:{code}") as frames:
            frame = picture(frames)
            if code in COLOUR_FORMATS:
                assert_colour_bars(frame)
            assert abs(frame.image[-9, 20].mean() - 191) < 16, (code, frame.image[-9, 20])


def colour_encodings():
    for settings in ("quantization=1", "quantization=2,y_cbcr_encoding=2"):
        control("-c", settings)
        with watch("320x180@15:yuyv") as frames:
            assert_colour_bars(picture(frames), tolerance=5)


def hdmi_signal_changes():
    control("-i", HDMI)
    control("-c", f"colorspace=2,dv_timings_signal_mode={NO_SIGNAL}")
    device = Device(NODE)
    with contextlib.closing(device.frames()) as frames:
        assert not next(frames).has_signal
        send_hdmi("640x480p59")
        assert_colour_bars(sized(frames, 640, 480))
        assert device.mode == "640x480@59.94:yuyv"
        send_hdmi("1280x720p24")
        assert_colour_bars(sized(frames, 1280, 720))
        control("-c", f"dv_timings_signal_mode={NO_LOCK}")
        blank(frames)
        assert not any(next(frames).has_signal for _ in range(6))
        send_hdmi("1920x1080i25")
        assert_colour_bars(sized(frames, 1920, 1080))
    assert Device(NODE, device.mode).mode == "1920x1080@25:yuyv"


def tv_standards():
    control("-i", S_VIDEO)
    control("-c", f"colorspace=2,standard_signal_mode={SELECTED},standard=0,horizontal_movement=0")
    with watch() as frames:
        rows = sized(frames, 720, 528).image[-60:-20].astype(int)  # NTSC, with square pixels
        assert np.abs(np.diff(rows, axis=0)).max() < 8  # moving bars, and no comb
        control("-c", f"standard_signal_mode={NO_SIGNAL}")
        blank(frames)
        control("-c", f"standard_signal_mode={SELECTED},standard=4")
        sized(frames, 785, 576)


def stalls_and_errors():
    with watch("320x180@15") as frames:
        picture(frames)
        control("-c", "percentage_of_dropped_buffers=100")
        blank(frames)
        control("-c", "percentage_of_dropped_buffers=0")
        picture(frames)
        for fault in ("inject_fatal_streaming_error", "disconnect"):
            control("-c", f"{fault}=1")
            blank(frames)
            picture(frames)


def replugging_under_another_number():
    control("-i", HDMI)
    with watch() as frames:
        before = picture(frames)
        control("-c", "disconnect=1")  # vivid cannot be unloaded while it is open
        blank(frames)
        load("n_devs=2", "node_types=1,1", "vid_cap_nr=7,0")  # another camera takes the old number
        after = picture(frames)
        assert after.image.shape == before.image.shape
        assert after.time_s > before.time_s
        assert "is busy" in refusal(lambda: next(Device(Path("/dev/video7")).frames()))


def multiplanar_driver():
    load("multiplanar=2")
    for mode in ("320x180@15:yuyv", "320x180@15:nv12"):
        with watch(mode) as frames:
            assert_colour_bars(picture(frames))


SCENARIOS = [
    listing,
    negotiation,
    pixel_formats,
    colour_encodings,
    hdmi_signal_changes,
    tv_standards,
    stalls_and_errors,
    replugging_under_another_number,
    multiplanar_driver,
]

if __name__ == "__main__":
    logging.basicConfig(format="  %(message)s", stream=sys.stdout)
    failed = False
    for scenario in [scenario for scenario in SCENARIOS if scenario.__name__ in sys.argv[2:]] or SCENARIOS:
        try:
            load()
            scenario()
            print("passed", scenario.__name__, flush=True)
        except Exception:
            failed = True
            print("FAILED", scenario.__name__, traceback.format_exc(), flush=True)
    sys.exit(failed)
