"""Every encoding of ultrasound DICOM gives the picture that a viewer shows."""

import io
import tracemalloc
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from models.errors import UserError
from realtime.sources.choice import open_source
from tests.realtime.dicom_files import compress, frames_of, greys, jpeg, jpeg_loop, save, ultrasound, write_ultrasound
from tests.support import SHARED, needs_real_data, write_video

COLOURS = np.array([[(220, 30, 20), (20, 200, 40)], [(30, 50, 230), (128, 128, 128)]], np.uint8)
RGB = COLOURS.repeat(16, axis=0).repeat(32, axis=1)
YBR = convert_color_space(RGB, "RGB", "YBR_FULL")
RAMP = np.arange(256, dtype=np.uint8).reshape(8, 32)
PALETTE = np.random.default_rng(0).integers(0, 256, (256, 3))
SPECKLE = list(np.random.default_rng(0).integers(0, 256, (6, 48, 64), np.uint8))


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def shown(tmp_path):
    def picture(dataset):
        (frame,) = frames_of(save(dataset, tmp_path / "still.dcm"))
        assert frame.image.dtype == np.uint8
        assert frame.image.flags.c_contiguous
        return frame.image

    return picture


def assert_colours(image, name=""):
    np.testing.assert_allclose(image[8::16, 16::32].astype(int), COLOURS[..., ::-1], atol=3, err_msg=name)


def run_length(dataset):
    dataset.compress(uid.RLELossless)
    return dataset


def jpeg_2000(picture, **options):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG2000", **{"no_jp2": True} | options)
    return file.getvalue()


def without_first_segment(data):
    return data[:2] + data[4 + int.from_bytes(data[4:6]) :]


def unmarked_rgb_jpeg():
    """Its components are RGB, though numbered as YCbCr's are."""
    data = without_first_segment(jpeg(RGB, keep_rgb=True))
    return data.replace(b"R\x11\0G\x11\0B\x11\0", b"\1\x11\0\2\x11\0\3\x11\0").replace(b"R\0G\0B\0", b"\1\0\2\0\3\0")


def test_uncompressed_and_run_length_colours(shown):
    pairs = YBR.reshape(-1, 6)[:, [0, 3, 1, 2]].tobytes()
    for name, dataset in {
        "RGB": ultrasound([RGB]),
        "implicit": ultrasound([RGB], uid.ImplicitVRLittleEndian),
        "big-endian": ultrasound([RGB], uid.ExplicitVRBigEndian),
        "deflated": ultrasound([RGB], uid.DeflatedExplicitVRLittleEndian),
        "planar": ultrasound([RGB], PlanarConfiguration=1, PixelData=RGB.transpose(2, 0, 1).tobytes()),
        "12 bits": ultrasound([RGB.astype(np.uint16) << 4], BitsStored=12),
        "YBR": ultrasound([YBR], PhotometricInterpretation="YBR_FULL"),
        "YBR 4:2:2": ultrasound([YBR], PhotometricInterpretation="YBR_FULL_422", PixelData=pairs),
        "RLE": run_length(ultrasound([RGB])),
        "RLE YBR": run_length(ultrasound([YBR], PhotometricInterpretation="YBR_FULL")),
        "RLE 16 bits": run_length(ultrasound([RGB.astype(np.uint16) << 8])),
    }.items():
        assert_colours(shown(dataset), name)


@pytest.mark.parametrize("header", ["RGB", "YBR_FULL", "YBR_FULL_422"])
def test_a_jpegs_markers_win_and_the_header_decides_without_them(shown, header):
    unmarked = unmarked_rgb_jpeg() if header == "RGB" else without_first_segment(jpeg(RGB, subsampling="4:4:4"))
    for name, data in {
        "JFIF 4:4:4": jpeg(RGB, subsampling="4:4:4"),
        "JFIF 4:2:0": jpeg(RGB, subsampling="4:2:0"),
        "only subsampled": without_first_segment(jpeg(RGB, subsampling="4:2:2")),
        "Adobe RGB": jpeg(RGB, keep_rgb=True),
        "unmarked": unmarked,
    }.items():
        assert_colours(shown(ultrasound([RGB], uid.JPEGBaseline8Bit, [data], PhotometricInterpretation=header)), name)


def test_lossless_jpeg_jpeg_ls_and_jpeg_2000_colours(tmp_path):
    for name, (header, data) in {
        "RCT": ("YBR_RCT", jpeg_2000(RGB, mct=1)),
        "ICT": ("YBR_ICT", jpeg_2000(RGB, mct=1, irreversible=True)),
        "RCT called YBR": ("YBR_FULL", jpeg_2000(RGB, mct=1)),
        "YBR": ("YBR_FULL", jpeg_2000(YBR, mct=0)),
        "RGB in JP2": ("RGB", jpeg_2000(RGB, mct=0, no_jp2=False)),
    }.items():
        save(ultrasound([RGB], uid.JPEG2000, [data], PhotometricInterpretation=header), tmp_path / name)
    for syntax in (uid.JPEGLosslessSV1, uid.JPEGLSLossless):
        for header, picture in (("RGB", RGB), ("YBR_FULL", YBR)):
            name = f"{syntax.keyword} {header}"
            write_ultrasound(tmp_path / name / name, [picture], PhotometricInterpretation=header)
            compress(tmp_path / name, syntax)
    frames = frames_of(tmp_path)
    assert len(frames) == 9
    for frame in frames:
        assert_colours(frame.image, frame.name)


