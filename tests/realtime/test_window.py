"""The exam as its operator runs it: keys pressed in the window, and what they leave on disk."""

import csv
import itertools
import queue
import threading

import numpy as np
import pygame
import pytest

from models.errors import UserError
from realtime.cart import Cart, Settings
from realtime.records import Frame
from realtime.sinks import window as window_module
from realtime.sinks.overlay import NODULE_COLOUR
from realtime.sinks.window import open_window
from realtime.sources.protocol import Source, SourceInfo
from tests.support import NODULE_FRAME, PHANTOM, frame_lines, sweep, worklist

NO_SIGNAL = None


class Scanner(Source):
    """Live, but it sends each picture only when `Operator` asks, so that none is dropped."""

    info = SourceInfo("test", "test", live=True)

    def __init__(self):
        self.pictures, self.released = queue.Queue(), threading.Event()

    def frames(self):
        try:
            for index in itertools.count():
                picture = self.pictures.get(timeout=30)
                if picture is StopIteration:
                    return
                yield Frame(picture, index / 30) if picture is not None else Frame(BLANK, index / 30, has_signal=False)
        finally:
            self.released.set()


BLANK = np.zeros((90, 160), np.uint8)


def press(*keys):
    for key in keys:
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))


class Operator:
    """Plays a script of pictures and keys. A key is pressed while the picture before it is on screen.

    A tuple of pictures is sent at once.
    """

    def __init__(self, detector, out, script, **settings):
        self.scanner, self.script, self.statuses = Scanner(), [*script, StopIteration], []
        self.cart = Cart(self.scanner, detector, Settings(out=out, record=False, **settings))
        self.window = open_window(self.cart)
        self.scanner.pictures.put(self.script.pop(0))
        self.exams = list(self.cart.exams([self.watch]))
        self.screen = pygame.surfarray.array3d(pygame.display.get_surface())
        self.window.close()

    def watch(self, tracked):
        while self.script and isinstance(self.script[0], int):
            press(self.script.pop(0))
        self.window.write(tracked)
        self.statuses.append([text for text, _ in self.window.bar.fields(tracked)])
        step = self.script.pop(0) if self.script else StopIteration
        for picture in step if isinstance(step, tuple) else [step]:
            self.scanner.pictures.put(picture)


@pytest.fixture(autouse=True)
def _window_without_a_display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def test_the_window_shows_the_overlay_and_the_state_and_q_quits(detector, tmp_path):
    operator = Operator(detector, tmp_path, [*sweep(12, NODULE_FRAME), pygame.K_q, *sweep(9)])
    assert (operator.screen[..., ::-1] == NODULE_COLOUR).all(-1).sum() > 500
    assert [(exam.summary.status, exam.summary.frames) for exam in operator.exams] == [("stopped", 12)]
    status = " ".join(operator.statuses[-1])
    assert all(words in status for words in ("signal OK", "not recording", "fps", "latency", "sensitivity normal"))
    assert operator.scanner.released.is_set()


def test_a_lost_signal_clears_the_boxes_and_its_return_starts_afresh(detector, tmp_path):
    smaller = [picture[40:580, 100:900] for picture in sweep(12, NODULE_FRAME)]
    operator = Operator(detector, tmp_path, [*sweep(12, NODULE_FRAME), NO_SIGNAL, NO_SIGNAL, *smaller])
    lines = frame_lines(tmp_path)
    assert [(line.get("no_signal"), line["nodules"]) for line in lines[12:14]] == [(True, [])] * 2
    assert "NO SIGNAL" in operator.statuses[12]
    assert [lines[index]["nodules"][0]["id"] for index in (11, -1)] == [1, 2]
    shift = np.subtract(lines[11]["nodules"][0]["box"], lines[-1]["nodules"][0]["box"])
    np.testing.assert_allclose(shift, (100, 40) * 2, atol=6)
    assert "NO SIGNAL: the source was lost for 0.1 s" in (tmp_path / "report.html").read_text()


def test_snapshots_go_in_the_report_unless_they_show_no_scan(detector, tmp_path):
    Operator(detector, tmp_path, [worklist(), pygame.K_s, PHANTOM.screen(0), pygame.K_s])
    assert [path.name for path in (tmp_path / "snapshots").iterdir()] == ["1.jpg"]
    assert "1 snapshot<" in (tmp_path / "report.html").read_text()


def test_sensitivity_steps_between_its_ends_and_is_recorded(detector, tmp_path):
    up, down, pictures = pygame.K_PLUS, pygame.K_MINUS, sweep(4)
    Operator(detector, tmp_path, [pictures[0], up, up, pictures[1], down, pictures[2], down, down, pictures[3]])
    assert [line.get("sensitivity") for line in frame_lines(tmp_path)] == [None, "high", None, "low"]


