"""What an upload may hold, and what it may not make the server open."""

import asyncio
import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest

from demo import limits
from demo.uploads.opening import admit, open_ct, open_ultrasound
from demo.uploads.receiving import receive
from models.errors import UserError
from realtime.sources.choice import open_source
from tests.ct.chest import some_slices
from tests.ct.files import noise, write_dicom, write_volume
from tests.realtime.dicom_files import write_ultrasound
from tests.support import sweep, write_video

PNG = cv2.imencode(".png", np.zeros((8, 8), np.uint8))[1].tobytes()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "upload").mkdir()
    return tmp_path / "upload"


def send(folder, files, listing=None, chunk_bytes=7):
    listing = listing or [(name, len(content)) for name, content in files.items()]
    body = json.dumps(listing).encode() + b"\n" + b"".join(files.values())

    async def chunks():
        for start in range(0, len(body), chunk_bytes):
            yield body[start : start + chunk_bytes]

    asyncio.run(receive(chunks(), folder))


def write_zip(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, words):
    with pytest.raises(UserError, match=words):
        admit(folder)
    assert not folder.exists()


def test_files_arrive_whole_and_stay_in_their_folder(tmp_path):
    files = {"a/1.dcm": b"first\n" * 9, "../up": b"", str(tmp_path / "abs"): b"x", "..\\..\\win\0": b"yz"}
    send(tmp_path / "upload", files)
    expected = {"a/1.dcm": b"first\n" * 9, "up": b"", str(tmp_path / "abs")[1:]: b"x", "win?": b"yz"}
    assert contents(tmp_path) == {f"upload/{name}": content for name, content in expected.items()}


@pytest.mark.parametrize(
    ("listing", "words"),
    [
        ([("a", 2 * limits.GIB + 1)], "over the limit of 2 GiB"),
        ([(str(number), 0) for number in range(limits.FILES + 1)], "5,000 files"),
        ([("a", 100)], "cut off"),
        ([("a", -1)], "cannot be read"),
        ([("a" * 300, 1)], "cannot be saved"),
    ],
)
def test_a_refused_upload_leaves_nothing(tmp_path, listing, words):
    with pytest.raises(UserError, match=words):
        send(tmp_path / "upload", {"a": b"short"}, listing, chunk_bytes=2**16)
    assert not list(tmp_path.iterdir())


def test_an_upload_may_not_fill_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SPARE_DISK_GIB", 2**30)
    with pytest.raises(UserError, match="disk is too full"):
        send(tmp_path / "upload", {"a": b"x"})


def test_a_zip_can_neither_link_nor_climb_out(tmp_path, folder):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    write_zip(folder / "exam.ZIP", {link: str(tmp_path), "../../up": b"1", "__MACOSX/._a.png": b"junk"})
    admit(folder)
    assert contents(tmp_path) == {"upload/exam/link": bytes(tmp_path), "upload/exam/up": b"1"}


def test_zips_are_measured_together_before_any_is_unpacked(folder, monkeypatch):
    monkeypatch.setattr(limits, "GIB", 1000)
    for name in ("a.zip", "b.zip"):
        write_zip(folder / name, {"zeros": bytes(2001)})
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    assert_refused(folder, "unpacks to over the limit of 4 GiB")


def test_a_zip_of_too_many_files_is_refused(folder):
    write_zip(folder / "a.zip", dict.fromkeys(map(str, range(limits.FILES + 1)), b""), zipfile.ZIP_STORED)
    assert_refused(folder, "5,000 files")


def test_a_zips_huge_index_is_not_even_read(folder, monkeypatch):
    write_zip(folder / "a.zip", {f"{number:060000}/": b"" for number in range(150)}, zipfile.ZIP_STORED)
    monkeypatch.setattr(zipfile, "ZipInfo", None)
    assert_refused(folder, "5,000 files")


