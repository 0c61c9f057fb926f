"""Reads any kind of picture or scan with any kind of mask."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.errors import UserError
from realtime.ct.reading.protocol import Series
from realtime.ct.reading.studies import find_studies
from realtime.ct.scan import Scan
from realtime.sources.pictures import PICTURE_SUFFIXES, to_eight_bits
from trainer.importers.classes import Classes
from trainer.importers.ct_slices import labelled_scan
from trainer.importers.dicom_files import DicomFile
from trainer.importers.picture_file import size_mismatch
from trainer.importers.picture_masks import Segments, mask_boxes, read_mask, read_masked
from trainer.importers.records import Contents, Picture
from trainer.importers.ultrasound_dicom import labelled_frames
from trainer.importers.volume_masks import LabelMap, affine_of, read_grid, read_label_maps


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


@dataclass(frozen=True)
class MaskReader:
    legend: dict[str, str]
    classes: Classes
    negatives: int

    def file(self, path: Path, masks: list[Path], dicom: DicomFile | None, uid: str | None) -> Contents:
        if is_picture(path):
            return read_masked(path, self._flat_segments(masks))
        if dicom and dicom.modality == "US":
            return labelled_frames(path, dicom.size, self._segments(masks))
        try:
            return self.scan(_series_in(path), masks, uid)
        except UserError:
            if dicom or len(slices := read_grid(path).layers[0]) > 1 or slices.min() < 0:
                raise
        return self._stored_picture(slices[0], masks)

    def scan(self, series: Series, masks: list[Path], uid: str | None = None) -> Contents:
        scan = Scan.of(series)
        maps = [layer for path in masks for layer in self._label_maps(path, series)]
        return labelled_scan(scan, uid or series.uid, maps, self.classes, self.negatives)

    def _stored_picture(self, pixels: np.ndarray, masks: list[Path]) -> Contents:
        """A volume file of one slice that is not in Hounsfield units."""
        segments, picture = self._flat_segments(masks), to_eight_bits(pixels)
        if others := {mask.shape for _, mask in segments} - {picture.shape}:
            raise size_mismatch(picture.shape[::-1], others.pop()[::-1])
        return Contents([Picture(picture, mask_boxes(segments), 0)], picture)

    def _label_maps(self, path: Path, series: Series) -> list[LabelMap]:
        if not is_picture(path):
            return read_label_maps(path, self.legend)
        stored, segments = series.read(), self._segments([path])  # a picture has no place but that of its slice
        if (shape := segments[0][1].shape) != stored.hu.shape:
            raise size_mismatch(stored.hu.shape[::-1], shape[::-1])
        return [LabelMap(mask.view(np.uint8), affine_of(stored), {1: name}) for name, mask in segments if mask.any()]

    def _flat_segments(self, masks: list[Path]) -> Segments:
        segments = self._segments(masks)
        if any(len(mask) > 1 for _, mask in segments):
            raise UserError("it is one picture, but its mask has several slices; give the mask's own scan")
        return [(name, mask[0]) for name, mask in segments]

    def _segments(self, masks: list[Path]) -> Segments:
        """Each [slices, rows, columns], by index rather than by place. One that marks no nodule is empty."""
        segments = []
        for path in masks:
            if is_picture(path):
                segments += [(name, mask[None]) for name, mask in read_mask(path, self.legend)]
            else:
                for values, _, names in read_label_maps(path, self.legend):
                    segments += [(name, values == value) for value, name in names.items()] or [("", values > 0)]
        return [
            (name, np.zeros_like(mask) if mask.any() and self.classes.is_background(name) else mask)
            for name, mask in segments
        ]


def _series_in(path: Path) -> Series:
    for study in find_studies(path):
        if not study.series:
            raise UserError(study.refusal)
        return study.series[0]
    raise UserError("it holds no CT image; remove it")
