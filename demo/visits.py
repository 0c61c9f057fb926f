"""Each open page's files and runs. Nothing in one visit can be reached from another."""

from __future__ import annotations

import re
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from demo import limits
from demo.camera import BrowserCamera
from demo.stage import Caption, Outbox, Scene
from models.boxes import Pixels
from models.errors import UserError

PAGE_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
CONNECT_WITHIN_S = 120
GONE = "this page's files have been deleted; reload it"


class BusyError(UserError):
    """A tab does one thing at a time."""


@dataclass(eq=False)
class Run:
    """One press of a tab's button. Its results last until the next."""

    visit: Visit
    tab: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    stopped: bool = False
    camera: BrowserCamera | None = None
    draw_slice: Callable[[int], Pixels] | None = None
    _stoppers: list[Callable[[], object]] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.visit.folder / self.id

    @property
    def url(self) -> str:
        return f"/visits/{self.visit.id}/runs/{self.id}"

    @property
    def is_example(self) -> bool:
        return self.tab in self.visit.showing_examples

    @property
    def upload(self) -> Path:
        if not (folder := self.visit.upload_folder(self.tab)).exists():
            raise UserError("there is nothing to examine; upload a file, or try the example")
        return folder

    def show(self, caption: Caption, draw: Callable[[], Pixels] | None = None) -> None:
        self.visit.outbox.put(Scene(self.tab, caption, draw))

    def on_stop(self, stopper: Callable[[], object]) -> None:
        """`stopper` may be called twice."""
        self._stoppers.append(stopper)
        if self.stopped:
            stopper()

    def stop(self) -> None:
        self.stopped = True
        for stopper in tuple(self._stoppers):
            stopper()

    def finish(self) -> None:
        self._stoppers.clear()


class Visit:
    def __init__(self, page_id: str, owner: str, folder: Path) -> None:
        self.id, self.owner, self.folder = page_id, owner, folder
        self.outbox = Outbox()
        self.runs: dict[str, Run] = {}  # each tab's last
        self.showing_examples: set[str] = set()  # the tabs whose last input was not an upload
        self.connected = self.ended = False
        self._busy: list[str] = []  # the tab of each run and upload under way
        self._used_s = time.monotonic()
        self._lock = threading.RLock()

    @property
    def is_abandoned(self) -> bool:
        patience_s = 60 * limits.IDLE_MINUTES if self.connected else CONNECT_WITHIN_S
        return not self._busy and time.monotonic() - self._used_s > patience_s

    def touch(self) -> None:
        self._used_s = time.monotonic()

    def upload_folder(self, tab: str) -> Path:
        return self.folder / f"{tab}-upload"

    def without_paths(self, text: str) -> str:
        """Uploads keep the names that their owner gave them."""
        return re.sub(rf"{re.escape(str(self.folder))}/[\w-]+(/?)", lambda m: "" if m[1] else "the upload", text)

    @contextmanager
    def working(self, tab: str) -> Iterator[None]:
        """Keeps the visit's files for as long as it lasts, and a tab to one thing at a time."""
        with self._lock:
            if self.ended:
                raise UserError(GONE)
            if tab in self._busy:
                raise BusyError("this tab is busy; stop it, or wait")
            self._busy.append(tab)
        try:
            yield
        finally:
            with self._lock:
                self._busy.remove(tab)
                self.touch()
            self._purge_if_ended()

    @contextmanager
    def running(self, tab: str) -> Iterator[Run]:
        with self.working(tab):
            if earlier := self.runs.pop(tab, None):
                shutil.rmtree(earlier.folder, ignore_errors=True)
            with self._lock:
                self.runs[tab] = run = Run(self, tab, stopped=self.ended)
            try:
                yield run
            finally:
                run.finish()

    def end(self) -> None:
        with self._lock:
            self.ended, runs = True, list(self.runs.values())
        for run in runs:
            run.stop()
        self._purge_if_ended()

    def _purge_if_ended(self) -> None:
        if self.ended and not self._busy:
            self.runs.clear()
            shutil.rmtree(self.folder, ignore_errors=True)


class Visits:
    """A visit is found by its page's id together with its browser's cookie, so a copied address shows nothing."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace.resolve()
        self._by_id: dict[str, Visit] = {}

    def begin(self, page_id: str, owner: str) -> Visit:
        if len(self._by_id) >= limits.PAGES:
            raise UserError("the demo has too many visitors; try again later")
        if PAGE_ID.fullmatch(page_id):
            self._by_id.setdefault(page_id, Visit(page_id, owner, self.workspace / secrets.token_hex(8)))
        return self.find(page_id, owner)

    def find(self, page_id: str, owner: str) -> Visit:
        if (visit := self._by_id.get(page_id)) is None or visit.owner != owner:
            raise UserError(GONE)
        visit.touch()
        return visit

    def end(self, visit: Visit) -> None:
        self._by_id.pop(visit.id, None)
        visit.end()

    def end_abandoned(self) -> None:
        for visit in list(self._by_id.values()):
            if visit.is_abandoned:
                self.end(visit)

    def end_all(self) -> None:
        for visit in list(self._by_id.values()):
            self.end(visit)
