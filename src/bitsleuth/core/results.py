"""The result type that every command returns and the renderer prints."""

from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Any

from bitsleuth import __version__
from bitsleuth.core.errors import BitsleuthError

SCHEMA_VERSION = 1

# Field metadata for values that only library callers see.
NOT_IN_JSON = {"json": False}


@dataclass(frozen=True, kw_only=True)
class Result:
    """What a command says about one input.

    Attributes
    ----------
    input
        The input's name.
    line
        The line number, from 1, when each line is an input.
    error
        Why the input was not examined, or not in full. It makes the command exit with 2.
    """

    input: str = "<bytes>"
    line: int | None = None
    error: str | None = None

    @classmethod
    def from_error(cls, error: BitsleuthError) -> "Result":
        """Return the record of an input that could not be examined."""
        return Result(input=error.source, error=error.cause)

    @property
    def location(self) -> str:
        """The input's name, with the line number where there is one."""
        return self.input if self.line is None else f"{self.input}:{self.line}"

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form, which leaves out the fields that are None."""
        record = {
            item.name: _to_json_value(value)
            for item in fields(self)
            if item.metadata.get("json", True) and (value := getattr(self, item.name)) is not None
        }
        return record | {"schema_version": SCHEMA_VERSION, "tool_version": __version__}


def _to_json_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_json_value(item) for item in value]
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
