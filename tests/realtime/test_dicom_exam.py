"""Ultrasound DICOM's timing and scale, and whole exams."""

import dataclasses
import logging
import math
import shutil

import cv2
import numpy as np
import pytest
from pydicom import config, uid

from models.errors import UserError
from realtime.calibration import size_mm
from realtime.sources.choice import ct_studies, open_source
from tests.ct.files import noise, write_dicom
from tests.realtime.dicom_files import (
    IDENTITY,
    M_MODE,
    SPECTRAL,
    WAVEFORM,
    frames_of,
    greys,
    item,
    jpeg_loop,
    region,
    save,
    write_ultrasound,
)
from tests.support import SHARED, needs_real_data

SCREEN = np.zeros((300, 400), np.uint8)
BOX = (100, 100, 140, 120)
REPORT = {"SOPClassUID": uid.ComprehensiveSRStorage, "Modality": "SR", "Rows": None, "PixelData": None}


def per_frame(sequence, keyword, values):
    return {"PerFrameFunctionalGroupsSequence": [item(**{sequence: [item(**{keyword: each})]}) for each in values]}


@pytest.mark.parametrize(
    ("tags", "times_ms"),
    [
        ({"FrameTime": 20, "CineRate": 10}, [0, 20, 40, 60]),
        ({"FrameTimeVector": [0, 10, 50, 20], "FrameTime": 27}, [0, 10, 60, 80]),
        ({"FrameTimeVector": [0, 10, 50, 20], "FrameTime": 27, "FrameIncrementPointer": 0x00181063}, [0, 27, 54, 81]),
        ({"FrameTimeVector": [0, 10, 0, 30]}, [0, 10, 30, 60]),
        ({"FrameTimeVector": [0, 10]}, [0, 10, 20, 30]),
        ({"FrameTime": 0, "CineRate": 10, "RecommendedDisplayFrameRate": 5}, [0, 100, 200, 300]),
        ({"FrameTimeVector": [0, 0, 0, 0], "RecommendedDisplayFrameRate": 5}, [0, 200, 400, 600]),
        (per_frame("TemporalPositionSequence", "TemporalPositionTimeOffset", [1, 1.1, 1.3, 2]), [0, 100, 300, 1000]),
        (
            per_frame(
                "FrameContentSequence",
                "FrameReferenceDateTime",
                ["20200101235959.9", "20200101235959.95", "20200102000000", "20200102000000.2"],
            ),
            [0, 50, 100, 300],
        ),
    ],
)
def test_a_loop_has_its_own_timing(tmp_path, tags, times_ms):
    frames = frames_of(write_ultrasound(tmp_path / "loop", greys(4), **{"FrameTime": None} | tags))
    assert [1000 * frame.time_s for frame in frames] == pytest.approx(times_ms)
    assert {(frame.still, frame.name) for frame in frames} == {(False, None)}


def test_a_few_untimed_frames_are_stills_and_many_are_a_loop(tmp_path, caplog):
    few = frames_of(write_ultrasound(tmp_path / "few", greys(2), FrameTime=None))
    assert [(frame.still, frame.name, frame.time_s) for frame in few] == [(True, "few", 0), (True, "few", 1)]
    last = frames_of(write_ultrasound(tmp_path / "many", greys(16), FrameTime=None))[-1]
    assert (last.still, last.time_s) == (False, pytest.approx(0.5))
    assert caplog.messages == ["many has no timing; taking it as 30 fps"]


@pytest.mark.parametrize("aspect", [(1, 1), (3, 2), (1, 2)])
def test_a_20_mm_target_measures_20_mm_in_regions_of_different_scales(tmp_path, aspect):
    screen, regions, stretch = SCREEN.copy(), [], aspect[0] / aspect[1]
    for x0, pixel_mm in ((0, 0.2), (200, 0.6)):
        regions.append(region(x0, 0, x0 + 199, 299, pixel_mm, PhysicalDeltaY=pixel_mm * stretch / 10))
        screen[20 : 20 + round(20 / pixel_mm / stretch), x0 + 20 : x0 + 20 + round(20 / pixel_mm)] = 255
    tags = {"SequenceOfUltrasoundRegions": regions, "PixelAspectRatio": list(aspect)}
    (frame,) = frames_of(write_ultrasound(tmp_path / "dual.dcm", [screen], **tags))
    _, left, right = cv2.connectedComponentsWithStats(np.uint8(frame.image > 127))[2]
    for x, y, width, height, _ in (left, right):
        assert width == pytest.approx(height, abs=2)
        assert size_mm((x, y, x + width, y + height), frame.calibration) == pytest.approx((20, 20), abs=0.5)
    assert size_mm((left[0], 20, right[0] + right[2], 50), frame.calibration) is None