def with_palette(indices, descriptor, tables, prefix="", **options):
    dataset = ultrasound([indices], PhotometricInterpretation="PALETTE COLOR", **options)
    for colour, table in zip(("Red", "Green", "Blue"), tables, strict=True):
        dataset.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", descriptor)
        dataset.add_new(f"{prefix}{colour}PaletteColorLookupTableData", "OW", table.tobytes())
    return dataset


def test_palettes(shown):
    long_table = np.zeros((2**16, 3), np.uint8)
    long_table[1000:1256] = PALETTE
    for name, dataset in {
        "16 bits": with_palette(RAMP, [256, 0, 16], (PALETTE.T << 8).astype("<u2")),
        "8 bits": with_palette(RAMP, [256, 0, 8], PALETTE.T.astype("u1")),
        "8 bits in words": with_palette(RAMP, [256, 0, 8], PALETTE.T.astype("<u2")),
        "big-endian": with_palette(
            RAMP, [256, 0, 16], (PALETTE.T << 8 | 7).astype(">u2"), syntax=uid.ExplicitVRBigEndian
        ),
        "offset": with_palette(RAMP + np.uint16(1000), [256, 1000, 8], PALETTE.T.astype("u1")),
        "65,536 entries": with_palette(RAMP + np.uint16(1000), [0, 0, 8], long_table.T),
    }.items():
        np.testing.assert_array_equal(shown(dataset), PALETTE[RAMP][..., ::-1], name)


def test_a_segmented_palette_and_a_grey_one(shown):
    rising, falling = np.array([[0, 1, 0, 1, 255, 65535], [0, 1, 65535, 1, 255, 0]], "<u2")
    image = shown(with_palette(RAMP, [256, 0, 16], [rising, rising, falling], "Segmented"))
    np.testing.assert_array_equal(image, np.dstack([~RAMP, RAMP, RAMP]))
    np.testing.assert_array_equal(shown(with_palette(RAMP, [256, 0, 16], [falling] * 3, "Segmented")), ~RAMP)


def test_greys(shown):
    deep = RAMP.astype(np.uint16)
    for name, dataset in {
        "8 bits": ultrasound([RAMP]),
        "MONOCHROME1": ultrasound([~RAMP], PhotometricInterpretation="MONOCHROME1"),
        "deep MONOCHROME1": ultrasound([~(deep * 257)], PhotometricInterpretation="MONOCHROME1"),
        "12 bits": ultrasound([deep << 4 | 0xF000], BitsStored=12),
        "8 bits called 16": ultrasound([deep]),
        "window": ultrasound([deep * 2], WindowCenter=[356, 9], WindowWidth=[512, 9], RescaleIntercept=100),
        "signed": ultrasound([(deep.astype(np.int16) - 128) * 4], BitsStored=10),
        "RLE": run_length(ultrasound([deep << 4], BitsStored=12)),
    }.items():
        np.testing.assert_allclose(shown(dataset).astype(int), RAMP, atol=1, err_msg=name)


def test_frames_in_several_fragments_with_or_without_offsets(tmp_path):
    for has_offsets in (True, False):
        data = encapsulate([jpeg(picture) for picture in greys(3)], fragments_per_frame=5, has_bot=has_offsets)
        frames = frames_of(save(jpeg_loop(greys(3), PixelData=data), tmp_path / "loop.dcm"))
        np.testing.assert_array_equal([frame.image for frame in frames], greys(3))


@pytest.mark.parametrize(
    ("syntax", "name", "codec"),
    [
        (uid.MPEG2MPML, "a.m2v", "mpeg2video"),
        (uid.MPEG4HP41, "a.mp4", "libx264"),
        (uid.MPEG4HP41F, "a.h264", "libx264"),
    ],
)
def test_video_transfer_syntaxes(tmp_path, syntax, name, codec):
    pictures = greys(12, (48, 64))
    data = write_video(tmp_path / name, pictures, codec=codec).read_bytes()
    path = save(ultrasound(pictures, syntax, [data[:100], data[100:]], FrameTime=20), tmp_path / "loop.dcm")
    frames = frames_of(path)
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(12) * 0.02)
    assert [frame.image.mean() for frame in frames] == pytest.approx([each.mean() for each in pictures], abs=3)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(UserError, match=r"^cannot read loop\.dcm: it is cut off"):
        frames_of(path)


