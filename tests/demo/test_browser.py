"""Headless Chromium drives every tab of one server. The tests share three pages and run in order, to save time."""

import csv
import dataclasses
import io
import itertools
import json
import math
import os
import socket
import threading
import time
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import CHROMIUM, PATIENCE_MS, chromium, new_visitor, open_tab, write_camera_feed
from demo.access import Access
from demo.equipment import load_equipment
from demo.tabs import benchmark
from demo.visits import Visits
from demo.web.server import create_server
from export.backends.choice import Choice
from realtime.comparison import BASELINE
from realtime.records import Frame
from realtime.sinks.overlay import NODULE_COLOUR
from realtime.sources.phantom import SCAN_AREA
from realtime.sources.protocol import Source, SourceInfo
from tests.ct.chest import NODULES, centre, some_slices
from tests.ct.files import write_dicom
from tests.realtime.dicom_files import region, write_ultrasound
from tests.support import PHANTOM, sweep, write_video

pytestmark = [
    pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="Chromium is not on the PATH"),
    pytest.mark.filterwarnings("ignore:::gradio"),
]
expect.set_options(timeout=PATIENCE_MS)
PASSWORD = "open sesame"
OFF_CENTRE_FRAME = 56  # the first nodule is right of the middle, so a mirror would move it
READ_CANVAS = """async (canvas) => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height);
  copy.getContext("2d").drawImage(canvas, 0, 0);
  return (await copy.convertToBlob()).bytes().then((bytes) => bytes.toHex());
}"""


class Grabber(Source):
    info = SourceInfo("grabber", "capture device", live=True)

    def frames(self):
        for index in itertools.count():
            yield Frame(PHANTOM.screen(OFF_CENTRE_FRAME + index % 2), index / 10)
            time.sleep(0.1)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    assert CHROMIUM, "CI must install Chromium"
    access, visits = Access(password=PASSWORD), Visits(tmp_path_factory.mktemp("workspace"))
    server = create_server(dataclasses.replace(load_equipment(), device=Grabber()), access, visits)
    with access.bind() as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield SimpleNamespace(url=access.url(listener), workspace=visits.workspace)
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def complaints():
    return []


@pytest.fixture(scope="module")
def pages(server, complaints, tmp_path_factory):
    feed = write_camera_feed(tmp_path_factory.mktemp("camera") / "feed.y4m", sweep(2, OFF_CENTRE_FRAME), fps=10)
    own = (f"{server.url}/", "data:", "blob:")
    with chromium(feed) as browser:
        pages = [new_visitor(browser) for _ in range(3)]
        for page in pages:
            page.context.on("request", lambda request: request.url.startswith(own) or complaints.append(request.url))
            page.goto(server.url)
            page.on("console", lambda said: "Content Security" in said.text and complaints.append(said.text))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Log in").click()
        for page in pages:
            page.locator("nodule-link").wait_for(state="attached")
        yield pages


@pytest.fixture(autouse=True)
def _nothing_leaves_the_server_and_no_script_fails(complaints):
    yield
    assert not complaints


def press(tab, name):
    tab.get_by_role("button", name=name).click()


def upload(tab, *paths):
    tab.locator("input[type=file]").first.set_input_files(paths)


def address(tab, name):
    return tab.locator(f"[download='{name}']").evaluate("link => link.href")


def download(tab, name):
    return tab.page.request.get(address(tab, name)).text()


def table(tab):
    return list(csv.DictReader(io.StringIO(download(tab, "nodules.csv"))))


def wait_for_run(tab, source):
    """The stage names the source as the run ends, and the findings follow."""
    expect(tab.locator("nodule-stage .text")).to_have_text(source)
    expect(tab.locator(".card")).to_be_visible()


def shown(tab):
    return cv2.imdecode(np.frombuffer(bytes.fromhex(tab.locator("canvas").evaluate(READ_CANVAS)), np.uint8), 1)


def box_centre(picture):
    """Of the overlay's green, without the label above it."""
    green = np.abs(picture.astype(int) - NODULE_COLOUR).max(2) < 70
    rows = np.flatnonzero(green.any(1))
    columns = np.flatnonzero(green[rows[-1] - 8 :].any(0))
    return (columns[0] + columns[-1]) / 2


def true_centre(frame, nodule=0):
    return PHANTOM.true_boxes(frame)[nodule, ::2].mean()