WHOLE = (0, 0, 399, 299, 0.5)


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([region(*WHOLE)], (20, 10)),
        ([region(0, 0, 400, 300, 0.5)], (20, 10)),
        ([region(*WHOLE, PhysicalDeltaY=-0.1)], (20, 20)),
        ([region(*WHOLE), region(90, 90, 150, 150, 0.5, RegionDataType=2)], (20, 10)),
        ([region(*WHOLE), region(0, 90, 399, 150, 1, RegionSpatialFormat=WAVEFORM)], (20, 10)),
        ([region(*WHOLE), region(0, 150, 399, 299, 1, RegionSpatialFormat=SPECTRAL)], (20, 10)),
        ([region(0, 0, 199, 299, 0.5), region(200, 0, 900, 299, 1)], (20, 10)),
        ([region(*WHOLE), region(0, 90, 399, 299, 0.5, RegionSpatialFormat=SPECTRAL)], None),
        ([region(*WHOLE), region(90, 90, 150, 150, 0.3)], None),
        ([region(0, 0, 799, 599, 0.5), region(90, 90, 150, 150, 0.5, RegionDataType=2)], None),
        ([region(0, 0, 399, 301, 0.5)], None),
        ([region(*WHOLE, RegionSpatialFormat=M_MODE)], None),
        ([region(*WHOLE, RegionDataType=3)], None),
        ([region(*WHOLE, PhysicalUnitsXDirection=4)], None),
        ([region(*WHOLE, RegionLocationMaxX1=None)], None),
        *(([region(*WHOLE, PhysicalDeltaX=delta)], None) for delta in (None, 0.0, 1.0, math.nan)),
        ([], None),
    ],
)
def test_only_tissue_regions_that_fit_give_millimetres(tmp_path, regions, expected):
    tags = {"SequenceOfUltrasoundRegions": regions, "PixelSpacing": [0.1, 0.1]}
    (frame,) = frames_of(write_ultrasound(tmp_path / "a.dcm", [SCREEN], **tags))
    assert size_mm(BOX, frame.calibration) == pytest.approx(expected)


def test_an_enhanced_volumes_pixel_spacing_is_trusted(tmp_path):
    shared = [item(PixelMeasuresSequence=[item(PixelSpacing=[0.2, 0.1])])]
    tags = {"SOPClassUID": uid.EnhancedUSVolumeStorage, "SharedFunctionalGroupsSequence": shared}
    (frame,) = frames_of(write_ultrasound(tmp_path / "a.dcm", [SCREEN], **tags))
    assert (frame.image.shape, size_mm(BOX, frame.calibration)) == ((600, 400), pytest.approx((4, 2)))


@needs_real_data
def test_real_regions_match_the_scanners_caliper_or_report_pixels():
    folder = SHARED / "data/dicom/ultrasound"
    caliper = size_mm((459, 291, 498, 302), frames_of(folder / "OBXXXX1A_rle_2frame.dcm")[0].calibration)
    assert math.hypot(*caliper) == pytest.approx(10.6, abs=0.2)  # the screen says 1.06 cm
    for name in ("examples_palette.dcm", "examples_ybr_color.dcm"):
        assert frames_of(folder / name)[0].calibration == ()


@pytest.fixture
def exam(tmp_path):
    folder = tmp_path / "disc"
    patient = folder / "DICOM" / IDENTITY["PatientName"]
    capture = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PatientName": "Quixote^Dulcinea^^"}
    write_ultrasound(patient / "B" / "IM1", greys(1), SeriesNumber=1, InstanceNumber=2)
    save(jpeg_loop(greys(3), SeriesNumber=1, InstanceNumber=10), patient / "B" / "IM0")
    write_ultrasound(patient / "A" / "IM1", greys(2), SeriesNumber=2)
    write_ultrasound(patient / "A" / "IM2", greys(1), SeriesNumber=3, **capture)
    write_ultrasound(patient / "SR1", greys(1), **REPORT | {"StudyInstanceUID": "1.2.3"})
    write_ultrasound(patient / "RAW1", greys(1), **REPORT | {"SOPClassUID": uid.RawDataStorage, "Modality": "US"})
    for name in ("DICOMDIR", "README.TXT", "logo.png", "cover.jpg"):
        (folder / name).write_text("not a scan")
    return folder


NAMES = ["IM1", "IM0", "IM0", "IM0", "IM1 (2)", "IM1 (2)", "IM2"]


