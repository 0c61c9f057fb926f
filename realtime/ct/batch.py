"""Many scans, each with a folder of results, and tables that cover them all."""

import hashlib
import logging
import re
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from rich.progress import Progress

from models.bundle import WEIGHTS
from models.documents import read_document, write_json
from models.errors import UserError
from realtime.ct.findings import COLUMNS
from realtime.ct.lungs import NoLungsError
from realtime.ct.reading.protocol import Study
from realtime.ct.scan import open_scan
from realtime.detector import Detector
from realtime.outputs import BATCH_SETTINGS, CANDIDATES, SCANS, SUMMARY, TABLE, refuse_earlier_results
from realtime.pipeline import Pipeline
from realtime.results import Results
from realtime.sinks.overlay import Overlay
from realtime.sinks.table import join_tables, write_csv
from realtime.storage import is_junk, printable
from realtime.summary import RunSummary

log = logging.getLogger(__name__)
DICOM_UID = re.compile(r"\d+(\.\d+){4,}")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".7z", ".rar")
_START_AGAIN = "choose another --out"


class Outcome(NamedTuple):
    """A row of scans.csv. A scan that was not examined has no count, so that it cannot pass for a clean one."""

    scan: str
    status: Literal["complete", "incomplete", "failed", "skipped", "pending"]
    seriesuid: str = ""
    nodules: int | None = None
    in_training: int | None = None
    detail: str = ""
    folder: str = ""


class _Settings(msgspec.Struct, kw_only=True):
    format_version: int = 1
    source: str
    weights_sha256: str
    threshold: float
    backend: str
    precision: str
    record: bool
    dicom_sr: bool


class Batch:
    def __init__(self, source: Path, out: Path, detector: Detector, record: bool, dicom_sr: bool) -> None:
        """Claims `out`, or takes up the batch that was begun there with the same settings."""
        self._source, self._out, self._detector = source, out, detector
        card, backend = detector.bundle.card, detector.backend
        self._settings = _Settings(
            source=str(source.resolve()).encode(errors="replace").decode(),
            weights_sha256=card.sha256[WEIGHTS],
            threshold=card.thresholds.keep,
            backend=backend.name,
            precision=backend.precision,
            record=record,
            dicom_sr=dicom_sr,
        )
        if not (out / BATCH_SETTINGS).exists():
            refuse_earlier_results(out)
            write_json(out / BATCH_SETTINGS, self._settings)
        begun = read_document(out / BATCH_SETTINGS, _Settings, _START_AGAIN)
        for setting, value in msgspec.structs.asdict(begun).items():
            if value != getattr(self._settings, setting):
                raise UserError(f"the batch in {out} was begun with {setting} {value}; use that, or {_START_AGAIN}")

    def run(self, studies: list[Study], progress: Progress) -> list[Outcome]:
        """The tables are written however it ends, with what was not reached as pending."""
        studies = studies + self._without_scans(studies)
        outcomes = [Outcome(study.name, "pending") for study in studies]
        uses = Counter(series.uid for study in studies for series in study.series)
        examined: dict[str, str | None] = {}  # the patient of each series
        self._write_tables(outcomes)
        try:
            for index, study in enumerate(progress.track(studies, description="scans")):
                # Volume files in different folders often share a name, which then cannot stand for the series.
                ambiguous = any(uses[s.uid] > 1 and not DICOM_UID.fullmatch(s.uid) for s in study.series)
                outcomes[index] = outcome = self._examine(study, study.name if ambiguous else None, examined)
                if outcome.folder:
                    examined[outcome.seriesuid] = study.series[0].patient_id
                else:
                    log.warning("%s %s: %s", outcome.status, study.name, outcome.detail)
        finally:
            self._write_tables(outcomes)
        return outcomes

    def _without_scans(self, studies: list[Study]) -> list[Study]:
        """Folders and archives at the top that gave nothing, since each may stand for a patient."""
        used = {Path(study.name).parts[0] for study in studies}
        return [
            Study(printable(entry.name), (), "it holds no DICOM, NIfTI, MHD or NRRD; of archives, only zip is read")
            for entry in (sorted(self._source.iterdir()) if self._source.is_dir() else [])
            if (entry.is_dir() or entry.name.lower().endswith(ARCHIVE_SUFFIXES))
            and not (is_junk(entry.name) or self._out.resolve().is_relative_to(entry.resolve()))
            and printable(entry.name) not in used
        ]

    def _examine(self, study: Study, uid: str | None, examined: dict[str, str | None]) -> Outcome:
        uid_if_failed = uid or next((series.uid for series in study.series), "")
        if not uid and uid_if_failed in examined:
            if not study.series[0].patient_id or examined[uid_if_failed] == study.series[0].patient_id:
                return Outcome(study.name, "skipped", detail=f"it is a second copy of {uid_if_failed}")
            uid = uid_if_failed = study.name  # another patient, whom an anonymiser gave the same UID
        try:
            folder = self._out / _folder_name(study, uid)
            if not folder.exists():
                self._sweep(study, uid, folder)
            run = read_document(folder / SUMMARY, RunSummary, f"delete {folder} to examine the scan again")
        except NoLungsError as error:
            return Outcome(study.name, "skipped", uid_if_failed, detail=str(error))
        except Exception as error:  # whatever is wrong with one scan, the others are still examined
            return Outcome(study.name, "failed", uid_if_failed, detail=str(error) or type(error).__name__)
        status: Literal["complete", "incomplete"] = "incomplete" if run.incomplete else "complete"
        detail = "; ".join(filter(None, (*run.incomplete, run.series)))
        return Outcome(study.name, status, run.seriesuid or "", run.nodules, int(run.in_training), detail, folder.name)

    def _sweep(self, study: Study, uid: str | None, folder: Path) -> None:
        """`folder` appears only when it is whole."""
        scan = open_scan(study, str(self._source / study.name))
        scan.uid = uid or scan.uid
        if self._settings.dicom_sr:
            from realtime.ct.structured_report import require_reportable  # pydicom is slow to load

            require_reportable(scan.series)
        pipeline, unfinished = Pipeline(scan, self._detector), folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(unfinished, ignore_errors=True)
        results = Results(unfinished, pipeline, Overlay.of(scan.info), self._settings.record, self._settings.dicom_sr)
        with closing(pipeline.pipelined()) as frames:
            results.consume(frames)
        unfinished.rename(folder)

    def _write_tables(self, outcomes: list[Outcome]) -> None:
        write_csv(self._out / SCANS, Outcome._fields, outcomes)
        for name in (TABLE, CANDIDATES):
            join_tables(self._out / name, COLUMNS, [self._out / o.folder / name for o in outcomes if o.folder])


def _folder_name(study: Study, uid: str | None) -> str:
    """It changes with the scan's files, so that one that was completed or replaced is examined again."""
    files = (path.stat() for series in study.series for path in series.paths)
    content = ascii((study.name, uid, sorted((file.st_size, file.st_mtime_ns) for file in files)))
    readable = re.sub(r"[^\w.-]+", "_", study.name)[:60].strip("._-")
    return f"{readable}-{hashlib.sha256(content.encode()).hexdigest()[:8]}".lstrip("-")