LOOPS = {
    "uncompressed": ultrasound,
    "deflated": lambda pictures: ultrasound(pictures, uid.DeflatedExplicitVRLittleEndian),
    "RLE": lambda pictures: run_length(ultrasound(pictures)),
    "JPEG": jpeg_loop,
    "JPEG 2000": lambda pictures: ultrasound(pictures, uid.JPEG2000Lossless, list(map(jpeg_2000, pictures))),
}


@pytest.mark.parametrize("kind", LOOPS)
def test_a_cut_off_loop_gives_its_frames_and_then_an_error(tmp_path, kind):
    path, frames = save(LOOPS[kind](SPECKLE), tmp_path / "loop.dcm"), []
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(UserError, match=r"^cannot read loop\.dcm: it is cut off.*: 4\)$"):
        frames.extend(open_source(path).frames())
    np.testing.assert_allclose(np.array([frame.image for frame in frames], int), SPECKLE[:4], atol=12)


def test_a_corrupt_frame_is_never_made_up_and_stops_only_its_own_file(tmp_path):
    for name, syntax, encode in (("1", uid.JPEGBaseline8Bit, jpeg), ("2", uid.JPEG2000Lossless, jpeg_2000)):
        encoded = list(map(encode, SPECKLE))
        encoded[2] = encoded[2][:1500] + b"\xff\xd9"
        save(ultrasound(SPECKLE, syntax, encoded), tmp_path / name)
    save(LOOPS["JPEG 2000"](SPECKLE[:1]), tmp_path / "3")
    frames = []
    with pytest.raises(UserError, match=r"read 1: .* read 2: "):
        frames.extend(open_source(tmp_path).frames())
    assert [frame.name for frame in frames] == list("11223")
    np.testing.assert_array_equal(frames[-1].image, SPECKLE[0])


def test_what_is_too_large_or_unsupported_is_refused_before_decoding(tmp_path):
    huge = jpeg_2000(RAMP).replace(b"\0\0\0\x20\0\0\0\x08", b"\0\0\xff\xff\0\0\xff\xff")
    for dataset, words in (
        (ultrasound([RAMP], Rows=9000, Columns=9000), "over the limit"),
        (ultrasound([RAMP], Rows=8000, Columns=8000, PixelAspectRatio=[2, 1]), "over the limit"),
        (ultrasound([RAMP], uid.JPEG2000, [huge]), "damaged"),
        (ultrasound([RAMP], NumberOfFrames=10**9, FrameTime=40), "cut off"),
        (ultrasound([RAMP], uid.JPEG2000MC, [b"data"]), "compressed as JPEG 2000 Part 2"),
        (ultrasound([RGB], PhotometricInterpretation="HSV"), "not supported"),
    ):
        with pytest.raises(UserError, match=words):
            frames_of(save(dataset, tmp_path / "a.dcm"))


@pytest.mark.parametrize("kind", ["uncompressed", "deflated", "RLE", "JPEG"])
def test_a_long_zipped_loop_is_never_held_in_memory(tmp_path, kind):
    speckle = cv2.resize(SPECKLE[0], (200, 150))
    dataset = LOOPS[kind]([speckle])
    dataset.NumberOfFrames, dataset.FrameTime = 200, 40
    # After the table of offsets, if there is one, comes the one frame.
    start = 8 + int.from_bytes(dataset.PixelData[4:8], "little") if kind in ("RLE", "JPEG") else 0
    dataset.PixelData = dataset.PixelData[:start] + dataset.PixelData[start:] * 200
    with zipfile.ZipFile(tmp_path / "exam.zip", "w") as archive:
        archive.write(save(dataset, tmp_path / "loop.dcm"), "loop.dcm")
    next(open_source(tmp_path / "exam.zip").frames())  # imports
    tracemalloc.start()
    try:
        assert sum(1 for _ in open_source(tmp_path / "exam.zip").frames()) == 200
        assert tracemalloc.get_traced_memory()[1] < len(dataset.PixelData) / 4
    finally:
        tracemalloc.stop()


@needs_real_data
@pytest.mark.parametrize("path", sorted(SHARED.glob("data/dicom/ultrasound/*.dcm")), ids=lambda path: path.stem)
def test_real_files_agree_with_itk(path):
    import SimpleITK as sitk

    pictures, expected = (
        np.stack([frame.image for frame in frames_of(path)]),
        sitk.GetArrayFromImage(sitk.ReadImage(path)),
    )
    expected = expected >> 8 * (expected.itemsize - 1)
    expected = expected[..., ::-1] if expected.ndim == 4 else expected
    if path.stem == "color-pl":  # its pixels are 4:3
        expected = cv2.resize(expected[0].copy(), (256, 160))[None]
    assert np.abs(pictures.astype(int) - expected).mean() <= (0.1 if "ybr" in path.stem else 0)
