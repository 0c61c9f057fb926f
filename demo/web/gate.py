"""What every request passes first: the login, a cookie that tells browsers apart, and a list of what may be asked."""

import asyncio
import hmac
import re
import secrets
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from demo.access import is_loopback
from demo.markup import render

# Gradio has many more routes, which share files among visitors, and open the paths and URLs that they are given.
ALLOWED = {
    "GET": re.compile(
        r"/|/theme\.css|/favicon\.ico|/manifest\.json|/gradio_api/queue/data|/(assets|static|demo|visits)/.+"
    ),
    "POST": re.compile(r"/|/gradio_api/queue/join"),
    "PUT": re.compile(r"/visits/.+"),
}
MAX_POST_BYTES = 4096
WRONG_PASSWORD_DELAY_S = 1.0
HEADERS = {
    # Gradio's page needs inline scripts and eval. What matters is that it can reach no other server.
    "content-security-policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}


class Gate:
    """Gives the app each request's browser, as `request.state.owner`."""

    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password, self._key = app, password, secrets.token_bytes(32)
        self._guessing = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        scope.setdefault("state", {})["owner"] = owner = self._owner(connection)
        if scope["type"] == "websocket":
            is_welcome = owner and self._is_own_page(connection) and scope["path"].startswith("/visits/")
            return await (self._app if is_welcome else WebSocketClose())(scope, receive, send)
        response = self._refusal(connection)
        if response is None and (not owner or (scope["method"], scope["path"]) == ("POST", "/")):
            response = await self._admit(Request(scope, receive))
        if scope["path"] == "/":
            scope["query_string"] = b""  # Gradio would take `deep_link` for a folder's name
        await (response or self._app)(scope, receive, _with_headers(send))

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        method, path = connection.scope["method"], connection.scope["path"]
        if not self._is_own_page(connection):
            return PlainTextResponse("Open the demo at the address that it printed.", 403)
        if method == "POST" and not _is_short(connection.headers):
            return PlainTextResponse("The request is too long.", 413)
        if not (method in ALLOWED and ALLOWED[method].fullmatch(path)):
            return PlainTextResponse("Not found.", 404)
        return None

    def _is_own_page(self, connection: HTTPConnection) -> bool:
        """Another site's page may call a loopback port, and may point its own name at it."""
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        try:
            is_own_name = bool(self._password) or is_loopback(urlsplit(f"//{host}").hostname or "")
            return is_own_name and (origin is None or urlsplit(origin).netloc == host)
        except ValueError:
            return False

    async def _admit(self, request: Request) -> Response:
        """A browser without a cookie, or one that sends the login form."""
        if request.scope["path"] != "/":
            return PlainTextResponse("Open the demo's first page, and log in if it asks.", 401)
        if self._password and not await self._knows_password(request):
            return HTMLResponse(render("login", is_wrong=request.method == "POST"), 401)
        name, response = (
            request.state.owner or secrets.token_urlsafe(16),
            RedirectResponse(f"/?{request.url.query}".rstrip("?"), 303),
        )
        cookie = f"{name}.{self._signature(name)}"
        response.set_cookie(_cookie_name(request), cookie, httponly=True, secure=request.url.is_secure)
        return response

    async def _knows_password(self, request: Request) -> bool:
        if request.method != "POST":
            return False
        given = parse_qs((await request.body()).decode(errors="replace")).get("password", [""])[0]
        async with self._guessing:  # one at a time, however many connections a guesser opens
            if not (is_right := hmac.compare_digest(given.encode(), self._password.encode(errors="replace"))):
                await asyncio.sleep(WRONG_PASSWORD_DELAY_S)
        return is_right

    def _owner(self, connection: HTTPConnection) -> str | None:
        name, _, signature = connection.cookies.get(_cookie_name(connection), "").partition(".")
        return name if hmac.compare_digest(signature.encode(), self._signature(name).encode()) else None

    def _signature(self, name: str) -> str:
        return hmac.new(self._key, name.encode(), "sha256").hexdigest()


def _cookie_name(connection: HTTPConnection) -> str:
    """Browsers share a host's cookies among its ports, and so among demos."""
    return f"nodulescope-{connection.scope['server'][1]}"


def _is_short(headers: Headers) -> bool:
    length = "" if "transfer-encoding" in headers else headers.get("content-length", "")
    return length.isdecimal() and int(length) <= MAX_POST_BYTES


def _with_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message).update(HEADERS)
        await send(message)

    return sending
