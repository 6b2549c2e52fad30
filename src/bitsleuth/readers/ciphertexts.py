"""A set of ciphertexts: a NumPy file, a folder of files, lines of text, or raw records."""

import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.core.errors import InputError, LimitError
from bitsleuth.core.limits import KIB, MAX_SET_BYTES
from bitsleuth.readers.bitstreams import NPY_MAGIC, BitStream
from bitsleuth.readers.files import STANDARD_INPUT, Source, find_sources


@dataclass(frozen=True)
class Ciphertexts:
    """Byte strings, or an array with a ciphertext for each index of its first axis.

    If `is_unbroken`, the array is all the bytes of a file whose records have no known length.
    """

    name: str
    samples: Sequence[bytes] | Array
    notes: Sequence[str] = field(default_factory=list)
    is_unbroken: bool = False


def _check_size(name: str, n_bytes: int) -> None:
    if n_bytes > MAX_SET_BYTES:
        raise LimitError(name, f"is over the limit of {units.size(MAX_SET_BYTES)}; save it as .npy")


def _array(name: str, file: Any, **options: Any) -> Array:
    try:
        array: Array = np.load(file, allow_pickle=False, **options)
    except Exception as error:  # NumPy fails in many ways on a bad header.
        raise InputError(name, "is damaged, or holds Python objects and not numbers") from error
    if not array.ndim:
        raise InputError(name, "holds one number, and not a set of ciphertexts")
    return array


def _shared_format(files: Sequence[Source]) -> str:
    """Return 'hex' or 'bits' if every file is written in it."""
    formats = set()
    for file in files:
        try:
            formats.add(_decoded(file, "auto")[1])
        except InputError:
            return "raw"
        if "raw" in formats:
            return "raw"
    return "hex" if "hex" in formats else "bits" if formats else "raw"


def _folder(name: str, format: str) -> Ciphertexts:
    sources = find_sources([name])
    hidden = [
        each.name
        for each in sources
        if os.path.basename(each.name).startswith(".") and each.name != name
    ]
    sources = [each for each in sources if each.name not in hidden]
    _check_size(name, sum(each.size_bytes or 0 for each in sources))
    contents = [each.read(MAX_SET_BYTES) for each in sources]
    notes = [f"left out as hidden: {units.listed(hidden)}"] * bool(hidden)
    others = [
        s.name for s, data in zip(sources, contents, strict=True) if not data.startswith(NPY_MAGIC)
    ]
    if len(others) == len(contents):
        files = [replace(s, content=data) for s, data in zip(sources, contents, strict=True)]
        format = _shared_format(files) if format == "auto" else format
        if format == "raw":
            return Ciphertexts(name, contents, notes)
        decoded = [_decoded(each, format) for each in files]
        notes += dict.fromkeys(note for _, _, titles in decoded for note in titles)
        samples = [data for data, _, _ in decoded]
        return Ciphertexts(name, samples, [*notes, f"each file of {format} is a ciphertext"])
    if others:
        raise InputError(others[0], "is no .npy file, as the others in its folder are; move it")
    arrays = [
        _array(each.name, io.BytesIO(data)) for each, data in zip(sources, contents, strict=True)
    ]
    if len({each.shape for each in arrays}) > 1:
        raise InputError(name, "holds arrays of different shapes")
    return Ciphertexts(name, np.array(arrays), notes)


def _decoded(source: Source, format: str) -> tuple[bytes, str, list[str]]:
    """Fill a last byte of ASCII bits with zeros, as every line of that length will be."""
    with BitStream(source, format) as stream:
        data = stream.read(len(source.content or b"") + 1)
        spare = bytes([int(stream.spare_bits.ljust(8, "0"), 2)]) if stream.spare_bits else b""
        return data + spare, stream.format, stream.notes


def read_ciphertexts(name: str, record_bytes: int | None, format: str = "auto") -> Ciphertexts:
    """Read a set. Without `record_bytes`, a line of hex or bits is a ciphertext."""
    if name != STANDARD_INPUT and os.path.isdir(name):
        folder = _folder(name, format)
        sizes = {len(each) for each in folder.samples if isinstance(each, bytes)}
        if record_bytes and sizes - {record_bytes}:
            cause = f"has a file for each ciphertext, and not all have {record_bytes:,} bytes"
            raise InputError(name, f"{cause}; drop --record-bytes")
        return folder
    if os.path.isfile(name) and Source(name).read(KIB).startswith(NPY_MAGIC):
        return Ciphertexts(name, _array(name, name, mmap_mode="r"))
    if os.path.isfile(name):
        _check_size(name, os.path.getsize(name))
    source = Source(name, content=Source(name).read(MAX_SET_BYTES + 1))
    content = source.content or b""
    _check_size(name, len(content))
    if content.startswith(NPY_MAGIC):
        return Ciphertexts(name, _array(name, io.BytesIO(content)))
    data, format, titles = _decoded(source, format)
    if format != "raw" and not record_bytes:
        lines = [
            Source(f"{name}:{number}", content=line)
            for number, line in source.lines(MAX_SET_BYTES)
            # A spreadsheet saves an empty row as its separators.
            if line.strip(b',;" \t')
        ][len(titles) :]
        if len(lines) > 1:
            samples = [_decoded(line, format)[0] for line in lines]
            return Ciphertexts(name, samples, [*titles, f"each line of {format} is a ciphertext"])
    unbroken = Ciphertexts(name, as_array(data), titles, is_unbroken=True)
    return in_records(unbroken, record_bytes) if record_bytes else unbroken


def in_records(unbroken: Ciphertexts, size: int, *notes: str) -> Ciphertexts:
    """Cut a file's bytes into records, with a note on any that are left over."""
    data, notes = np.asarray(unbroken.samples), (*unbroken.notes, *notes)
    if left_over := len(data) % size:
        notes += (f"{unbroken.name}: the last {units.count(left_over, 'byte')} made no record",)
    return Ciphertexts(unbroken.name, data[: len(data) - left_over].reshape(-1, size), notes)
