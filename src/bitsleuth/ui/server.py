"""The web server. It only guards, stores uploads and relays, so it is never kept busy."""

import html
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from bitsleuth import __version__
from bitsleuth.core.errors import UsageError, describe_os_error
from bitsleuth.render.html import stylesheet
from bitsleuth.ui.guard import LOOPBACK, Guard
from bitsleuth.ui.jobs import Jobs
from bitsleuth.ui.pages import STATIC
from bitsleuth.ui.uploads import too_large
from bitsleuth.ui.workers import Workers


def _application(token: str, port: int, jobs: Jobs, max_upload_bytes: int) -> Guard:
    async def about(_: Request) -> Response:
        limit = {"maxUploadBytes": max_upload_bytes, "tooLarge": too_large(max_upload_bytes).detail}
        return JSONResponse({"version": __version__, **limit})

    async def report_style(_: Request) -> Response:
        return Response(stylesheet(), media_type="text/css")

    routes = [
        Route("/api/about", about),
        Route("/api/{page}/{step}", jobs, methods=["POST"]),
        Route("/report.css", report_style),
        # In a checkout, some examples are links into examples/. A wheel holds their bytes.
        Mount("/", StaticFiles(directory=STATIC, html=True, follow_symlink=True)),
    ]
    # Guard has compared the token, in constant time, before any route is matched.
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token, port)


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = describe_os_error(error).partition(" (")[0]
        raise UsageError(f"port {port}", f"{cause}; choose another with --port") from error
    # Without this, the second of two small messages waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _open_browser(url: str, folder: Path) -> None:
    """Go by way of a private file, since other users can read a browser's command line."""
    page = folder / "open.html"
    page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(url)}">')
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def serve(
    port: int,
    max_upload_bytes: int,
    on_ready: Callable[[str], None],
    *,
    jobs: int | None = None,
    open_browser: bool = False,
) -> None:
    """Serve on `port` of 127.0.0.1, or with 0 on a free one, until a signal says to stop.

    `on_ready` gets the link, which holds the token.
    """
    token = secrets.token_urlsafe(24)
    private = tempfile.TemporaryDirectory(prefix="bitsleuth-ui-", ignore_cleanup_errors=True)
    with private, _listen(port) as listener:
        port, folder = listener.getsockname()[1], Path(private.name)
        workers, url = Workers(folder, jobs), f"http://{LOOPBACK}:{port}/{token}/"

        class Server(uvicorn.Server):
            async def startup(self, sockets: list[socket.socket] | None = None) -> None:
                await super().startup(sockets)
                await workers.warm()
                on_ready(url)
                if open_browser:
                    _open_browser(url, folder)

            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                await workers.close()
                await super().shutdown(sockets)
                # uvicorn now raises the signal again, and SIGTERM would skip the `with`.
                private.cleanup()

        config = uvicorn.Config(
            _application(token, port, Jobs(workers, folder, max_upload_bytes), max_upload_bytes),
            # A log of requests would hold the token.
            access_log=False,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
        )
        Server(config).run([listener])
