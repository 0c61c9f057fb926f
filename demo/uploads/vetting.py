"""Refuses files that would make a library open another: a playlist, or a header that names a path."""

import mmap
import re
from pathlib import Path

import av
from PIL import Image

from models.errors import UserError
from realtime.ct.reading.formats import volume_suffix
from realtime.sources.pictures import PICTURE_SUFFIXES

VIDEO_FORMATS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,ogg,gif,mxf,dv,h264,hevc,m4v,mjpeg,yuv4mpegpipe"
PICTURE_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM")  # Pillow hands some others to other programs
_NEIGHBOUR = rb"[ \t]*(?!LIST|SKIPLIST)[\w\x80-\xff][^/\\:%\0\r\n]*(?:\r?\n|\Z)"  # one file, in the same folder
_META_ELSEWHERE = re.compile(rb"ElementDataFile(?![ \t]*=%b)" % _NEIGHBOUR)
_NRRD_ELSEWHERE = re.compile(rb"(?i:data ?file)\s*:(?!%b)" % _NEIGHBOUR)
_NRRD_HEADER_END = re.compile(rb"\n\r?\n")


def vet_file(path: Path) -> None:
    name = path.name.lower()
    if name.endswith(".zip"):
        raise UserError(f"{path.name} is a zip within a zip; upload it by itself")
    if name.endswith(PICTURE_SUFFIXES):
        _vet_picture(path)
    elif (suffix := volume_suffix(name)) and not suffix.startswith(".nii") and path.stat().st_size:
        _vet_header(path, is_nrrd=suffix in (".nrrd", ".nhdr"))


def vet_video(path: Path) -> None:
    """FFmpeg tells a format by its content, and checks the list before it follows anything."""
    try:
        av.open(path, options={"format_whitelist": VIDEO_FORMATS, "protocol_whitelist": "file"}).close()
    except av.FFmpegError as error:
        raise UserError(
            f"{path.name} is not a video, a picture or DICOM, or it is cut off; check that it opens on your computer"
        ) from error


def _vet_picture(path: Path) -> None:
    try:
        Image.open(path, formats=PICTURE_FORMATS).close()
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise UserError(f"{path.name} is damaged, too large or not a picture; save it as PNG or JPEG") from error


def _vet_header(path: Path, is_nrrd: bool) -> None:
    """Every mention counts, wherever it stands, so this need not parse the header as ITK does."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if is_nrrd:
            end = _NRRD_HEADER_END.search(content)
            elsewhere = bool(_NRRD_ELSEWHERE.search(content, 0, end.end() if end else len(content)))
        else:
            elsewhere = bool(_META_ELSEWHERE.search(content))
    if elsewhere:
        raise UserError(
            f"{path.name} keeps its voxels in several files or another folder; save it as one MHA, NRRD or NIfTI file"
        )
