import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

from models.processing import Region
from realtime.scanner.scan_area import ScanAreaFollower, find_scan_area
from realtime.sources.phantom import SCAN_AREA
from tests.support import NODULE_FRAME, PHANTOM, SHARED, needs_real_data, worklist
from trainer.coco import read_coco

SCREEN = PHANTOM.screen(NODULE_FRAME)
RNG = np.random.default_rng(0)


def noisy(picture, sigma, lift=0):
    return (picture + RNG.normal(lift, sigma, picture.shape)).clip(0, 255).astype(np.uint8)


SCREENS = {
    "clean": SCREEN,
    "colour": cv2.cvtColor(SCREEN, cv2.COLOR_GRAY2BGR),
    "sepia": (SCREEN[..., None] * (0.6, 0.85, 1)).astype(np.uint8),
    "low gain": SCREEN // 3,
    "video levels": (16 + SCREEN * 0.86).astype(np.uint8),
    "compressed": cv2.imdecode(cv2.imencode(".jpg", SCREEN, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 0),
    "4K": cv2.resize(SCREEN, None, fx=4, fy=4),
}
NOT_SCANS = {
    "black": np.zeros((480, 640), np.uint8),
    "blue": np.full((480, 640, 3), (255, 0, 0), np.uint8),
    "one pixel": np.zeros((1, 1), np.uint8),
    "static": RNG.integers(256, size=(480, 640), dtype=np.uint8),
    "dark worklist": worklist(0),
    "dense worklist": worklist(60, line_px=13),
    "light worklist": worklist(235, 10, 14),
    "noisy worklist": noisy(worklist(60), 2),
    **{f"photograph {i}": np.ascontiguousarray(image) for i, image in enumerate(load_sample_images().images)},
    **{f"grey photograph {i}": noisy(image.mean(2), 2) for i, image in enumerate(load_sample_images().images)},
}


@pytest.mark.parametrize("name", SCREENS)
def test_the_scan_is_found_inside_the_screen(name):
    scale = SCREENS[name].shape[1] / SCREEN.shape[1]
    np.testing.assert_allclose(np.divide(find_scan_area(SCREENS[name]), scale), SCAN_AREA, atol=10)


def test_a_noisy_grabber_does_not_bring_the_patient_banner_into_the_area():
    np.testing.assert_allclose(find_scan_area(noisy(SCREEN, 2, lift=10))[:3], SCAN_AREA[:3], atol=10)


def overgained(screen):
    """With a layer of tissue near the skin that is mostly flat white."""
    screen = screen.copy()
    scan = SCAN_AREA.crop(screen)
    gain = np.interp(range(len(scan)), [0, 120, 200], [4, 4, 1.3])
    scan[:] = (cv2.blur(scan, (13, 1)) * gain[:, None]).clip(0, 255)
    return screen


def test_tissue_that_high_gain_has_turned_white_stays_in_the_area():
    screen = overgained(SCREEN)
    np.testing.assert_allclose(find_scan_area(screen), SCAN_AREA, atol=10)
    assert find_scan_area(SCAN_AREA.crop(screen)) == Region(0, 0, *SCAN_AREA.size)


@pytest.mark.parametrize("screen", [SCREEN, overgained(SCREEN)])
@pytest.mark.parametrize("ink", [0, 90, 180, 210])
@pytest.mark.parametrize("name", ["LI", "DOE^JANE", "DOE^JANE  1970-01-01  ID 1234567"])
@pytest.mark.parametrize("gap", [0, 20])
def test_a_name_on_a_white_banner_stays_out(screen, ink, name, gap):
    screen, bottom = screen.copy(), SCAN_AREA.y0 - gap
    screen[:bottom] = 255
    cv2.putText(screen, name, (300, 24), 0, 0.7, ink, 2)
    assert find_scan_area(screen).y0 > 30


@pytest.mark.parametrize("ink", [0, 180])
def test_a_name_on_a_white_side_panel_stays_out(ink):
    screen = overgained(SCREEN)
    screen[:, : SCAN_AREA.x0] = 255
    cv2.putText(screen, "LI", (SCAN_AREA.x0 - 50, SCAN_AREA.y0 + 50), 0, 0.7, ink, 2)
    assert find_scan_area(screen).x0 > SCAN_AREA.x0 - 20


@pytest.mark.parametrize("name", NOT_SCANS)
def test_other_pictures_hold_no_scan(name):
    assert find_scan_area(NOT_SCANS[name]) is None


def test_a_cropped_scan_is_kept_whole_with_its_black_depths():
    scan = SCAN_AREA.crop(SCREEN).copy()
    scan[250:] = 0
    assert find_scan_area(scan) == Region.whole(scan)


def test_the_area_holds_through_a_shadow_but_not_around_writing():
    follower, shadowed = ScanAreaFollower(), SCREEN.copy()
    shadowed[400:] = 0
    whole = follower.update(SCREEN)
    assert follower.update(shadowed) == whole
    cv2.putText(shadowed, "DOE^JANE", (300, 480), 0, 0.8, 255, 2)
    assert follower.update(shadowed).y1 < 450
    assert follower.update(worklist()) is None


@needs_real_data
def test_real_scans_keep_their_area_under_high_gain():
    for image in read_coco(SHARED / "data/busi/val.json").images[::3]:
        picture = image.read()
        assert find_scan_area(cv2.convertScaleAbs(picture, alpha=1.6)).y0 < 0.05 * len(picture), image.path


@needs_real_data
@pytest.mark.parametrize("folder", ["busi", "breast-usg", "ddti"])
def test_real_scans_are_found_with_their_nodules_inside(folder):
    for image in read_coco(SHARED / "data" / folder / "val.json").images:
        area = find_scan_area(image.read())
        assert area, image.path
        assert (image.boxes[:, :2] > np.subtract(area[:2], 12)).all(), image.path
        assert (image.boxes[:, 2:] < np.add(area[2:], 12)).all(), image.path
        if folder == "ddti":  # the grey bar on the left stays out
            assert area.x0 > 20, image.path
