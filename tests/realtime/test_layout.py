import cv2
import msgspec
import numpy as np
import pytest

from models.processing import Region
from realtime.scanner.layout import Layout
from realtime.scanner.scan_area import ScanAreaFollower, find_scan_area
from tests.realtime.screens import (
    NAME,
    RULER_STYLES,
    SHAPES,
    grabbed,
    h264,
    jpeg,
    rectangle,
    ruled_screen,
    screen,
    write,
)
from tests.support import PHANTOM, SHARED, needs_real_data
from trainer.coco import read_coco


def layout_of(picture):
    """As it comes back from a profile."""
    return msgspec.json.decode(msgspec.json.encode(Layout.of(picture, find_scan_area(picture))), type=Layout)


def holds(layout, picture):
    return layout.matches(picture, find_scan_area(picture))


def shadowed(picture):
    """Fading to black with depth, inside the scan and clear of every ruler."""
    picture[70:550, 200:780] = picture[70:550, 200:780] * np.linspace(2, -0.5, 480).clip(0, 1)[:, None, None]
    return picture


def annotated(picture):
    write(picture, f"{NAME}   12:01:59   FROZEN", (300, 30))
    write(picture, "Gain 62", (20, 160))
    cv2.line(picture, (490, 110), (490, 500), (255, 255, 255), 2)
    for step in range(20):
        cv2.circle(picture, (450 + 4 * step, 200 + 12 * step), 1, (0, 255, 255), cv2.FILLED)
    return picture


@pytest.mark.parametrize("style", RULER_STYLES)
def test_a_layout_holds_through_an_exam_and_not_at_another_depth(style):
    layout = layout_of(ruled_screen(style))
    later = ruled_screen(style, frame=200)
    same = {
        "tissue": later,
        "low gain": ruled_screen(style, frame=10, gain=0.5),
        "high gain": ruled_screen(style, frame=150, gain=1.3),
        "name, clock and calipers": annotated(later.copy()),
        "noise": grabbed(later),
        "JPEG": jpeg(later),
        "H.264": h264([later])[0],
    }
    if RULER_STYLES[style][0] == "linear":
        same["shadow"] = shadowed(later.copy())
    other = {
        "deeper": ruled_screen(style, depth_cm=6),
        "a little deeper": ruled_screen(style, depth_cm=5.2),
        "twice as deep": ruled_screen(style, depth_cm=10),
        "half as deep": ruled_screen(style, depth_cm=2.5),
        "one tick fewer": ruled_screen(style, last_cm=4),
        "no ruler": screen(SHAPES[RULER_STYLES[style][0]]),
        "resolution": cv2.resize(later, (1280, 800)),
    }
    if RULER_STYLES[style][-1]:
        other["numerals only"] = ruled_screen(style, unit=2)
    assert [name for name, picture in other.items() if holds(layout, picture)] == []
    assert [name for name, picture in same.items() if not holds(layout, picture)] == []
    assert not holds(layout_of(other["one tick fewer"]), later)


def test_every_digit_is_told_from_every_other():
    pictures = [ruled_screen("inside") for _ in range(10)]
    for digit, picture in enumerate(pictures):
        write(picture, f"{digit}.0", (808, 547))
    area, compressed = find_scan_area(pictures[0]), [jpeg(picture, 70) for picture in pictures]
    layouts = [Layout.of(picture, area) for picture in pictures]
    np.testing.assert_array_equal([[layout.matches(p, area) for p in compressed] for layout in layouts], np.eye(10))


def test_without_a_ruler_the_area_and_the_views_still_count():
    one = screen(SHAPES["linear"])
    layout, touching = layout_of(one), one.copy()
    touching[70:550, 500:800] = one[70:550, 200:500] // 2
    assert not layout.rulers
    for shape in (
        rectangle(260, 70, 740, 550),
        rectangle(200, 70, 800, 450),
        SHAPES["linear"] & ~rectangle(490, 0, 510, 600),
    ):
        assert not holds(layout, screen(shape))
        assert not holds(layout_of(screen(shape)), one)
    assert not holds(layout, touching)


def test_the_phantom_matches_itself_throughout():
    follower, layout = ScanAreaFollower(), layout_of(PHANTOM.screen(0))
    assert all(layout.matches(frame.image, follower.update(frame.image)) for frame in PHANTOM.frames())


def test_a_name_leaves_no_trace_in_a_layout():
    plain = ruled_screen("dashes on the right")
    named, area = plain.copy(), find_scan_area(plain)
    for corner in ((300, 30), (700, 30), (60, 300), (300, 585)):
        write(named, NAME, corner)
    assert Layout.of(named, area) == Layout.of(plain, area)


def test_a_tiny_or_blank_picture_has_a_layout():
    for picture in (np.zeros((4, 4), np.uint8), np.zeros((90, 120, 3), np.uint8)):
        assert Layout.of(picture, Region.whole(picture)).matches(picture, Region.whole(picture))


@needs_real_data
def test_real_rulers_match_across_patients_only_at_the_same_depth():
    pictures = [image.read() for image in read_coco(SHARED / "data" / "ddti" / "val.json").images[::2]]
    areas = [find_scan_area(picture) for picture in pictures]
    layouts = [Layout.of(picture, area) for picture, area in zip(pictures, areas, strict=True)]
    spacings = np.array([np.diff(np.array(layout.rulers[0].ticks)[:, 1]).mean() for layout in layouts])
    matches = np.array([list(map(layout.matches, pictures, areas, strict=True)) for layout in layouts])
    same_depth = np.abs(spacings - spacings[:, None]) < 1
    same_area = np.abs(np.array(areas) - np.array(areas)[:, None]).max(2) <= 4
    assert not same_depth.all()
    assert not matches[~same_depth].any()
    assert matches[same_depth & same_area].mean() > 0.8
