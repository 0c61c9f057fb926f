"""Joins the page, the routes and the gate, and serves them."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import gradio as gr
import msgspec
import uvicorn
from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig

from demo.access import Access
from demo.equipment import Equipment
from demo.visits import Visits
from demo.web import link, routes
from demo.web.gate import Gate
from demo.web.page import THEME, build_page
from demo.workspace import workspace
from models.errors import UserError

STATIC = Path(__file__).parents[1] / "static"
HEAD = '<script type="module" src="/demo/main.js"></script>'
NO_TELEMETRY: TelemetryConfig = {"auto_configure": False, "tracing": False, "metrics": False, "logs": False}
PURGE_EVERY_S = 5.0
MAX_CAMERA_FRAME_BYTES = 2**22
SHUTDOWN_S = 3


class _Event(msgspec.Struct):
    """Only plain values. Gradio would open any path or URL that it finds in an object, whatever the component."""

    session_hash: str
    data: list[str | None]
    event_data: Annotated[dict[str, None], msgspec.Meta(max_length=0)] | None = None


def serve(equipment: Equipment, access: Access, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM."""
    with workspace() as folder:
        server = create_server(equipment, access, Visits(folder))
        if access.is_exposed_in_clear:
            logging.getLogger(__name__).warning(
                "without --certificate, the password and scans cross the network unencrypted, and cameras are refused"
            )
        print(f"Nodulescope is at {access.url(listener)} (Ctrl-C ends it)", flush=True)
        server.run([listener])


def create_server(equipment: Equipment, access: Access, visits: Visits) -> uvicorn.Server:
    """Gradio is mounted, never launched, so it can open no tunnel and no other port."""
    app = FastAPI(lifespan=_purging, openapi_url=None, telemetry=NO_TELEMETRY)
    app.state.visits = visits
    app.include_router(routes.router)
    app.include_router(link.router)
    app.mount("/demo", StaticFiles(directory=STATIC))
    app.get("/manifest.json")(lambda: {"name": "Nodulescope"})  # Gradio's page asks for one
    _mount_page(app, equipment, visits)
    config = uvicorn.Config(
        Gate(app, access.password),
        log_level="warning",
        ssl_certfile=access.certificate,
        ssl_keyfile=access.key,
        ws_max_size=MAX_CAMERA_FRAME_BYTES,
        ws_per_message_deflate=False,  # JPEG does not shrink
        timeout_graceful_shutdown=SHUTDOWN_S,
        workers=1,
    )
    return uvicorn.Server(config)


def _mount_page(app: FastAPI, equipment: Equipment, visits: Visits) -> None:
    async def require_own_event(request: Request) -> None:
        try:
            if request.method == "POST":
                visits.begin(msgspec.convert(await request.json(), _Event).session_hash, request.state.owner)
            elif request.scope["path"].startswith("/gradio_api/"):
                visits.find(request.query_params.get("session_hash", ""), request.state.owner)
        except (UserError, ValueError, msgspec.ValidationError) as error:
            raise HTTPException(403, str(error)) from error

    gr.mount_gradio_app(
        app,
        build_page(equipment, visits),
        "/",
        app_kwargs={"dependencies": [Depends(require_own_event)], "telemetry": NO_TELEMETRY},
        theme=THEME,
        css_paths=STATIC / "page.css",
        head=HEAD,
        favicon_path=str(STATIC / "icon.svg"),
        footer_links=[],
        run_history=False,
        show_error=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
    )


@asynccontextmanager
async def _purging(app: FastAPI) -> AsyncIterator[None]:
    visits: Visits = app.state.visits

    async def purge() -> None:
        while True:
            await asyncio.sleep(PURGE_EVERY_S)
            await asyncio.to_thread(visits.end_abandoned)

    purging = asyncio.create_task(purge())
    yield
    purging.cancel()
    visits.end_all()
