"""The Gradio page: four tabs, each with its controls, a stage and its findings."""

from typing import Literal, get_args

import gradio as gr

from demo.equipment import Equipment
from demo.markup import part
from demo.tabs import benchmark, ct, live, ultrasound
from demo.visits import Visits
from demo.web.panel import EVENT, Panel, html
from models.card import Sensitivity

FONTS = (gr.themes.LocalFont("IBM Plex Sans", weights=(400, 700)), "sans-serif")  # Gradio's copy of 600 lacks letters
QUEUE_POLL_S = 0.02
THEME = gr.themes.Base(primary_hue="teal", neutral_hue="slate", font=FONTS).set(
    body_background_fill="*neutral_50",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_dark="*primary_700",
    button_primary_background_fill_hover="*primary_800",
    button_primary_background_fill_hover_dark="*primary_600",
    button_secondary_background_fill="white",
    button_secondary_border_color="*neutral_300",
    button_border_width="1px",
    button_large_text_size="*text_md",
    body_text_color_subdued="*neutral_500",
    block_title_text_color="*neutral_600",
    input_border_width="1px",
)
UPLOAD_EVENTS = (
    "for (const name of ['upload', 'clear']) element.addEventListener(`nodule-${name}`, () => trigger(name))"
)


def build_page(equipment: Equipment, visits: Visits) -> gr.Blocks:
    with gr.Blocks(title="Nodulescope", analytics_enabled=False, fill_width=True) as page:
        html(part("masthead"))
        link = html("", elem_id="link")
        for title, fill in {"Ultrasound": _ultrasound, "Live": _live, "CT": _ct, "Benchmark": _benchmark}.items():
            with gr.Tab(title, elem_id=title.lower(), render_children=True), gr.Row():
                fill(Panel(title.lower(), equipment, visits), equipment)
        html(part("footer"))
        page.load(_link, outputs=link, **EVENT)
    page.queue(default_concurrency_limit=None, api_open=False)  # by default, visitors would wait for each other
    page._queue.sleep_when_free = QUEUE_POLL_S  # Gradio has no setting for its 1 ms, a twentieth of a core
    return page


def _link(request: gr.Request) -> str:
    return part("link", request.session_hash)


def _ultrasound(panel: Panel, equipment: Equipment) -> None:
    with _controls():
        inputs = _upload_or_example(panel, "a clip, pictures or DICOM", "sweep")
        options = [_model(equipment.models(ct=False)), _sensitivity()]
        buttons = _start_and_stop("Run again", "secondary", ready=False)
    _stage(panel, "Upload a scan, or try the simulated sweep")
    panel.wire(ultrasound.examine, options, *buttons, _findings(), *inputs)


def _live(panel: Panel, equipment: Equipment) -> None:
    with _controls():
        sources = [live.CAMERA, live.DEVICE] if equipment.device else [live.CAMERA]
        source = gr.Radio(sources, value=sources[-1], label="Source", visible=len(sources) > 1)
        options = [_model(equipment.models(ct=False)), _sensitivity(), source]
        start, stop = _start_and_stop("Start", "primary")
        html(part("camera"))
    _stage(panel, "Connect the scanner's frame grabber, and press Start")
    panel.wire(live.watch, options, start, stop, html("", visible=False))


def _ct(panel: Panel, equipment: Equipment) -> None:
    with _controls():
        inputs = _upload_or_example(panel, "DICOM files, a zip, NIfTI, MHD or NRRD", "chest")
        model = _model(equipment.models(ct=True))
        buttons = _start_and_stop("Run again", "secondary", ready=False)
    _stage(panel, "Upload a chest CT, or try the simulated chest")
    panel.wire(ct.examine, [model], *buttons, _findings(), *inputs)


def _benchmark(panel: Panel, equipment: Equipment) -> None:
    with _controls():
        lengths = list(benchmark.LENGTHS)
        options = [_model(list(equipment.detectors)), gr.Radio(lengths, value=lengths[0], label="Length")]
        start, stop = _start_and_stop("Run", "primary")
        html(part("note", "It times simulated frames on the server, for a minute or more. Other work there skews it."))
    with gr.Column(min_width=400):
        html(part("stage", panel.tab, ""))
        findings = html(part("placeholder", "Each backend's speed against PyTorch eager will be charted here."))
    panel.wire(benchmark.compare, options, start, stop, findings)


def _controls() -> gr.Column:
    return gr.Column(scale=0, min_width=272, elem_classes="controls")


def _upload_or_example(panel: Panel, kinds: str, example: str) -> tuple[gr.HTML, gr.Button]:
    drop = html(part("drop", panel.tab, kinds), js_on_load=UPLOAD_EVENTS)
    return drop, gr.Button(f"Try a simulated {example}", variant="primary")


def _model(names: list[str]) -> gr.Dropdown:
    return gr.Dropdown(names, value=names[0], label="Model", filterable=False)


def _sensitivity() -> gr.Radio:
    levels = [(level.capitalize(), level) for level in get_args(Sensitivity)]
    return gr.Radio(levels, value="normal", label="Sensitivity", info="Higher finds more, with more false alarms.")


def _start_and_stop(
    label: str, variant: Literal["primary", "secondary"], ready: bool = True
) -> tuple[gr.Button, gr.Button]:
    with gr.Row():
        start = gr.Button(label, variant=variant, interactive=ready, min_width=100)
        return start, gr.Button("Stop", interactive=False, min_width=100)


def _stage(panel: Panel, hint: str) -> None:
    with gr.Column(scale=5, min_width=400):
        html(part("stage", panel.tab, hint))


def _findings() -> gr.HTML:
    with gr.Column(scale=4, min_width=360):
        return html(part("placeholder", "Findings and downloads will appear here."))
