"""What a step tells the page."""

import json
import re
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, BinaryIO, TypeVar, cast

from bitsleuth.core.results import Result
from bitsleuth.render.html import Part, fragment
from bitsleuth.render.terminal import printable
from bitsleuth.ui import wire

Value = TypeVar("Value")

_PROGRESS_SECONDS = 0.1
_UPLOAD = re.compile(r"upload-[0-9a-f]{16}")
_WRITING = threading.Lock()


class Reply:
    """Sends messages at once, from any thread, with uploads called what the user calls them."""

    def __init__(self, stream: BinaryIO, names: Mapping[str, str]) -> None:
        self._stream, self._names = stream, names
        self._stage, self._next_progress = "", 0.0

    def send(self, kind: str, content: bytes = b"", **values: Any) -> None:
        """Send one event, and after it any content."""
        with _WRITING:
            self._stream.write(wire.event(kind, has_content=bool(content), **values))
            if content:
                self._stream.write(wire.LENGTH.pack(len(content)))
                self._stream.write(content)
            self._stream.flush()

    def end(self) -> None:
        """Say that the job is over."""
        with _WRITING:
            self._stream.write(wire.END)
            self._stream.flush()

    def named(self, value: Value) -> Value:
        """Return a result, block or text with the uploads' names in place of their paths."""
        return cast(Value, self._named(value))

    def _named(self, value: Any) -> Any:
        if isinstance(value, str):
            text, n_found = _UPLOAD.subn(lambda path: self._names.get(path[0], path[0]), value)
            return text if n_found else value
        if isinstance(value, list | tuple):
            return getattr(value, "_make", type(value))(map(self._named, value))
        if isinstance(value, dict):
            return {self._named(key): self._named(each) for key, each in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            own = (each.name for each in fields(value) if each.init)
            return replace(value, **{name: self._named(getattr(value, name)) for name in own})
        return value

    def progress(self, stage: str, detail: str = "", share: float | None = None) -> None:
        """Say how far the work is. Within one stage, frequent calls are thinned."""
        if stage != self._stage or time.monotonic() > self._next_progress:
            self._stage, self._next_progress = stage, time.monotonic() + _PROGRESS_SECONDS
            self.send("progress", text=f"{stage}: {detail}" if detail else stage, share=share)

    def show(
        self,
        parts: Iterable[Part],
        title: str = "",
        note: str = "",
        *,
        error: str | None = None,
        is_long: bool = False,
    ) -> None:
        """Show blocks and charts. A long list scrolls, and can be filtered."""
        markup = fragment(map(self.named, parts), self.named(error))
        self.send("part", title=title, note=note, html=markup, is_long=is_long)

    def error(self, text: str) -> None:
        """Show what went wrong."""
        self.send("error", text=printable(self.named(text)))

    def offer(self, label: str, name: str, content: bytes, slot: str | None = None) -> None:
        """Offer a file to save, and with `slot`, hand it to the page's next step."""
        self.send("file", content, label=label, name=name, slot=slot)

    def offer_json(self, name: str, *results: Result) -> None:
        """Offer what the command prints with --json."""
        lines = (json.dumps(self.named(result.to_dict())) + "\n" for result in results)
        self.offer("JSON", f"{name}.json", "".join(lines).encode())