def test_three_visitors_at_once_get_their_own_results(server, pages, tmp_path):
    scale = [region(*SCAN_AREA[:2], SCAN_AREA.x1 - 1, SCAN_AREA.y1 - 1, pixel_mm=0.1)]
    files = [tmp_path / "first.mp4", tmp_path / "second.dcm", tmp_path / "<b>${1+1}{{x}}*third*.png"]
    write_video(files[0], sweep(20, 60))
    write_ultrasound(files[1], sweep(12, 220), SequenceOfUltrasoundRegions=scale)
    cv2.imwrite(files[2], PHANTOM.screen(100))
    tabs = [open_tab(page, "Ultrasound") for page in pages]
    tabs[0].get_by_label("High").check()
    for tab, path in zip(tabs, files, strict=True):
        upload(tab, path)

    for tab, path, (start, nodule) in zip(tabs, files, [(60, 0), (220, 1), (100, 0)], strict=True):
        wait_for_run(tab, path.name)
        (row,) = table(tab)
        found = (float(row["x0"]) + float(row["x1"])) / 2
        assert found == pytest.approx(true_centre(start + int(row["best_frame"]), nodule), abs=15)
        expect(tab.locator("tbody tr")).to_have_count(1)
        expect(tab.locator(".gallery img")).not_to_have_js_property("naturalWidth", 0)
        assert json.loads(download(tab, "run.json"))["source"] == path.name
    assert ['"sensitivity": "high"' in download(tab, "frames.jsonl") for tab in tabs] == [True, False, False]
    assert "data:image/jpeg" in download(tabs[0], "report.html")
    expect(tabs[0].locator("video")).not_to_have_js_property("currentTime", 0)  # it plays
    expect(tabs[1].locator("tbody")).to_contain_text("mm")
    assert shown(tabs[2]).shape[1::-1] == pytest.approx(SCAN_AREA.size, abs=12)  # without the screen's writing

    session = pages[0].locator("nodule-link").get_attribute("page")
    assert pages[1].request.get(address(tabs[0], "nodules.csv")).status == 404
    assert pages[1].request.get(f"{server.url}/gradio_api/queue/data?session_hash={session}").status == 403
    assert pages[1].request.put(f"{server.url}/visits/{session}/uploads/ct", data="[]\n").status == 404


def test_the_example_is_shown_as_it_runs_and_can_be_stopped(pages):
    tab = open_tab(pages[0], "Ultrasound")
    expect(pages[0].get_by_text("Research software, not a medical device.")).to_be_visible()
    press(tab, "Try a simulated sweep")
    expect(tab.locator("[view=picture] .text")).to_contain_text("of 300")
    press(tab, "Stop")
    wait_for_run(tab, "Simulated sweep")
    run = json.loads(download(tab, "run.json"))
    assert run["frames"] == len(download(tab, "frames.jsonl").splitlines())
    assert run["status"] == ("stopped" if run["frames"] < 300 else "complete")  # a GPU may finish first
    expect(tab.locator(".card")).to_contain_text("This example is simulated")


def test_bad_input_gets_a_message_without_a_path_and_the_tab_carries_on(server, pages, tmp_path):
    tab = open_tab(pages[2], "Ultrasound")
    for name, words in (("notes.mp4", "notes.mp4 is not a video"), ("exam.zip", "Cannot read exam.zip")):
        (tmp_path / name).write_text("nonsense")
        upload(tab, tmp_path / name)
        expect(tab.get_by_role("alert")).to_contain_text(words)
    whole = write_video(tmp_path / "cut.mkv", sweep(24), codec="mjpeg").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) // 4])
    upload(tab, tmp_path / "cut.mkv")
    expect(tab.locator(".failure")).to_contain_text("ended early: cut.mkv is cut off")
    assert server.workspace.name not in download(tab, "run.json") + tab.inner_html()


def test_the_camera_is_annotated_unmirrored_and_off_disk(server, pages):
    files = set(server.workspace.rglob("*"))
    tab = open_tab(pages[0], "Live")
    tab.get_by_label("Browser's camera").check()
    press(tab, "Start")
    expect(tab.locator("nodule-stage .text")).to_have_text("1 nodule in view")
    expect(tab.locator(".figures")).to_contain_text("fps · latency")
    assert box_centre(shown(tab)) == pytest.approx(true_centre(OFF_CENTRE_FRAME) - SCAN_AREA.x0, abs=25)
    assert true_centre(OFF_CENTRE_FRAME) > np.mean(SCAN_AREA[::2]) + 50
    assert tab.locator("canvas").evaluate("canvas => getComputedStyle(canvas).transform") == "none"
    press(tab, "Stop")
    expect(tab.locator("nodule-stage .text")).to_contain_text("Stopped")
    assert set(server.workspace.rglob("*")) == files


def test_a_refused_camera_is_explained(pages):
    tab = open_tab(pages[2], "Live")
    tab.page.evaluate("() => { navigator.mediaDevices.getUserMedia = () => Promise.reject({name: 'NotAllowedError'}) }")
    tab.get_by_label("Browser's camera").check()
    press(tab, "Start")
    expect(tab.get_by_role("alert")).to_contain_text("not allowed to use the camera")
    expect(tab.get_by_role("button", name="Start")).to_be_enabled()


