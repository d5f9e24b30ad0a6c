"""The labelling page's server. It answers only its own page, on this machine."""

import secrets
import socket
import threading
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import pandas as pd
import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import Receive, Scope, Send

from semiprior.errors import SemipriorError
from semiprior.labelling.background import Background
from semiprior.labelling.choices import Labels
from semiprior.labelling.view import View, of_model

HOST = "127.0.0.1"
_ASSETS = {
    "/": ("index.html", "text/html"),
    "/page.js": ("page.js", "text/javascript"),
    "/page.css": ("page.css", "text/css"),
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    ("Content-Security-Policy", _POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
]


class Server:
    """An ASGI application, under a secret path."""

    def __init__(self, view: View, background: Background) -> None:
        self.view, self.background, self.token = view, background, secrets.token_urlsafe(24)
        self._lock = threading.Lock()  # the background reads the answers too
        routes = [Route(path, _asset(*asset)) for path, asset in _ASSETS.items()] + [
            Route("/state", self._state),
            Route("/picture/{row:int}/{column:int}", self._picture),
            Route("/{action}", self._act, methods=["POST"]),
        ]
        self._app = Starlette(routes=[Mount(f"/{self.token}", routes=routes)])

    def run(self, listener: socket.socket) -> None:
        """Serve until Ctrl-C."""
        how: dict[str, Any] = {"log_level": "warning", "lifespan": "off", "ws": "none"}
        config = uvicorn.Config(self, headers=_HEADERS, proxy_headers=False, **how)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms
        self.background.start(self._answers)
        try:
            uvicorn.Server(config).run([listener])
        finally:
            self.background.stop()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # Any port passes, since an SSH tunnel may change it.
        is_local = host.partition(":")[0] in (HOST, "localhost")
        is_ours = origin == f"http://{host}" or (origin is None and scope["method"] == "GET")
        token = scope["path"].lstrip("/").partition("/")[0]
        if is_local and is_ours and secrets.compare_digest(token.encode(), self.token.encode()):
            await self._app(scope, receive, send)
        else:
            refusal = "Open the address that `semiprior label` printed when it last started."
            await PlainTextResponse(refusal, 403)(scope, receive, send)

    def _answers(self) -> pd.DataFrame:
        with self._lock:
            return self.view.queue.file.table()

    async def _state(self, _: Request) -> Response:
        return self._reply(lambda: {})

    async def _act(self, request: Request) -> Response:
        try:
            body = await request.json()
            key, labels = str(body["key"]), {str(k): str(v) for k, v in body["labels"].items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            return PlainTextResponse("Expected JSON with `key` and `labels`.", 400)
        return self._reply(lambda: self._done(request.path_params["action"], key, labels))

    def _done(self, action: str, key: str, labels: Labels) -> Labels:
        """Carry the action out, and return the labels that do not yet settle their row."""
        queue = self.view.queue
        if action == "save":
            self.background.save()
        elif action == "undo":
            queue.undo(key)
        elif action == "skip":
            queue.skip(key)
        elif action != "answer":
            raise SemipriorError(f"there is no action `{action}`.")
        elif not queue.answer(key, labels):
            return labels
        self.background.refit()
        return {}

    def _reply(self, act: Callable[[], Labels]) -> Response:
        background, labels, error = self.background, {}, ""
        with self._lock:
            self.view.queue.status = status = background.status
            try:
                labels = act()
            except (SemipriorError, OSError) as problem:
                error = str(problem)
            try:
                state = {"question": self.view.question(labels), **self.view.progress()}
            except (SemipriorError, OSError) as problem:
                return PlainTextResponse(str(problem), 409)
        model = of_model(status) | {
            "is_busy": background.is_busy,
            "is_saving": background.is_saving,
            "message": background.message,
        }
        return JSONResponse(state | {"error": error, "model": model})

    def _picture(self, request: Request) -> Response:
        try:
            return Response(self.view.picture(**request.path_params), media_type="image/jpeg")
        except (SemipriorError, IndexError, OverflowError):
            return PlainTextResponse("The table has no such picture.", 404)


def _asset(name: str, media_type: str) -> Callable[[Request], Response]:
    content = (files("semiprior.labelling") / "page" / name).read_bytes()
    return lambda _: Response(content, media_type=media_type)
