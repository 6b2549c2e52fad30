"""Datasets from folders: those of `lab generate`, and a folder for each class."""

import json
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from bitsleuth.core import units
from bitsleuth.core.errors import InputError, UsageError, describe_os_error
from bitsleuth.core.limits import MIB
from bitsleuth.lab.dataset import INDEX_NAME, INDEX_VERSION, Dataset
from bitsleuth.readers.files import Source, find_sources

BY_SUBFOLDER = "folder"

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")
# The classes inside such folders are pooled, since the blind test makes a split of its own.
_SPLIT_NAMES = ("train", "training", "test", "testing", "val", "valid", "validation")
_MAX_RECORD_BYTES = 16 * MIB


class _Sample(NamedTuple):
    source: Source
    label: str
    key: Hashable
    algorithm: str = ""


def _is_system_file(place: PurePath) -> bool:
    return any(part.startswith(".") or part.lower() in _SYSTEM_FILES for part in place.parts)


def _files_in(folder: str) -> dict[PurePath, Source]:
    return {PurePath(os.path.relpath(each.name, folder)): each for each in find_sources([folder])}


def _records(index: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in index.lines(_MAX_RECORD_BYTES):
        try:
            record = json.loads(text)
            is_later = record.get("version", INDEX_VERSION) > INDEX_VERSION
            PurePath(record["file"])
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise InputError(
                index.name, f"line {line} is not a JSON object with a 'file'"
            ) from error
        if is_later:
            raise InputError(index.name, "was written by a later release; upgrade bitsleuth")
        yield line, record


def _indexed(
    folder: str, parts: Sequence[str], label: str, group: str, unread: list[str]
) -> Iterator[_Sample]:
    """Read a generated folder, or the subfolders named in `parts`. No other file is opened."""
    files = {
        part / place: source
        for part in map(PurePath, parts or [""])
        for place, source in _files_in(os.path.join(folder, *part.parts)).items()
    }
    files.pop(PurePath(INDEX_NAME), None)
    index = Source(os.path.join(folder, INDEX_NAME))
    for line, record in _records(index):
        place = PurePath(record["file"])
        if parts and str(place.parent) not in parts:
            continue
        if (source := files.pop(place, None)) is None:
            cause = f"line {line} names {record['file']!r}, which is missing or was named before"
            raise InputError(index.name, cause)
        for field in (label, group):
            if field not in record or record.get(label) is None:
                cause = f"line {line} has no {field!r}; it has {units.listed(list(record), 12)}"
                raise InputError(index.name, cause)
        key = None if record[group] is None else json.dumps(record[group], sort_keys=True)
        yield _Sample(source, str(record[label]), key, str(record.get("algorithm", "")))
    unread += [source.name for source in files.values()]


def _key_of(source: Source, within_class: PurePath, group: str) -> str:
    if group == BY_SUBFOLDER:
        if len(within_class.parts) < 2:
            raise InputError(source.name, "is in no subfolder of its class, so it has no key")
        return within_class.parts[0].casefold()
    try:
        found = re.search(group, within_class.as_posix(), re.IGNORECASE)
    except re.error as error:
        raise UsageError("--group", f"{group!r} is not a regular expression: {error}") from error
    if not found or not (key := found[min(1, found.re.groups)]):
        raise InputError(source.name, f"has no key in its name that matches --group {group!r}")
    return key.casefold()


def _in_class(folder: str, group: str | None, unread: list[str]) -> Iterator[_Sample]:
    label, files = os.path.basename(os.path.abspath(folder)), _files_in(folder)
    unread += [files.pop(place).name for place in list(files) if _is_system_file(place)]
    if not files:
        raise InputError(folder, "is a class with no samples; add some or remove it")
    for place, source in files.items():
        if source.fault:
            raise InputError(source.name, source.fault)
        yield _Sample(source, label, group and _key_of(source, place, group))


def _class_folders(folder: str, unread: list[str]) -> list[str]:
    """Return the subfolders or, if there are none, the folder itself."""
    try:
        paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError as error:
        raise InputError(folder, f"cannot be read: {describe_os_error(error)}") from error
    inner = [p for p in paths if os.path.isdir(p) and not _is_system_file(PurePath(Path(p).name))]
    unread += sorted(set(paths) - set(inner)) if inner else []
    if inner and all(Path(each).name.lower() in _SPLIT_NAMES for each in inner):
        return [each for side in inner for each in _class_folders(side, unread)]
    return inner or [folder]


def _has_index(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, INDEX_NAME))


def read_folders(folders: Sequence[str], label: str | None, group: str | None) -> Dataset:
    """List the messages in generated folders, in one folder of classes, or in a folder each."""
    unread: list[str] = []
    indexed: dict[str, list[str]] = {each: [] for each in folders if _has_index(each)}
    plain = []
    for folder in (each for each in folders if not _has_index(each)):
        # A class of a generated folder keeps its keys when it is named alone.
        parent, name = os.path.split(os.path.abspath(folder))
        if _has_index(parent):
            indexed.setdefault(os.path.relpath(parent), []).append(name)
        else:
            plain.append(folder)
    if plain and label:
        raise UsageError(plain[0], "takes its labels from its folders' names; drop --label")
    samples: list[_Sample] = []
    for folder, parts in indexed.items():
        samples += _indexed(folder, parts, label or "label", group or "key_id", unread)
    are_classes = len(folders) > 1 and not all(Path(p).name.lower() in _SPLIT_NAMES for p in plain)
    for folder in plain:
        for each in [folder] if are_classes else _class_folders(folder, unread):
            samples += _in_class(each, group, unread)
    return Dataset(
        ", ".join(folders),
        [sample.label for sample in samples],
        [sample.key for sample in samples],
        [sample.source for sample in samples],
        algorithms=[sample.algorithm for sample in samples],
        files=[*(each.source.name for each in samples), *(f"{f}/{INDEX_NAME}" for f in indexed)],
        are_keys_known=group is not None or not plain,
        notes=[f"left out as no sample: {units.listed(unread)}"] * bool(unread),
    )