def test_the_servers_device_is_cropped_and_one_visitors_at_a_time(pages):
    first, second = tabs = [open_tab(page, "Live") for page in pages[:2]]
    for tab in tabs:
        tab.get_by_label("Server's device").check()
    press(first, "Start")
    expect(first.locator("nodule-stage .text")).to_have_text("1 nodule in view")
    assert shown(first).shape[1::-1] == pytest.approx(SCAN_AREA.size, abs=12)
    press(second, "Start")
    expect(second.get_by_role("alert")).to_contain_text("Another visitor")
    press(first, "Stop")


def test_a_visitors_files_go_when_they_leave(server, pages):
    """The later tests have only the first page, which spares the processor."""
    earlier_runs = set(server.workspace.glob("*/*"))
    tab = open_tab(pages[1], "Ultrasound")
    press(tab, "Try a simulated sweep")
    expect(tab.locator("[view=picture] .text")).to_contain_text("of 300")
    (run,) = set(server.workspace.glob("*/*")) - earlier_runs
    for page in pages[1:]:
        page.close()
    deadline_s = time.monotonic() + PATIENCE_MS / 1000
    while run.parent.exists():
        assert time.monotonic() < deadline_s
        time.sleep(0.05)


def test_a_ct_rows_click_goes_to_its_nodule(pages, tmp_path):
    write_dicom(some_slices(slice(49, 73)), tmp_path)
    tab = open_tab(pages[0], "CT")
    upload(tab, *tmp_path.iterdir())
    wait_for_run(tab, "24 uploaded files")
    expect(tab.locator(".card")).to_contain_text("Incomplete: partial coverage")
    rows = table(tab)
    for nodule in NODULES[:2]:
        index, row = min(enumerate(rows), key=lambda item: math.dist(centre(item[1]), nodule.centre_mm))
        assert math.dist(centre(row), nodule.centre_mm) < nodule.diameter_mm / 2
        tab.locator("tbody tr").nth(index).click()
        expect(tab.locator(".figures")).to_have_text(f"Slice {row['best_slice']}")
        picture = shown(tab)
        assert box_centre(picture) / picture.shape[1] * 336 - 168 == pytest.approx(nodule.centre_mm[0], abs=4)
    tab.locator("canvas").hover()
    tab.page.mouse.wheel(0, 120)
    expect(tab.locator(".figures")).to_have_text(f"Slice {int(row['best_slice']) - 1}")
    press(tab, "Try a simulated chest")
    expect(tab.locator("[view=picture] .text")).to_contain_text("of 96")  # the sweep is watched
    press(tab, "Stop")
    wait_for_run(tab, "Simulated chest")


def test_the_benchmark_charts_a_backend_against_eager(pages, monkeypatch):
    monkeypatch.setitem(benchmark.LENGTHS, "Quick", 2)
    monkeypatch.setattr(benchmark, "allowed_choices", lambda _: [Choice("openvino", "int8"), BASELINE])
    tab = open_tab(pages[0], "Benchmark")
    press(tab, "Run")
    expect(tab.locator("nodule-stage .text")).to_contain_text("Timing openvino")
    press(tab, "Stop")
    expect(tab.locator("nodule-stage .text")).to_have_text("Stopped")
    press(tab, "Run")
    expect(tab.locator(".chart .label")).to_have_text(["openvino int8", "eager float32"] * 2)
    expect(tab.locator(".baseline strong")).to_have_text(["1.0×"] * 2)
    assert all(bar.bounding_box()["width"] > 2 for bar in tab.locator(".fill").all())


def test_a_visitor_cannot_make_the_server_open_a_path_or_url(server, pages, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    client, session = pages[0].request, pages[0].locator("nodule-link").get_attribute("page")
    with socket.create_server(("127.0.0.1", 0)) as bystander:
        for target in (str(secret), f"http://127.0.0.1:{bystander.getsockname()[1]}/"):
            for route in ("gradio_api/file=", "gradio_api/proxy=", "static/", "assets/", "demo/"):
                assert client.get(f"{server.url}/{route}{target}").status in (403, 404)
            event = {"session_hash": session, "fn_index": 0}
            event["data"] = [{"path": target, "meta": {"_type": "gradio.FileData"}}, "normal"]
            assert client.post(f"{server.url}/gradio_api/queue/join", data=event).status == 403
        bystander.setblocking(False)
        with pytest.raises(BlockingIOError):
            bystander.accept()
    assert client.post(f"{server.url}/gradio_api/upload", data="x").status == 404
