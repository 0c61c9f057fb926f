"""python -m benchmarks.demo"""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import av
from playwright.sync_api import Browser, Locator, Page

from benchmarks.browser import CHROMIUM, LAPTOP, chromium, enter, new_visitor, open_tab, write_camera_feed
from models.command_line import run_command
from models.errors import UserError
from realtime.machine import describe_machine
from realtime.sources.phantom import FPS, SCREEN_SIZE, Phantom

FIRST_FRAME_S, LIVE_FPS = 1.5, 20  # the targets
LAG_GROWTH = 1.25  # from the first quarter to the last; less is noise
CLIPS = (range(0, 120), range(180, 300), range(0, 300))  # of the phantom's frames: each nodule alone, and both
# Times are taken in the page, from the visitor's act until a picture is on the stage.
STOPWATCH = """
window.shown = [];
addEventListener("nodule-frame", ({ detail }) => shown.push([performance.now() / 1000, detail.lagMs]));
for (const act of ["click", "change"]) addEventListener(act, () => (window.actedMs = performance.now()), true);
new MutationObserver(([{ target }]) => {
  if (target.getAttribute("view") === "picture") window.firstFrameS = (performance.now() - actedMs) / 1000;
}).observe(document, { subtree: true, attributeFilter: ["view"] });
"""


def main(*, seconds: float = 120) -> None:
    """Time the demo in headless Chromium, which shares the machine. The status is 1 if a target is missed.

    Args:
        seconds: How long to watch the live tab.
    """
    if CHROMIUM is None:
        raise UserError("this needs Chromium on the PATH; install it")
    if seconds < 4:
        raise UserError("--seconds must be 4 or more")
    phantom = Phantom()
    print(f"Simulated frames; {describe_machine()}.\n\n| Measure | Result | Target | Met |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, _demo() as url:
        feed = write_camera_feed(Path(name, "camera.y4m"), map(phantom.screen, range(40, 130)))
        clips = [_write_clip(Path(name, f"{frames.start}-{frames.stop}.mp4"), phantom, frames) for frames in CLIPS]
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        with chromium(feed, f"--remote-debugging-port={port}", "--window-size={},{}".format(*LAPTOP)) as browser:
            met = [
                *_first_frames(browser, url, clips[-1]),
                *_live(browser, f"http://127.0.0.1:{port}", url, seconds),
                *_three_visitors(browser, url, clips),
            ]
    sys.exit(not all(met))


def _row(measure: str, result: str, target: str, is_met: bool) -> bool:
    print(f"| {measure} | {result} | {target} | {'yes' if is_met else 'NO'} |", flush=True)
    return is_met


def _first_frames(browser: Browser, url: str, clip: Path) -> Iterator[bool]:
    """The first is also the server's first run."""
    acts: list[tuple[str, str, Callable[[Locator], None]]] = [
        ("uploaded clip", "Ultrasound", lambda tab: _upload(tab, clip)),
        ("simulated sweep", "Ultrasound", lambda tab: tab.get_by_role("button", name="Try a").click()),
        ("simulated chest", "CT", lambda tab: tab.get_by_role("button", name="Try a").click()),
        ("camera", "Live", lambda tab: tab.get_by_role("button", name="Start").click()),
    ]
    for what, title, act in acts:
        with closing(_visitor(browser, url)) as page:
            act(open_tab(page, title))
            waited_s = _first_frame_s(page)
        yield _row(f"First frame, {what}", f"{waited_s:.2f} s", f"≤ {FIRST_FRAME_S} s", waited_s <= FIRST_FRAME_S)


def _live(browser: Browser, debugger: str, url: str, seconds: float) -> Iterator[bool]:
    """Playwright lets go of the page meanwhile. It would copy every frame, which costs a fifth of the rate."""
    with browser.browser_type.connect_over_cdp(debugger) as attached:
        page = attached.contexts[0].new_page()
        page.add_init_script(STOPWATCH)
        enter(page, url)
        open_tab(page, "Live").get_by_role("button", name="Start").click()
        _first_frame_s(page)
    time.sleep(seconds)
    with browser.browser_type.connect_over_cdp(debugger) as attached, closing(attached.contexts[0].pages[-1]) as page:
        shown = page.evaluate("shown")
    fps, quarter = len(shown) / max(seconds, shown[-1][0] - shown[0][0]), max(1, len(shown) // 4)
    first_ms, last_ms = (statistics.median(lag for _, lag in part) for part in (shown[:quarter], shown[-quarter:]))
    yield _row(f"Live, over {seconds:g} s", f"{fps:.1f} fps", f"≥ {LIVE_FPS} of the camera's {FPS}", fps >= LIVE_FPS)
    lags = f"{first_ms:.0f} ms, then {last_ms:.0f} ms"
    yield _row("Median lag, first and last quarter", lags, "no growth", last_ms <= LAG_GROWTH * first_ms)


def _three_visitors(browser: Browser, url: str, clips: list[Path]) -> Iterator[bool]:
    pages = [_visitor(browser, url) for _ in clips]
    tabs, alone = [open_tab(page, "Ultrasound") for page in pages], []
    for tab, clip in zip(tabs, clips, strict=True):
        _upload(tab, clip)
        alone.append(_table(tab))
    for tab, clip in zip(tabs, clips[::-1], strict=True):
        tab.page.evaluate("delete window.firstFrameS")
        _upload(tab, clip)
    slowest_s = max(map(_first_frame_s, pages))
    for tab in tabs:
        tab.locator("nodule-stage[view=video]").wait_for()
    same = sum(_table(tab) == expected for tab, expected in zip(tabs, alone[::-1], strict=True))
    result = f"{same} get the table that they do alone; the last first frame at {slowest_s:.2f} s"
    yield _row("Three visitors at once", result, "3", same == len(set(alone)) == len(clips))


def _visitor(browser: Browser, url: str) -> Page:
    page = new_visitor(browser)
    page.add_init_script(STOPWATCH)
    enter(page, url)
    return page


def _upload(tab: Locator, clip: Path) -> None:
    tab.locator("input[type=file]").first.set_input_files(clip)


def _first_frame_s(page: Page) -> float:
    return page.wait_for_function("() => window.firstFrameS", polling=100).json_value()


def _table(tab: Locator) -> str:
    return tab.page.evaluate(
        "async (address) => (await fetch(address)).text()", tab.locator("[download$=csv]").get_attribute("href")
    )


def _write_clip(path: Path, phantom: Phantom, frames: range) -> Path:
    with av.open(path, "w") as container:
        width, height = SCREEN_SIZE
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast"}, width=width, height=height)
        for picture in (*(av.VideoFrame.from_ndarray(phantom.screen(index), "gray") for index in frames), None):
            container.mux(stream.encode(picture))
    return path


@contextmanager
def _demo() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-m", "demo", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (server.stdout and (line := server.stdout.readline())):
                raise UserError("the demo did not start; see its message above")
            yield next(word for word in line.split() if word.startswith("http"))
        finally:
            server.terminate()


if __name__ == "__main__":
    run_command(main)
