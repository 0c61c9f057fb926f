"""Crops and scales given by hand, and the profile that saves them."""

import json

import cv2
import numpy as np
import pytest

from realtime import Region, UserError, track
from realtime.calibration import CalibratedRegion
from realtime.records import Frame
from realtime.scanner.profile import Profile, chosen_profile, parse_crop, read_profile
from realtime.scanner.screen import Screen
from realtime.sinks.profile_saver import ProfileSaver
from realtime.sources.choice import Typed
from realtime.sources.phantom import SCAN_AREA
from tests.realtime import screens
from tests.support import NODULE_FRAME, PHANTOM, frame_lines, run, worklist

SCREEN = PHANTOM.screen(NODULE_FRAME)
CROP = Region(260, 70, 800, 500)


def at_depth(centimetres, index=NODULE_FRAME):
    screen = PHANTOM.screen(index)
    for mark in range(centimetres + 1):
        y = SCAN_AREA.y0 + mark * SCAN_AREA.size[1] // centimetres
        cv2.line(screen, (810, y), (822, y), 230, 2)
        cv2.putText(screen, str(mark), (828, y + 5), 0, 0.5, 230, 1, cv2.LINE_AA)
    return screen


def test_a_scale_holds_only_for_the_depth_and_size_that_it_was_set_on(detector, tmp_path):
    pictures = [at_depth(4), at_depth(4, 100), at_depth(6), cv2.resize(at_depth(4), (1280, 800)), at_depth(4)]
    for number, screen in enumerate(pictures):
        cv2.imwrite(str(tmp_path / f"{number}.png"), screen)
    sizes = [tracked.nodules[0].size_mm for tracked in track(tmp_path, detector, mm_per_pixel=0.1)]
    assert [size is not None for size in sizes] == [True, True, False, False, True]
    np.testing.assert_allclose(sizes[0], (17.6, 10.8), atol=1)
    assert [tracked.nodules[0].size_mm for tracked in track(tmp_path, detector)] == [None] * 5


def test_each_loop_of_an_exam_gets_its_own_scan_area():
    shallow, screen = SCREEN.copy(), Screen()
    shallow[400:] = 0
    deep = screen.area(Frame(SCREEN, 0, "first.dcm"))
    assert screen.area(Frame(shallow, 1, "first.dcm")) == deep  # a shadow
    assert screen.area(Frame(shallow, 2, "second.dcm")).y1 < 410


def test_a_scanners_own_calibration_comes_before_the_users():
    own = (CalibratedRegion(SCAN_AREA, (0.2, 0.2)),)
    assert Screen(Profile(mm_per_pixel=0.1)).calibration(Frame(SCREEN, 0, calibration=own), SCAN_AREA) == own


def test_a_crop_holds_for_its_resolution_and_lets_no_worklist_through():
    screen = Screen(Profile(crop=CROP))
    assert screen.area(Frame(SCREEN, 0)) == CROP
    assert screen.area(Frame(worklist(), 1)) is None
    doubled = screen.area(Frame(cv2.resize(SCREEN, None, fx=2, fy=2), 2))
    np.testing.assert_allclose(doubled, np.multiply(SCAN_AREA, 2), atol=16)
    with pytest.raises(UserError, match="beyond the 960x600"):
        Screen(Profile(crop=Region(0, 0, 1280, 720))).area(Frame(SCREEN, 0))


def test_a_crop_that_is_all_tissue_is_a_scan():
    screen = Screen(Profile(crop=SCAN_AREA))
    frames = (Frame(screens.screen(screens.SHAPES["linear"], index), index / 30) for index in range(0, 300, 30))
    assert [screen.area(frame) for frame in frames] == [SCAN_AREA] * 10


def test_a_crop_does_not_hide_a_change_of_layout_from_the_scale():
    screen = Screen(Profile(crop=CROP, mm_per_pixel=0.1))
    linear, narrower = screens.SHAPES["linear"], screens.rectangle(350, 70, 650, 550)
    frames = [
        Frame(screens.screen(shape), 0, still=True) for shape in (linear, screens.SHAPES["convex"], narrower, linear)
    ]
    assert [bool(screen.calibration(frame, screen.area(frame))) for frame in frames] == [True, False, False, True]


def test_a_saved_profile_measures_the_same_on_another_day_but_not_at_another_depth(detector, tmp_path):
    for name, screen in (("set", at_depth(4)), ("same", at_depth(4, 100)), ("deeper", at_depth(6))):
        cv2.imwrite(str(tmp_path / f"{name}.png"), screen)
    profile, out = tmp_path / "cart.json", tmp_path / "out"
    flags = "--crop", "260,70,800,500", "--mm-per-pixel", 0.1, "--save-profile", profile
    run("realtime.run", "--source", tmp_path / "set.png", "--out", out, *flags, check=True)
    width_mm, height_mm = frame_lines(out)[0]["nodules"][0]["size_mm"]
    assert f"{width_mm} × {height_mm} mm" in (out / "report.html").read_text()
    assert f",{width_mm},{height_mm}," in (out / "nodules.csv").read_text()

    (same,), (deeper,) = (track(tmp_path / f"{name}.png", detector, profile=profile) for name in ("same", "deeper"))
    assert same.scan_area == deeper.scan_area == CROP
    assert same.nodules[0].size_mm == pytest.approx((width_mm, height_mm), abs=1)
    assert deeper.nodules[0].size_mm is None
    assert chosen_profile(profile, None, 0.15).layout is None  # a new scale is for the screen to come


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"format_version": 2, "new": 1}, "newer"),
        ({"mm_per_pixel": 0.1}, "not the screen that it holds for"),
        ({"mm_per_pixel": 100}, "millimetres per pixel"),
        ({"crop": [500, 0, 100, 400]}, "two corners"),
        ({"corp": [0, 0, 100, 400]}, "corp"),
    ],
)
def test_a_bad_profile_is_refused(tmp_path, fields, words):
    (tmp_path / "cart.json").write_text(json.dumps({"format_version": 1} | fields))
    with pytest.raises(UserError, match=words):
        read_profile(tmp_path / "cart.json")


@pytest.mark.parametrize("mm_per_pixel", [0, -0.1, 85, float("nan")])
def test_a_scale_that_no_scanner_has_is_refused(mm_per_pixel):
    with pytest.raises(UserError, match="millimetres per pixel"):
        chosen_profile(None, None, mm_per_pixel)


def test_a_profile_replaces_no_other_file(tmp_path):
    (tmp_path / "labels.json").write_text('{"images": []}')
    with pytest.raises(UserError, match="no profile"):
        ProfileSaver(tmp_path / "labels.json")


def test_a_crop_is_four_numbers_however_they_are_typed():
    assert {parse_crop(text) for text in ("260,70,800,500", "260, 70, 800, 500", "[260 70 800 500]")} == {CROP}
    with pytest.raises(UserError, match="four whole numbers"):
        parse_crop("800x500")


def test_a_profiles_mode_is_for_a_device_wherever_it_lies(tmp_path):
    (tmp_path / "grabber").symlink_to("/dev/null")
    sources = "/dev/zero", tmp_path / "grabber", "/dev/shm/clip.mp4"
    assert [Typed(source).is_device for source in sources] == [True, True, False]