def test_a_new_patient_gets_a_new_folder_and_nothing_of_the_last(detector, tmp_path):
    first, frozen = sweep(12, NODULE_FRAME), [PHANTOM.screen(NODULE_FRAME + 12)] * 20
    script = [*first, pygame.K_PLUS, pygame.K_n, tuple(frozen[:9]), *frozen[9:], *sweep(12, 215)]
    operator = Operator(detector, tmp_path / "exam", script)
    assert [exam.folder.name for exam in operator.exams] == ["exam", "exam_2"]
    assert [(exam.summary.status, exam.summary.nodules) for exam in operator.exams] == [("complete", 1)] * 2
    assert sum(exam.summary.frames for exam in operator.exams) == 36  # until a picture counts as frozen, it is nobody's
    lines = frame_lines(tmp_path / "exam_2")
    assert (lines[0]["frame"], lines[0]["time_s"]) == (0, 0)
    assert all(line.get("no_scan") for line in lines[:-12])  # the last patient's frozen picture
    assert not any("sensitivity" in line for line in lines)
    (row,) = csv.DictReader((tmp_path / "exam_2/nodules.csv").read_text().splitlines())
    assert row["id"] == "1"
    assert float(row["width_px"]) == pytest.approx(116, abs=15)


def test_a_new_patient_who_is_being_scanned_has_no_frame_without_a_scan(detector, tmp_path):
    second = sweep(5, 215)
    operator = Operator(detector, tmp_path / "exam", [*sweep(2), pygame.K_n, tuple(second[:2]), *second[2:]])
    assert [(exam.summary.frames, exam.summary.no_scan_frames) for exam in operator.exams] == [(2, 0), (4, 0)]


def test_nothing_is_examined_or_counted_as_dropped_during_a_pause(detector, tmp_path):
    scanner = Scanner()
    cart = Cart(scanner, detector, Settings(out=tmp_path, record=False))
    window = open_window(cart)

    def scan_on_through_the_pause():
        while not cart.paused:
            scanner.released.wait(0.01)
        for picture in sweep(5):
            scanner.pictures.put(picture)
        while scanner.pictures.qsize() or not scanner.pictures.not_empty._waiters:
            scanner.released.wait(0.01)
        press(pygame.K_SPACE)

    def watch(tracked):
        if tracked.index == 0:
            press(pygame.K_SPACE)
            threading.Thread(target=scan_on_through_the_pause, daemon=True).start()
        window.write(tracked)
        scanner.pictures.put(StopIteration if tracked.index else PHANTOM.screen(9))

    scanner.pictures.put(PHANTOM.screen(0))
    (exam,) = cart.exams([watch])
    window.close()
    assert [line["time_s"] for line in frame_lines(tmp_path)] == [0, 0.2]
    assert exam.summary.dropped == 0


def test_no_picture_from_after_the_handover_reaches_the_last_patient(detector, tmp_path):
    operator = Operator(detector, tmp_path / "exam", [worklist(), pygame.K_SPACE, pygame.K_n, tuple(sweep(2))])
    assert [(exam.summary.frames, exam.summary.no_scan_frames) for exam in operator.exams] == [(1, 1), (1, 0)]
    assert operator.scanner.released.is_set()


def test_a_menu_does_not_let_the_last_patients_frozen_picture_through(detector, tmp_path):
    frozen, menu = PHANTOM.screen(NODULE_FRAME), worklist()
    Operator(detector, tmp_path / "exam", [frozen, pygame.K_n, menu, (frozen, menu), (frozen, PHANTOM.screen(0))])
    assert [line.get("no_scan") for line in frame_lines(tmp_path / "exam_2")] == [True, True, None]


class DamagedStills(Source):
    """Short enough to be read to its fault while the first is on screen."""

    info = SourceInfo("test", "stills")

    def frames(self):
        yield from (Frame(BLANK, index * window_module.STILL_S, name, still=True) for index, name in enumerate("abcd"))
        raise UserError("e is damaged")


def test_a_new_patient_takes_up_a_file_at_the_frame_after_the_one_on_screen(detector, tmp_path, monkeypatch):
    monkeypatch.setattr(window_module, "STILL_S", 0.01)
    cart = Cart(DamagedStills(), detector, Settings(out=tmp_path / "exam", record=False))
    window = open_window(cart)

    def watch(tracked):
        press(*[pygame.K_n] * (tracked.frame.name in "ab"))
        window.write(tracked)

    with pytest.raises(UserError, match=r"e is damaged.*exam_3"):
        list(cart.exams([watch]))
    window.close()
    names = [[line["name"] for line in frame_lines(tmp_path / name)] for name in ("exam", "exam_2", "exam_3")]
    assert names == [["a"], ["b"], ["c", "d"]]


def test_a_pause_is_no_latency(detector, tmp_path):
    (exam,) = Operator(detector, tmp_path, [worklist(), pygame.K_SPACE, pygame.K_SPACE]).exams
    assert (exam.summary.frames, exam.summary.latency_ms) == (1, {})
