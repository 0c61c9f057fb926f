"""A visit's uploads, files and slices. They bypass Gradio, whose cache all visitors share."""

import asyncio
import shutil
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import FileResponse, PlainTextResponse, Response
from starlette.requests import ClientDisconnect, HTTPConnection

from demo.stage import to_jpeg
from demo.tabs.recording import DOWNLOADS
from demo.uploads.opening import admit
from demo.uploads.receiving import CUT_OFF, receive
from demo.visits import Run, Visit
from models.errors import UserError
from realtime.sinks.pictures import best_frame_path

PRIVATE = {"cache-control": "no-store"}  # or the browser would keep them after they are purged
router = APIRouter(prefix="/visits/{page_id}")


async def own_visit(page_id: str, connection: HTTPConnection) -> Visit:
    try:
        return connection.app.state.visits.find(page_id, connection.state.owner)
    except UserError as error:
        raise HTTPException(404, str(error)) from error


async def own_run(run_id: str, visit: Annotated[Visit, Depends(own_visit)]) -> Run:
    if run := next((run for run in list(visit.runs.values()) if run.id == run_id), None):
        return run
    raise HTTPException(404, "a newer run has replaced this one")


OwnRun = Annotated[Run, Depends(own_run)]


@router.put("/uploads/{tab}")
async def upload(
    tab: Literal["ultrasound", "ct"], request: Request, visit: Annotated[Visit, Depends(own_visit)]
) -> Response:
    """Replaces the tab's last upload."""
    folder = visit.upload_folder(tab)
    try:
        with visit.working(tab):
            visit.showing_examples.discard(tab)
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            await receive(request.stream(), folder)
            await asyncio.to_thread(admit, folder)
    except (UserError, ClientDisconnect) as error:
        return PlainTextResponse(visit.without_paths(str(error)) or CUT_OFF, 400)
    return Response(status_code=204)


@router.get("/runs/{run_id}/files/{name}")
def result_file(name: str, run: OwnRun) -> Response:
    if name not in DOWNLOADS or not (run.folder / name).is_file():
        raise HTTPException(404)
    return FileResponse(run.folder / name, headers=PRIVATE)


@router.get("/runs/{run_id}/nodules/{nodule_id}")
def best_frame(nodule_id: int, run: OwnRun) -> Response:
    if not 0 < nodule_id < 2**31 or not (path := best_frame_path(run.folder, nodule_id)).is_file():
        raise HTTPException(404)
    return FileResponse(path, headers=PRIVATE)


@router.get("/runs/{run_id}/slices/{index}")
def ct_slice(index: int, run: OwnRun) -> Response:
    if run.draw_slice and index >= 0:
        with suppress(IndexError):
            return Response(to_jpeg(run.draw_slice(index)), media_type="image/jpeg", headers=PRIVATE)
    raise HTTPException(404)
