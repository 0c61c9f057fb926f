"""A scan of any shape is kept, and what is written around it is not."""

import copy
import pickle

import cv2
import numpy as np
import pydicom
import pytest
from pydicom.pixels import apply_color_lut, pixel_array

from models.processing import Region
from realtime.detector import load_detector
from realtime.scanner.doppler import shows_doppler
from realtime.scanner.scan_area import ScanAreaFollower, find_scan_area
from tests.realtime.screens import NAME, SHAPES, fan, grabbed, h264, jpeg, rectangle, screen, shown, write
from tests.support import SHARED, needs_real_data, worklist
from trainer.coco import read_coco

INKS = [(230, 230, 230), (85, 85, 85), (0, 220, 255)]
CLEARANCE_PX = 10  # three samples


def plant_names(picture, scan, scale=0.5):
    """Write the name all over the picture but clear of `scan`, in each ink in turn. Returns where the ink went."""
    before = picture.copy()
    (width, height), _ = cv2.getTextSize(NAME, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    taken = cv2.dilate(scan.astype(np.uint8), np.ones((2 * CLEARANCE_PX + 1,) * 2))
    for line, y in enumerate(range(height + 4, len(picture), height + 10)):
        for x in range(2, picture.shape[1] - width, 6):
            if not (place := taken[y - height : y + 3, x : x + width + 6]).any():
                cv2.putText(picture, NAME, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, INKS[line % 3], 1, cv2.LINE_AA)
                place[:] = 1
    return cv2.absdiff(before, picture).max(2) > 8


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("surroundings", [{}, {"banner_px": 70}, {"background": 30}], ids=["black", "banner", "grey"])
def test_the_scan_is_kept_and_names_around_it_are_not(shape, surroundings):
    picture = screen(SHAPES[shape], **surroundings)
    ink = plant_names(picture, SHAPES[shape])
    for version in (picture, jpeg(picture, 75), h264([picture], crf=23)[0], grabbed(picture)):
        kept = shown(find_scan_area(version), version)
        assert kept[SHAPES[shape]].mean() > 0.985
        assert np.count_nonzero(kept & ink) == 0


@pytest.mark.parametrize("shape", ["convex", "two views", "two fans"])
def test_a_name_that_appears_in_a_video_is_never_shown(shape):
    frames = [screen(SHAPES[shape], frame) for frame in range(80, 86)]
    ink = np.any([plant_names(frame, SHAPES[shape]) for frame in frames[3:]], axis=0)
    follower = ScanAreaFollower()
    areas = [follower.update(frame) for frame in h264(frames, crf=23)]
    np.testing.assert_allclose(areas, [areas[0]] * len(areas), atol=6)
    assert not any((shown(area, ink) & ink).any() for area in areas[3:])


@pytest.mark.parametrize("change", ["fan", "banner", "worklist"])
def test_a_change_inside_the_old_area_is_noticed_at_once(change):
    follower, picture = ScanAreaFollower(), screen(SHAPES["linear"])
    follower.update(picture)
    if change == "worklist":
        picture[70:550, 200:800] = worklist()[70:550, 200:800, None]
        assert follower.update(picture) is None
        return
    if change == "fan":
        picture = screen(SHAPES["linear"] & SHAPES["sector"])
    else:
        picture[70:110, 200:800] = 60
    ink = write(picture, NAME, (210, 95))
    assert not (shown(follower.update(picture), picture) & ink).any()


@pytest.mark.parametrize("shape", ["linear", "convex"])
def test_dark_places_at_the_edge_are_kept(shape):
    picture, dark = screen(SHAPES[shape]), fan((235, 300), 0, 70, 181) | rectangle(420, 300, 540, 600)
    picture[dark] //= 20
    assert shown(find_scan_area(picture), picture)[SHAPES[shape] & dark].mean() > 0.97


def test_a_new_depth_or_layout_is_followed():
    follower = ScanAreaFollower()
    steps = [(rectangle(200, 70, 800, 550), 1), (rectangle(260, 70, 740, 550), 1), (SHAPES["two views"], 1)]
    steps += [(SHAPES["sector"], 1), (rectangle(200, 130, 800, 550), 1), (rectangle(200, 130, 800, 450), 21)]
    for shape, frames in steps:
        picture = screen(shape)
        areas = [follower.update(picture) for _ in range(frames)]
        np.testing.assert_allclose(areas[-1], find_scan_area(picture), atol=6)


def test_a_fading_shadow_does_not_move_the_area():
    follower, picture = ScanAreaFollower(), screen(SHAPES["linear"])
    area = follower.update(picture)
    shadowed = (picture * np.linspace(3, -1.5, 600).clip(0, 1)[:, None, None]).astype(np.uint8)
    assert find_scan_area(shadowed).y1 < 420
    assert {follower.update(shadowed) for _ in range(30)} == {area}


def test_the_outline_reaches_the_network_and_survives_copying():
    plain, detector = screen(SHAPES["convex"]), load_detector(backend="onnxruntime")
    named = plain.copy()
    write(named, NAME, (150, 110))
    area = find_scan_area(named)
    assert not np.array_equal(Region(*area).crop(named), Region(*area).crop(plain))
    for twin in (pickle.loads(pickle.dumps(area)), copy.deepcopy(area)):
        np.testing.assert_array_equal(twin.crop(named), area.crop(plain))
    np.testing.assert_array_equal(*(detector(p, area=area, min_score=0).scores for p in (plain, named)))


@needs_real_data
def test_names_planted_on_real_screens_are_left_out():
    for image in read_coco(SHARED / "data" / "ddti" / "val.json").images[::4]:
        picture = cv2.imread(str(image.path))
        scan = shown(find_scan_area(picture), picture)
        ink = plant_names(picture, rectangle(*find_scan_area(picture))[:360, :560], scale=0.3)
        kept = shown(find_scan_area(jpeg(picture, 85)), picture)
        assert not (kept & ink).any(), image.path
        assert kept[scan].mean() > 0.97, image.path


@needs_real_data
@pytest.mark.parametrize(
    ("name", "tissue", "writing", "doppler"),
    [
        ("JPGLosslessP14SV1_1s_1f_8b", (650, 450), (820, 322), False),
        ("OBXXXX1A_rle_2frame", (460, 120), (460, 45), False),
        ("US1_J2KR", (320, 320), (40, 95), True),
        ("color-pl", (100, 60), (250, 5), True),
        ("examples_palette", (460, 120), (460, 45), False),
        ("examples_ybr_color", (160, 185), (160, 233), False),
    ],
)
def test_real_dicom_screens(name, tissue, writing, doppler):
    dataset = pydicom.dcmread(SHARED / "data" / "dicom" / "ultrasound" / f"{name}.dcm")
    picture = pixel_array(dataset, index=0)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        picture = (apply_color_lut(picture, dataset) >> 8).astype(np.uint8)
    picture = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR if picture.ndim == 3 else cv2.COLOR_GRAY2BGR)
    area = find_scan_area(picture)
    assert shown(area, picture)[tissue[::-1]]
    assert not shown(area, picture)[writing[::-1]]
    assert shows_doppler(area.crop(picture)) == doppler