def test_an_exam_as_a_scanner_exports_it(exam, tmp_path, caplog):
    for path in (exam, exam / "DICOMDIR", shutil.make_archive(tmp_path / "exam", "zip", exam)):
        assert ct_studies(path) == []
        source = open_source(path, None, [])
        assert (source.info.frame_count, source.info.default_model) == (7, "ultrasound")
        frames = list(source.frames())
        assert [frame.name for frame in frames] == NAMES
        assert [frame.still for frame in frames] == [True, *[False] * 5, True]
        assert [frame.time_s for frame in frames] == pytest.approx([0, 1, 1.04, 1.08, 2.08, 2.12, 3.12])
    assert not caplog.messages


@pytest.mark.parametrize("kept_bytes", [0, 140, 400, 560, 750, -20])
def test_a_bad_file_hides_no_other_and_is_named(exam, kept_bytes):
    bad, frames = write_ultrasound(exam / "DICOM" / "bad.dcm", greys(1)), []
    bad.write_bytes(bad.read_bytes()[:kept_bytes])
    with pytest.raises(UserError, match=r"^cannot read bad\.dcm: it is cut off or damaged; copy or export it again$"):
        frames.extend(open_source(exam).frames())
    assert [frame.name for frame in frames] == NAMES
    with pytest.raises(UserError, match=r"bad\.dcm: it is cut off"):
        frames_of(bad)


def test_other_modalities_are_left_out_aloud(exam, caplog):
    write_ultrasound(exam / "MG1", greys(1), SOPClassUID=uid.SecondaryCaptureImageStorage, Modality="MG")
    assert [frame.name for frame in frames_of(exam)] == NAMES
    assert caplog.messages == ["files left out as not ultrasound: 1"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"PatientID": "another"}),
        ({}, {"PatientName": "PANZA^SANCHO"}),
        ({"PatientID": "", "PatientName": ""}, {"PatientID": "", "PatientName": "", "StudyInstanceUID": "1.2.3"}),
    ],
)
def test_several_patients_are_refused(tmp_path, first, second):
    write_ultrasound(tmp_path / "a" / "IM1", greys(1), **first)
    write_ultrasound(tmp_path / "b" / "IM1", greys(1), **second)
    with pytest.raises(UserError, match=r"2 patients.*give one patient's folder"):
        open_source(tmp_path)


@pytest.mark.filterwarnings("error")
def test_no_dicom_text_gets_out_even_when_it_is_malformed(exam, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    name, said = IDENTITY["PatientName"], []
    with config.disable_value_validation():
        write_ultrasound(exam / "1", greys(1), StudyInstanceUID=name, SOPClassUID=name)
        write_ultrasound(exam / "2", greys(1), PhotometricInterpretation=name)
    source = open_source(exam)
    with pytest.raises(UserError, match=r"^2 stores") as error:
        said.extend(dataclasses.replace(frame, image=None) for frame in source.frames())
    assert len(said) == 8
    text = repr((said, source.info, error.value, caplog.text, capfd.readouterr()))
    assert not [value for value in IDENTITY.values() if value in text]


def test_a_ct_batch_skips_ultrasound_with_a_reason(tmp_path):
    write_dicom(noise(), tmp_path / "a")
    write_ultrasound(tmp_path / "b" / "IM1", greys(1))
    ct, ultrasound = ct_studies(tmp_path)
    assert (len(ct.series), ultrasound.series, ultrasound.damaged) == (1, (), False)
    assert "ultrasound, not CT" in ultrasound.refusal


def test_pictures_beside_their_dicom_are_taken_but_not_a_logo_above_it(tmp_path, caplog):
    write_ultrasound(tmp_path / "exam" / "1.dcm", greys(1))
    for folder in (tmp_path, tmp_path / "exam"):
        cv2.imwrite(str(folder / "1.png"), SCREEN)
    assert open_source(tmp_path).info.kind == "ultrasound DICOM"
    assert open_source(tmp_path / "exam").info.kind == "stills"
    assert "for millimetres" in caplog.text


def test_options_that_do_not_apply_are_refused(tmp_path):
    path = write_ultrasound(tmp_path / "loop.dcm", greys(2))
    for source in (path, tmp_path):
        with pytest.raises(UserError, match="own timing"):
            open_source(source, fps=10)
    for source in (path, tmp_path, "phantom", "phantom-ct", "rtsp://127.0.0.1/live"):
        with pytest.raises(UserError, match="--mode is for a capture device"):
            open_source(source, mode="1280x720")