@pytest.mark.parametrize(
    ("members", "method", "words"),
    [
        ({"inner.zip": b"PK"}, zipfile.ZIP_STORED, "within a zip"),
        ({"a": b"1"}, zipfile.ZIP_BZIP2, "unusual compression"),
        ({}, zipfile.ZIP_STORED, "holds no files"),
        ({"a.mhd": b"NDims = 3\nElementDataFile = ../b.raw\n"}, zipfile.ZIP_STORED, "another folder"),
    ],
)
def test_zips_that_are_refused(folder, members, method, words):
    write_zip(folder / "a.zip", members, method)
    assert_refused(folder, words)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.mhd", "ElementDataFile = {outside}"),
        ("a.MHA", "  ElementDataFile: {outside}"),
        ("a.mhd", "ElementDataFile = ../outside.raw"),
        ("a.mhd", "ElementDataFile =\n{outside}"),
        ("a.mhd", "ElementDataFile = LIST\n{outside}"),
        ("a.mhd", "ElementDataFile = s%d.raw 1 4 1"),
        ("a.mhd", "Comment =\nElementDataFile = LOCAL\n" + "Name = x\n" * 9000 + "ElementDataFile = {outside}"),
        ("a.nhdr", "data file: {outside}"),
        ("a.nrrd", "DataFile: ../outside.raw"),
        ("a.nhdr", "data file: SKIPLIST 2\n0 {outside}"),
        ("a.nhdr", "data file: -"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_header_may_name_only_a_file_beside_it(tmp_path, folder, name, line):
    (folder / name).write_text(f"NDims = 3\n{line.format(outside=tmp_path / 'outside.raw')}\n")
    assert_refused(folder, "another folder")


@pytest.mark.parametrize("name", ["Chest 1.mhd", "é.mhd", "a.mha", "a.nrrd", "a.nhdr", "a.nii.gz"])
def test_ordinary_volumes_are_admitted(folder, name):
    write_volume(noise(), folder / name)
    admit(folder)
    with pytest.raises(UserError, match="no lungs"):  # so it was read
        open_ct(folder)


def test_a_volume_that_would_inflate_past_the_limit_is_not_read(folder, monkeypatch):
    monkeypatch.setattr(limits, "SCAN_VOXELS", 100)
    write_volume(noise(), folder / "a.nii.gz")
    with pytest.raises(UserError, match="the limit is 100;"):
        open_ct(folder)


@pytest.mark.parametrize("name", ["list.m3u8", "list.mp4", "list.dcm"])
@pytest.mark.parametrize(
    "playlist",
    ["#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n", "ffconcat version 1.0\nfile {}\n"],
)
def test_a_playlist_is_not_followed(tmp_path, folder, name, playlist):
    outside = write_video(tmp_path / "outside.ts", [np.zeros((16, 16), np.uint8)] * 2)
    (folder / name).write_text(playlist.format(outside))
    admit(folder)
    with pytest.raises(UserError, match=r"not a video|damaged"):
        open_ultrasound(folder)


def test_a_picture_must_be_one(folder):
    (folder / "a.png").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n")
    assert_refused(folder, "not a picture")


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.avi", "clip.ts", "clip.mov"])
def test_clips_open_under_their_own_name(folder, name):
    write_video(folder / name, [screen[200:264, 400:464].copy() for screen in sweep(5)])
    source = open_ultrasound(folder)
    assert (source.info.name, len(list(source.frames()))) == (name, 5)


def test_zipped_pictures_open(folder):
    write_zip(folder / "exam.zip", {"exam/2.png": PNG, "exam/10.png": PNG, "exam/Thumbs.db": b"?"})
    admit(folder)
    assert [frame.name for frame in open_ultrasound(folder).frames()] == ["2.png", "10.png"]


def test_ultrasound_dicom_opens_as_it_does_for_a_run(folder):
    write_ultrasound(folder / "IM0001", sweep(2))
    assert open_ultrasound(folder).info.frame_count == open_source(folder).info.frame_count == 2
    with pytest.raises(UserError, match="holds no CT scan"):
        open_ct(folder)


def test_a_ct_scan_is_sent_to_its_tab_and_taken_one_at_a_time(tmp_path, folder):
    write_dicom(some_slices(slice(40, 50)), tmp_path / "series")
    shutil.make_archive(folder / "chest", "zip", tmp_path / "series")
    admit(folder)
    assert open_ct(folder).info.frame_count == 10
    with pytest.raises(UserError, match="in the CT tab"):
        open_ultrasound(folder)
    write_volume(noise(), folder / "other.nii")
    with pytest.raises(UserError, match="holds 2 scans"):
        open_ct(folder)
