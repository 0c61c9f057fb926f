"""Pictures, ultrasound DICOM or CT scans, each paired with its masks."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from realtime.ct.reading.formats import VOLUME_FORMATS
from realtime.ct.reading.protocol import Series
from realtime.ct.reading.studies import find_studies
from trainer.importers.classes import Classes
from trainer.importers.dicom_files import DicomFile, dicom_files
from trainer.importers.folder import Folder, sole_split, split_lists
from trainer.importers.legends import read_legend
from trainer.importers.mask_reader import MaskReader, is_picture
from trainer.importers.names import stem
from trainer.importers.pairing import masks_among, pair
from trainer.importers.records import Case


def cases(folder: Folder, classes: Classes, negatives: int) -> Iterator[Case]:
    folder.skip_pictures_in("SegmentationObject", "it numbers the objects whose classes SegmentationClass gives")
    dicom, files = dicom_files(folder), folder.pictures + folder.with_suffix(*VOLUME_FORMATS)
    masks = masks_among(folder, files)
    folder.pictures = [path for path in folder.pictures if path not in masks]
    series = _ct_series(folder, dicom)
    singles = [path for path in files if path not in masks] + [p for p in dicom if dicom[p].modality == "US"]
    masks_of = _pair(folder, singles, series, masks, dicom)

    reader, stems = MaskReader(read_legend(folder), classes, negatives), Counter(stem(path.name) for path in singles)
    listed = folder.listed_splits(split_lists(folder.with_suffix(".txt")))
    for path, own in masks_of.items():
        split = sole_split(listed.get(path) or [folder.split_of(path)])
        if path in series:
            folder.use(*series[path].paths)
            yield Case(path, partial(reader.scan, series[path], own), split, series[path].patient_id)
        else:
            folder.use(*(each.with_suffix(voxels) for each in (path, *own) for voxels in (".raw", ".zraw")))
            header = dicom.get(path)
            uid = folder.name(path) if stems[stem(path.name)] > 1 else None  # every patient's may be ct.nii.gz
            yield Case(path, partial(reader.file, path, own, header, uid), split, header.patient if header else None)
    for path in series.keys() - masks_of.keys():
        if not masks_of.keys() & series[path].paths:
            folder.use(*series[path].paths)
            folder.skip(path, "no mask has this CT series' name, so it is unlabelled")


def _ct_series(folder: Folder, dicom: dict[Path, DicomFile]) -> dict[Path, Series]:
    """Each by its folder or, if it shares that, by its first file."""
    uids = {file.series_uid for file in dicom.values() if file.modality == "CT"}
    found = [s for study in find_studies(folder.root) for s in study.series if s.uid in uids] if uids else []
    found = [series for series in found if dicom.keys() >= set(series.paths)]  # not those in zips
    homes = [Path(os.path.commonpath(list(series.paths))) for series in found]
    tenants = Counter(homes)
    return {
        home if tenants[home] == 1 else min(series.paths): series for home, series in zip(homes, found, strict=True)
    }


def _pair(
    folder: Folder, singles: list[Path], series: dict[Path, Series], masks: set[Path], dicom: dict[Path, DicomFile]
) -> dict[Path, list[Path]]:
    """A picture can be the mask of one CT slice, and only a volume that of a series."""
    slices = [path for path, file in dicom.items() if file.modality == "CT"]
    flat = set(filter(is_picture, masks))
    by_uid = {each.uid: path for path, each in series.items()}
    masks_of: dict[Path, list[Path]] = defaultdict(list)
    strays = []
    for sources, group in ((singles + slices, flat), (singles + list(series), masks - flat)):
        paired, left = pair(folder, sources, group)
        strays += left
        for path, own in paired.items():
            masks_of[path] += own
    for path, file in dicom.items():
        if file.modality == "SEG":
            folder.use(path)
            (masks_of[by_uid[file.series_uid]] if file.series_uid in by_uid else strays).append(path)
    for stray in strays:
        folder.skip_stray_label(stray, "it is a mask, but of no one picture or scan; name it after its own")
    return masks_of
