import errno
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from models.errors import UserError
from realtime import devices
from realtime.sources.live import Device, node, v4l2
from tests.capture.grabbers import Computer, Grabber, HdmiGrabber, ScalingGrabber, TvGrabber
from tests.capture.watching import blank, eventually, picture, sized

USB2_MODES = {
    "YUYV": {(1920, 1080): [6], (1280, 720): [10], (640, 480): [30]},
    "MJPG": {(3840, 2160): [30], (1920, 1080): [60, 29.97, 10], (640, 480): [30]},
    "BA81": {(1920, 1080): [30]},
}


@pytest.fixture
def computer(tmp_path, monkeypatch):
    computer = Computer(tmp_path)
    monkeypatch.setattr(node, "DEV", tmp_path)
    monkeypatch.setattr(node, "SYSFS", tmp_path / "sys")
    monkeypatch.setattr(v4l2, "fcntl", SimpleNamespace(ioctl=computer.ioctl))
    monkeypatch.setattr(v4l2, "wait", computer.wait)
    yield computer
    eventually(lambda: not computer.open_nodes())


def watch(path, mode=None):
    return closing(Device(path, mode).frames())


def stays_down(frames):
    blank(frames)
    return not any(next(frames).has_signal for _ in range(6))


def test_mjpeg_at_30_fps_is_taken_over_yuyv_at_6(computer, caplog):
    grabber = Grabber(USB2_MODES)
    with watch(computer.plug(grabber)) as frames:
        assert sized(frames, 1920, 1080).image.mean() == pytest.approx(200, abs=1)
    assert (grabber.fourcc, grabber.fps) == ("MJPG", 29.97)
    assert caplog.messages[0].endswith("(Grabber) captures in mode 1920x1080@29.97:mjpeg")


@pytest.mark.parametrize(
    ("typed", "taken"),
    [
        ("1920x1080@30:mjpeg", "1920x1080@29.97:mjpeg"),
        ("640X480", "640x480@30:yuyv"),
        ("@60", "1920x1080@60:mjpeg"),
        (":YUYV", "640x480@30:yuyv"),
        ("mjpg", "1920x1080@29.97:mjpeg"),
        (" 1920 × 1080 : yuyv422 ", "1920x1080@6:yuyv"),
        ("3840x2160@30fps", "3840x2160@30:mjpeg"),
    ],
)
def test_any_part_of_a_mode_may_be_given(computer, typed, taken):
    path = computer.plug(Grabber(USB2_MODES))
    assert Device(path, typed).mode == Device(path, taken).mode == taken


@pytest.mark.parametrize(
    ("typed", "words"),
    [("1080p", "is not a mode"), ("1920x", "is not a mode"), ("@25", "choose from .* 1920x1080@60,29.97,10:mjpeg")],
)
def test_a_wrong_mode_is_refused(computer, typed, words):
    with pytest.raises(UserError, match=words):
        Device(computer.plug(Grabber(USB2_MODES)), typed)


def test_sizes_and_rates_may_be_ranges(computer):
    path = computer.plug(ScalingGrabber())
    assert Device(path).mode == "1280x1024@30:yuyv"
    assert Device(path, "800x592@12.5").mode == "800x592@12.5:yuyv"
    for typed in ("801x592", "@61"):
        with pytest.raises(UserError, match="has no mode"):
            Device(path, typed)


def test_devices_are_listed_with_their_modes(computer, capsys):
    devices.main()
    assert "No capture device" in capsys.readouterr().out
    metadata, forbidden = Grabber(), Grabber()
    metadata.capabilities, forbidden.faults = v4l2.CAP_STREAMING, {"QUERYCAP": errno.EACCES}
    paths = [computer.plug(g, n) for n, g in enumerate([Grabber(USB2_MODES), metadata, HdmiGrabber(None), forbidden])]
    devices.main()
    usb, hdmi, locked = capsys.readouterr().out.split("\n\n")
    assert usb.startswith(f"{paths[0]}: Grabber at usb-1")
    assert "picks: 1920x1080@29.97:mjpeg" in usb
    assert "640x480@30:yuyv,mjpeg" in usb
    assert "has no signal" in hdmi
    assert "`video` group" in locked
    with pytest.raises(UserError, match="metadata"):
        Device(paths[1])


