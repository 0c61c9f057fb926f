"""A page's WebSocket: scenes go out, camera frames come in, and the visit ends when it closes.

The page answers each scene with an empty text, and no more are sent while two are unanswered. It holds its camera's
frames back likewise. So nothing queues in the network, and lag cannot grow. static/link.js is the other side.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from demo.visits import Visit, Visits
from models.errors import UserError

UNANSWERED = 2
CHECK_EVERY_S = 1.0
router = APIRouter()


@router.websocket("/visits/{page_id}/link")
async def link(socket: WebSocket, page_id: str) -> None:
    visits: Visits = socket.app.state.visits
    try:
        visit = visits.find(page_id, socket.state.owner)
    except UserError:
        return await socket.close()
    if visit.connected:
        return await socket.close()
    visit.connected, credit = True, asyncio.Semaphore(UNANSWERED)
    try:
        await socket.accept()
        await _until_one_ends(_send(socket, visit, credit), _receive(socket, visit, credit), _outlive(socket, visit))
    finally:
        await asyncio.shield(asyncio.to_thread(visits.end, visit))


async def _until_one_ends(*jobs: Coroutine[None, None, None]) -> None:
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        with suppress(WebSocketDisconnect):
            await next(asyncio.as_completed(tasks))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _send(socket: WebSocket, visit: Visit, credit: asyncio.Semaphore) -> None:
    while await credit.acquire():
        scene = await visit.outbox.take()
        await socket.send_bytes(await asyncio.to_thread(scene.encode))


async def _receive(socket: WebSocket, visit: Visit, credit: asyncio.Semaphore) -> None:
    while (message := await socket.receive())["type"] == "websocket.receive":
        if message.get("text") == "":
            credit.release()
        elif (run := visit.runs.get("live")) and run.camera:
            if (frame := message.get("bytes")) is None:  # the page has no camera to give
                run.stop()
            else:
                run.camera.receive(frame)


async def _outlive(socket: WebSocket, visit: Visit) -> None:
    """Tells the page if its visit was ended for being idle."""
    while not visit.ended:
        await asyncio.sleep(CHECK_EVERY_S)
    await socket.close()
