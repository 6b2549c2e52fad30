"""A job is one request: the form comes in, and progress and results stream out.

Nothing outlives it. When the page hangs up, the work stops and the files go.
"""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from bitsleuth.ui.pages import STEPS
from bitsleuth.ui.uploads import MAX_FORM_BYTES, receive_form, too_large
from bitsleuth.ui.workers import Workers

MAX_RUNNING_JOBS = 8

# A job that is about to end anyway is not worth the loss of a warm worker.
_GRACE_SECONDS = 0.25


async def _relay(answer: AsyncIterator[bytes], receive: Receive, send: Send) -> None:
    """Pass the answer on until it ends, or the page hangs up."""

    async def pass_on() -> None:
        async for piece in answer:
            await send({"type": "http.response.body", "body": piece, "more_body": True})

    headers = [(b"content-type", b"application/octet-stream")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    passing, hanging_up = asyncio.create_task(pass_on()), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([passing, hanging_up], return_when=asyncio.FIRST_COMPLETED)
        with suppress(TimeoutError):
            await asyncio.wait_for(passing, _GRACE_SECONDS)
    finally:
        passing.cancel()
        hanging_up.cancel()


class Jobs:
    """The endpoint of /api/{page}/{step}."""

    def __init__(self, workers: Workers, folder: Path, max_upload_bytes: int) -> None:
        self._workers, self._folder, self._max_bytes = workers, folder, max_upload_bytes
        self._n_running = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        page, step = request.path_params["page"], request.path_params["step"]
        if step not in STEPS.get(page, ()):
            raise HTTPException(404, "There is no such job.")
        if int(request.headers.get("content-length", 0)) > self._max_bytes + MAX_FORM_BYTES:
            raise too_large(self._max_bytes)
        if self._n_running >= MAX_RUNNING_JOBS:
            raise HTTPException(429, f"{MAX_RUNNING_JOBS} jobs are running; wait, or cancel one.")
        self._n_running += 1
        try:
            with tempfile.TemporaryDirectory(dir=self._folder) as folder:
                form = await receive_form(request.stream(), Path(folder), self._max_bytes)
                async with self._workers.lend(page) as worker:
                    job = {"step": step, "folder": folder, **form}
                    await _relay(worker.answer(job), receive, send)
        except ClientDisconnect:
            return
        finally:
            self._n_running -= 1
        await send({"type": "http.response.body"})
