"""Headless Chromium with a simulated scanner for its camera: what the demo's benchmark and tests drive it with."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, sync_playwright

from models.boxes import Pixels

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PATIENCE_MS = 120_000  # a loaded machine is slow, not wrong
LAPTOP = (1366, 768)


def write_camera_feed(path: Path, pictures: Iterable[Pixels], fps: int = 30) -> Path:
    """Grey pictures of one even size, as the Y4M file that Chromium plays in a loop."""
    with path.open("wb") as file:
        for index, picture in enumerate(pictures):
            if index == 0:
                file.write(f"YUV4MPEG2 W{picture.shape[1]} H{picture.shape[0]} F{fps}:1 Ip A1:1 C420jpeg\n".encode())
            studio_range = (16 + picture * (219 / 255)).round().astype(picture.dtype)
            file.write(b"FRAME\n" + studio_range.tobytes() + b"\x80" * (picture.size // 2))
    return path


@contextmanager
def chromium(camera_feed: Path, *more_flags: str) -> Iterator[Browser]:
    """Playwright itself turns off Chromium's background traffic."""
    camera = ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream")
    flags = ["--disable-gpu", "--disable-quic", *camera, f"--use-file-for-fake-video-capture={camera_feed}"]
    flags += more_flags
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=flags) as browser:
        yield browser


def new_visitor(browser: Browser, size: tuple[int, int] = LAPTOP) -> Page:
    """A blank page, with cookies of its own."""
    page = browser.new_page(viewport={"width": size[0], "height": size[1]})
    page.set_default_timeout(PATIENCE_MS)
    return page


def enter(page: Page, url: str) -> None:
    page.goto(url)
    page.locator("nodule-link").wait_for(state="attached")


def open_tab(page: Page, title: str) -> Locator:
    page.get_by_role("tab", name=title, exact=True).click()
    return page.locator(f"[role=tabpanel]#{title.lower()}")
