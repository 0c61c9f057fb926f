import cv2
import numpy as np
import pytest

from realtime.scanner.doppler import shows_doppler
from realtime.scanner.scan_area import find_scan_area
from realtime.sources.phantom import SCAN_AREA
from tests.realtime.screens import SHAPES, grabbed, jpeg, screen

SCREEN = screen(SHAPES["linear"])
SCAN = SCAN_AREA.crop(SCREEN)
TINTS = {"grey": (1, 1, 1), "sepia": (0.6, 0.85, 1), "blue": (1, 0.7, 0.45), "amber": (0.25, 0.7, 1)}


def tinted(name):
    return (SCAN * TINTS[name]).astype(np.uint8)


@pytest.mark.parametrize("tint", TINTS)
def test_b_mode_is_not_doppler(tint):
    assert not any(map(shows_doppler, (tinted(tint), jpeg(tinted(tint), 30), grabbed(tinted(tint), sigma=8))))


@pytest.mark.parametrize("colour", [(0, 255, 255), (255, 255, 0), (0, 0, 255), (0, 255, 0)])
def test_coloured_calipers_and_text_are_not_doppler(colour):
    scan = SCAN.copy()
    for y in range(60, 450, 45):
        cv2.putText(scan, "LEFT LOBE D1 12.8 mm", (40, y), cv2.FONT_HERSHEY_SIMPLEX, 0.7, colour, 2)
        cv2.drawMarker(scan, (450 + y // 7, y), colour, cv2.MARKER_CROSS, 15, 2)
    assert not shows_doppler(scan)
    assert not shows_doppler(jpeg(scan))


@pytest.mark.parametrize("tint", ["grey", "sepia"])
@pytest.mark.parametrize("colour", [(20, 20, 200), (210, 60, 10), (0, 150, 255)])
def test_a_small_vessel_is_doppler_wherever_it_lies(tint, colour):
    for shift in range(8):
        assert shows_doppler(jpeg(cv2.circle(tinted(tint), (200 + shift, 300 + 3 * shift), 9, colour, cv2.FILLED), 80))


def test_grey_and_tiny_pictures_are_not_doppler():
    assert not shows_doppler(SCAN[..., 0])
    assert not shows_doppler(np.full((1, 1, 3), (0, 0, 255), np.uint8))


def test_a_scan_that_is_mostly_colour_is_still_found():
    picture = SCREEN.copy()
    picture[110:500, 240:760] = cv2.applyColorMap(cv2.blur(SCREEN[110:500, 240:760], (15, 15)), cv2.COLORMAP_HOT)
    area = find_scan_area(picture)
    np.testing.assert_allclose(area, SCAN_AREA, atol=10)
    assert shows_doppler(area.crop(picture))
