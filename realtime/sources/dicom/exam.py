"""One patient's stills and loops, as one source."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from models.errors import UserError
from realtime.damage import reporting_damage
from realtime.dicom.decoders import Decoders
from realtime.sources.dicom.catalogue import Catalogue
from realtime.sources.dicom.file import STILL_INTERVAL_S, UltrasoundFile
from realtime.sources.protocol import Frames, Source, SourceInfo
from realtime.storage import Storage, StoredFile, distinct_names

MAX_LISTED_FAULTS = 10


class Exam(Source):
    """Gives every frame that can be read, and then an error that names each file that could not."""

    def __init__(self, path: Path, catalogue: Catalogue) -> None:
        entries, self._faults = catalogue.entries, catalogue.faults
        if not entries:
            nothing = f"{path} holds only reports or raw data; export the ultrasound images too"
            raise UserError(_one_line(self._faults) or nothing)
        if (patients := len({entry.patient for entry in entries})) > 1:
            raise UserError(
                f"{path} holds the ultrasound of {patients} patients, or of studies that name none, and a report "
                "must not mix patients; give one patient's folder, or one file"
            )
        if catalogue.other_pictures:
            logging.getLogger(__name__).warning("files left out as not ultrasound: %d", catalogue.other_pictures)
        files = [entry.file for entry in entries]
        self._files = dict(zip(distinct_names([file.name for file in files]), files, strict=True))
        self._frame_count = sum(entry.frame_count for entry in entries)
        self.info = SourceInfo(str(path), "ultrasound DICOM", frame_count=self._frame_count)

    def frames(self) -> Frames:
        faults, time_s = list(self._faults), -STILL_INTERVAL_S
        with Storage() as storage, closing(Decoders()) as decoders:
            for name, file in self._files.items():
                start_s, count = time_s + STILL_INTERVAL_S, 0
                try:
                    with closing(_read(name, file, storage, decoders)) as frames:
                        for frame in frames:
                            time_s, count = start_s + frame.time_s, count + 1
                            is_named = frame.still or len(self._files) > 1
                            yield replace(frame, time_s=time_s, name=name if is_named else None)
                except UserError as error:
                    faults.append(f"{error} (frames read from it: {count})" if count else str(error))
        if faults:
            raise UserError(_one_line(faults))


def _read(name: str, file: StoredFile, storage: Storage, decoders: Decoders) -> Frames:
    with reporting_damage(name), storage.open(file) as stream:
        yield from UltrasoundFile(name, stream).frames(decoders)


def _one_line(faults: list[str]) -> str:
    unlisted = len(faults) - MAX_LISTED_FAULTS
    return ". Also, ".join(faults[:MAX_LISTED_FAULTS] + [f"{unlisted} more cannot be read"] * (unlisted > 0))