@pytest.mark.parametrize(
    ("faults", "words"), [({"S_FMT": errno.EBUSY}, "is busy"), ({"STREAMON": errno.ENOSPC}, "USB bandwidth")]
)
def test_a_fault_before_the_first_picture_is_an_error(computer, faults, words, caplog):
    grabber = Grabber()
    grabber.faults = faults
    with pytest.raises(UserError, match=words):
        next(Device(computer.plug(grabber)).frames())
    assert not caplog.messages


@pytest.mark.parametrize(("quantization", "shown"), [(v4l2.QUANTIZATION_FULL_RANGE, 20), (0, 5)])
def test_faint_echoes_keep_their_level(computer, quantization, shown):
    grabber = Grabber(level=20)
    grabber.quantization = quantization
    with watch(computer.plug(grabber)) as frames:
        np.testing.assert_allclose(picture(frames).image, shown, atol=1)


@pytest.mark.parametrize("field", [v4l2.FIELD_INTERLACED, v4l2.FIELD_SEQ_TB, v4l2.FIELD_ALTERNATE])
def test_fields_become_whole_pictures_however_they_are_sent(computer, field):
    grabber = Grabber()
    grabber.field = field
    with watch(computer.plug(grabber)) as frames:
        for _ in range(3):
            np.testing.assert_allclose(picture(frames).image, np.full((48, 64, 3), 200), atol=1)


def test_a_tv_input_follows_its_standard_and_has_square_pixels(computer):
    grabber = TvGrabber(signal=TvGrabber.PAL, standard=TvGrabber.NTSC)
    with watch(computer.plug(grabber)) as frames:
        assert sized(frames, 785, 576).image.min() > 195
        grabber.signal, grabber.status = 0, v4l2.IN_ST_NO_H_LOCK  # it goes on sending
        assert stays_down(frames)
        grabber.signal, grabber.status = TvGrabber.NTSC, 0
        sized(frames, 720, 528)


def test_an_hdmi_input_waits_for_its_signal_and_follows_it(computer, caplog):
    grabber = HdmiGrabber(signal=None)
    device = Device(computer.plug(grabber), "64x48")
    with closing(device.frames()) as frames:
        assert stays_down(frames)
        grabber.signal = (64, 48)
        sized(frames, 64, 48)
        assert device.mode == "64x48@60:yuyv"
        grabber.signal, grabber.has_event = (96, 64), True
        sized(frames, 96, 64)
    assert "96x64@60:yuyv, as it no longer has 64x48" in caplog.text


@pytest.mark.usefixtures("impatient")
def test_a_silent_grabber_shows_no_signal_and_not_its_last_picture(computer):
    grabber = Grabber()
    grabber.silent = True
    with watch(computer.plug(grabber)) as frames:
        assert not next(frames).has_signal
        grabber.silent = False
        picture(frames)
        grabber.silent = True
        assert stays_down(frames)


def test_a_replugged_grabber_is_found_under_its_new_number(computer, caplog):
    grabber, replugged = Grabber(), Grabber({"YUYV": {(96, 64): [30]}})
    grabber.input = 2
    with watch(computer.plug(grabber)) as frames:
        before = picture(frames)
        computer.unplug()
        computer.plug(Grabber(port="usb-2", level=50), 0)
        assert stays_down(frames)
        computer.plug(replugged, 4)
        after = picture(frames)
    assert (after.image.shape, round(after.image.mean()), replugged.input) == ((64, 96, 3), 200, 2)
    assert after.time_s > before.time_s
    assert (caplog.text.count("is unplugged"), caplog.text.count("has a signal again")) == (1, 1)


@pytest.mark.parametrize("has_twin", [False, True])
def test_another_port_will_do_only_for_a_serial_number_of_its_own(computer, has_twin):
    if has_twin:
        computer.plug(Grabber(port="usb-2", serial="0001"), 2)
    with watch(computer.plug(Grabber(serial="0001"))) as frames:
        picture(frames)
        computer.unplug()
        assert stays_down(frames)
        computer.plug(Grabber(port="usb-3", serial="0001"), 4)
        assert stays_down(frames) if has_twin else picture(frames)
