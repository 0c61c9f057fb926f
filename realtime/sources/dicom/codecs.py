"""A file's frames, decoded one at a time: BGR, or the stored values where there is one sample a pixel."""

import struct
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice, pairwise
from typing import IO, Any

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import as_pixel_options, get_decoder

from models.errors import UserError
from realtime.dicom.decoders import Decoders, Encoded, require_decodable, require_whole_jpeg
from realtime.sources.dicom.codestream import Codestream, read_codestream
from realtime.sources.dicom.colours import GREYS, JPEG_2000_TRANSFORMS, LUMA_CHROMA, PALETTE, RGB, samples_to_bgr
from realtime.sources.dicom.pixel_data import enter_pixel_data, fragments, jpeg_frames
from realtime.sources.protocol import MAX_FRAME_PIXELS

_PHOTOMETRICS = {1: (*GREYS, PALETTE), 3: (RGB, *LUMA_CHROMA, *JPEG_2000_TRANSFORMS)}  # by samples a pixel


class Codec:
    """Takes all that it needs from the header at once. `stream` stands at the Pixel Data element."""

    def __init__(self, name: str, dataset: Dataset, stream: IO[bytes]) -> None:
        self._name, self._stream, self._syntax = name, stream, dataset.file_meta.TransferSyntaxUID
        self._shape, self._samples = (dataset.Rows, dataset.Columns), dataset.SamplesPerPixel
        self._photometric, self._bits = dataset.PhotometricInterpretation, dataset.BitsStored
        if self._photometric not in _PHOTOMETRICS.get(self._samples, ()) or dataset.BitsAllocated not in (8, 16):
            raise UserError(f"{name} stores its pixels in a form that is not supported; export it as RGB or grey")
        if self._syntax not in uid.UncompressedTransferSyntaxes:
            require_decodable(name, self._syntax, self._bits)
        self._sample_bytes = dataset.BitsAllocated // 8
        vr, self._length = enter_pixel_data(dataset, stream)
        self._options: dict[str, Any] = {"planar_configuration": 0, **as_pixel_options(dataset)}
        self._options.pop("extended_offsets", None)
        self._options |= {"number_of_frames": 1, "pixel_keyword": "PixelData", "pixel_vr": vr}

    def frames(self, count: int, decoders: Decoders) -> Generator[np.ndarray]:
        """A damaged file raises, or gives fewer than `count`."""
        if self._syntax in uid.UncompressedTransferSyntaxes:
            yield from islice(self._uncompressed(), count)
        elif self._syntax == uid.RLELossless:
            yield from map(self._run_length, islice(fragments(self._stream), count))
        elif self._syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and self._bits == 8:
            yield from self._lossy_jpeg(count)
        else:
            with closing(decoders.decode(self._encoded(count))) as decoded:
                yield from (self._converted(pixels, luma_chroma=False) for _, pixels in decoded)

    def _uncompressed(self) -> Iterator[np.ndarray]:
        samples = 2 if self._photometric == "YBR_FULL_422" else self._samples
        frame_bytes = self._shape[0] * self._shape[1] * samples * self._sample_bytes
        for _ in range(self._length // frame_bytes):
            yield self._unpacked(self._stream.read(frame_bytes), self._syntax, self._options)

    def _run_length(self, data: bytes) -> np.ndarray:
        """Each segment is one byte of one sample, in PackBits, which Pillow decodes in C and pydicom in Python."""
        count, *offsets = struct.unpack_from("<16I", data)
        if count != self._samples * self._sample_bytes:
            raise ValueError("the segments do not match the header")
        size = self._shape[0] * self._shape[1], 1  # as one row, since runs may cross rows
        segments = (data[start:end] for start, end in pairwise([*offsets[:count], len(data)]))
        planes = [np.asarray(Image.frombytes("L", size, segment, "packbits", "L"))[0] for segment in segments]
        # Big-endian, since the high byte comes first.
        options = self._options | {"planar_configuration": 0, "pixel_vr": "OB"}
        if self._photometric in LUMA_CHROMA:
            options["photometric_interpretation"] = "YBR_FULL"  # never subsampled
        return self._unpacked(np.stack(planes, axis=-1).tobytes(), uid.ExplicitVRBigEndian, options)

    def _unpacked(self, data: bytes, syntax: uid.UID, options: dict[str, Any]) -> np.ndarray:
        pixels, _ = get_decoder(syntax).as_array(data, raw=True, **options)
        return self._converted(pixels, self._photometric in LUMA_CHROMA)

    def _lossy_jpeg(self, count: int) -> Iterator[np.ndarray]:
        """By FFmpeg, which is as fast as libjpeg-turbo, but refuses a corrupt frame instead of making it up."""
        import av
        from av.video.reformatter import VideoReformatter

        codec, reformatter = av.VideoCodecContext.create("mjpeg", "r"), VideoReformatter()
        codec.options, codec.thread_count = {"err_detect": "explode", "max_pixels": str(MAX_FRAME_PIXELS)}, 1
        for data, codestream in self._codestreams(count):
            (decoded,) = codec.decode(av.Packet(data))
            # FFmpeg goes by the markers and the subsampling. Where those say nothing, the header decides.
            if self._photometric == RGB and not codestream.transformed and decoded.format.name.endswith("444p"):
                yield self._converted(np.dstack(tuple(decoded.to_ndarray())), luma_chroma=False)
            else:
                target = "gray" if self._samples == 1 else "bgr24"
                yield np.ascontiguousarray(reformatter.reformat(decoded, format=target, threads=1).to_ndarray())

    def _encoded(self, count: int) -> Iterator[tuple[None, Encoded]]:
        """The decoders give RGB."""
        for data, codestream in self._codestreams(count):
            options = self._options | {"planar_configuration": 0}  # the codestream's order counts
            if self._syntax in uid.JPEG2000TransferSyntaxes and self._samples == 3 and codestream.transformed:
                options["photometric_interpretation"] = RGB  # the codec undoes its own transform
            data = data[codestream.start :]  # pydicom never returns from some damaged JP2 wrappers
            yield None, Encoded(self._name, self._syntax, data, options)

    def _codestreams(self, count: int) -> Iterator[tuple[bytes, Codestream]]:
        for data in islice(jpeg_frames(self._stream), count):
            require_whole_jpeg(data)
            codestream = read_codestream(data)
            if (codestream.height, codestream.width) != self._shape:  # only the header's size has been checked
                raise ValueError("the frame's size is not the header's")
            yield data, codestream

    def _converted(self, pixels: np.ndarray, luma_chroma: bool) -> np.ndarray:
        return pixels if self._samples == 1 else samples_to_bgr(pixels, self._bits, luma_chroma)
