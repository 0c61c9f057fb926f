"""Connects a tab's buttons to its job."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gradio as gr
from gradio.components import Component

from demo.equipment import Equipment
from demo.stage import Caption, Scene
from demo.turns import taking_turn
from demo.visits import BusyError, Visit, Visits
from models.errors import UserError

type Job = Callable[..., str]  # takes the equipment, a run and the options' values, and gives the findings' HTML
# By default, Gradio loses a click that comes just as the last run ends.
EVENT: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private", "trigger_mode": "multiple"}
UNEXPECTED = "something went wrong with this input; the server's log says what"


def html(markup: str, js_on_load: str | None = None, **options: Any) -> gr.HTML:
    return gr.HTML(markup, js_on_load=js_on_load, apply_default_css=False, **options)


@dataclass(frozen=True)
class Panel:
    tab: str
    equipment: Equipment
    visits: Visits

    def wire(
        self,
        job: Job,
        options: Sequence[Component],
        start: gr.Button,
        stop: gr.Button,
        findings: gr.HTML,
        drop: gr.HTML | None = None,
        example: gr.Button | None = None,
    ) -> None:
        idle_controls = [*options, start, *filter(None, [example])]
        outputs, placeholder = [findings, stop, *idle_controls], findings.value

        def state(markup: str, running: bool) -> list[object]:
            return [
                markup,
                gr.update(interactive=running),
                *[gr.update(interactive=not running) for _ in idle_controls],
            ]

        def run(request: gr.Request, *values: str) -> Iterator[list[object]]:
            visit = self._visit(request)
            yield state(placeholder, running=True)
            with suppress(BusyError):  # a double click, whose first run is still to end
                yield state(self._attempt(visit, job, values) or placeholder, running=False)

        def run_example(request: gr.Request, *values: str) -> Iterator[list[object]]:
            self._visit(request).showing_examples.add(self.tab)
            yield from run(request, *values)

        start.click(run, options, outputs, **EVENT)
        stop.click(self._stop, **EVENT)
        if drop and example:
            example.click(run_example, options, outputs, **EVENT)
            drop.upload(run, options, outputs, **EVENT)
            drop.clear(lambda: state(placeholder, running=False), outputs=outputs, **EVENT)

    def _visit(self, request: gr.Request) -> Visit:
        try:
            return self.visits.find(request.session_hash or "", request.state.owner)
        except UserError as error:
            raise gr.Error(str(error), print_exception=False) from error

    def _stop(self, request: gr.Request) -> None:
        if run := self._visit(request).runs.get(self.tab):
            run.stop()

    def _attempt(self, visit: Visit, job: Job, values: Sequence[str]) -> str | None:
        """Whatever goes wrong is said on the stage, and the demo carries on."""
        try:
            with (
                taking_turn(self.equipment.runs, "the server is busy; try again shortly"),
                visit.running(self.tab) as run,
            ):
                run.show(Caption(text="Starting", running=True))
                return job(self.equipment, run, *values)
        except BusyError:
            raise
        except UserError as error:
            message = visit.without_paths(str(error))
        except Exception:
            logging.getLogger(__name__).exception("a run of the %s tab failed", self.tab)
            message = UNEXPECTED
        visit.outbox.put(Scene(self.tab, Caption(error=message)))
        return None
