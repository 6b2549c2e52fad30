"""Finding a public data set in the user's folder."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from bitsleuth.core.errors import InputError, UsageError, describe_os_error

Content = TypeVar("Content")


@dataclass(frozen=True)
class PublicData(Generic[Content]):
    """A file that someone else publishes.

    Attributes
    ----------
    subfolder, other_names
        Where copies are kept, and what they are called, besides the name that ends `url`.
    read
        Raises InputError unless the file holds this data set.
    max_bytes, sha256
        What a download must satisfy, before it is read.
    """

    title: str
    url: str
    subfolder: str
    other_names: Sequence[str]
    read: Callable[[Path], Content]
    max_bytes: int
    sha256: str | None = None

    @property
    def name(self) -> str:
        """The publisher's name for the file."""
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class DataFolder:
    """Where the data is, if anywhere, and whether what is missing may be downloaded."""

    path: Path | None = None
    may_download: bool = False

    def __post_init__(self) -> None:
        if self.path is None:
            if self.may_download:
                raise UsageError("--download", "needs --data FOLDER, to keep the files in")
        elif not os.path.isdir(self.path) and (os.path.exists(self.path) or not self.may_download):
            raise InputError(str(self.path), "is not a folder; give --data a folder of data sets")

    def find(self, wanted: PublicData[Content]) -> Path | None:
        """Look in the folder, the set's usual subfolder, and folders such as unzipping makes."""
        if self.path is None:
            return None
        names = [name + end for name in (*wanted.other_names, wanted.name) for end in ("", ".gz")]
        try:
            within = sorted(self.path.iterdir()) if os.path.isdir(self.path) else []
        except OSError as error:
            cause = f"cannot be read: {describe_os_error(error)}"
            raise InputError(str(self.path), cause) from error
        folders = (self.path, self.path / wanted.subfolder, *within)
        places = (folder / name for name in names for folder in folders)
        return next(filter(os.path.isfile, places), None)

    def load(self, wanted: PublicData[Content]) -> Content:
        """Return the data set, or raise InputError that names it."""
        if path := self.find(wanted):
            return wanted.read(path)
        if self.path is None:
            cause = f"needs {wanted.name}; pass --data FOLDER, with --download to fetch it"
            raise InputError(wanted.title, cause)
        if not self.may_download:
            cause = f"{self.path} has no {wanted.name}; put it there, or pass --download"
            raise InputError(wanted.title, cause)

        from bitsleuth.reproduce.downloading import download

        return download(wanted, self.path)
