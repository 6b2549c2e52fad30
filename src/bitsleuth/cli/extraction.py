"""Writing what `identify` recovered."""

import os
import re
from dataclasses import replace
from pathlib import Path

from bitsleuth.core.errors import OutputError, describe_os_error
from bitsleuth.core.output import atomic_output, check_output
from bitsleuth.identify import Identification

_MAX_STEM_CHARACTERS = 60


class Extractor:
    """Writes one input's bytes to the file `out`, or several inputs' into the folder `out`."""

    def __init__(self, out: str, inputs: list[str | int], *, is_batch: bool) -> None:
        self._out = Path(out)
        self._is_batch = is_batch
        self._is_folder = is_batch or self._out.is_dir() or out.endswith(os.sep)
        self._next_copy: dict[str, int] = {}
        if not self._is_folder:
            check_output(self._out, inputs)
        else:
            try:
                self._out.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise OutputError(out, f"must be a folder: {describe_os_error(error)}") from error

    def _unused_path(self, result: Identification) -> Path:
        """Name a file after its input. The user did not choose the name, so nothing is replaced."""
        stem = re.sub(r"[^\w.-]", "_", os.path.basename(result.input))[:_MAX_STEM_CHARACTERS].strip(
            "_-"
        )
        stem = (stem or "input") + (f".line{result.line}" if result.line else "")
        while True:
            copy = self._next_copy[stem] = self._next_copy.get(stem, 0) + 1
            path = self._out / (f"{stem}.out" if copy == 1 else f"{stem}.{copy}.out")
            if not os.path.lexists(path):
                return path

    def extract(self, result: Identification) -> Identification:
        """Return `result` with where its content went, or with the reason it went nowhere."""
        if not result.is_recovered:
            reason = (
                f"no layer was peeled and no key recovered, so nothing was written to {self._out}"
            )
            if self._is_batch:
                return replace(result, evidence=[*result.evidence, reason])
            return replace(result, error=result.error or reason)
        path = self._unused_path(result) if self._is_folder else self._out
        try:
            with atomic_output(path) as stream:
                stream.write(result.content)
        except OutputError as error:
            return replace(result, error="; ".join(filter(None, (result.error, str(error)))))
        return replace(result, extracted_to=str(path))
