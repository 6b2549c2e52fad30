"""The one model file: NumPy arrays and a versioned JSON manifest in an .npz, with no pickles."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bitsleuth.core import units
from bitsleuth.core.arrays import Array
from bitsleuth.core.errors import ModelError, describe_os_error
from bitsleuth.core.limits import KIB, MAX_MODEL_BYTES
from bitsleuth.core.output import SHAREABLE, atomic_output

FORMAT_NAME = "bitsleuth-model"
FORMAT_VERSION = 2
SHIPPED_FOLDER = Path(__file__).parent / "data"

_MANIFEST = "manifest"
# Much of NumPy, and Numba, cannot take a long double.
_MAX_ITEM_BYTES = 8


@dataclass(frozen=True)
class ModelFile:
    """The content of a model file.

    Attributes
    ----------
    kind
        Which class reads the arrays.
    kind_version
        The version of that class's layout.
    arrays
        Numeric arrays by name.
    metadata
        Anything JSON can hold: labels, the training seed, reference predictions.
    source
        The file's name, for messages.
    digest
        SHA-256 of the arrays and the metadata, set on loading.
    """

    kind: str
    kind_version: int
    arrays: Mapping[str, Array]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    source: str = "<model>"
    digest: str = ""

    def array(self, name: str, *shape: int | None) -> Array:
        """Return a finite numeric array of `shape`, where None stands for any length but 0."""
        array = self.arrays.get(name)
        if (
            array is None
            or array.dtype.kind not in "iuf"
            or array.dtype.itemsize > _MAX_ITEM_BYTES
            or array.ndim != len(shape)
            or array.size == 0
            or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True))
            or (array.dtype.kind == "f" and not np.isfinite(array).all())
        ):
            raise ModelError(self.source, f"its array {name!r} is missing or malformed; rebuild it")
        return array

    def save(self, path: Path) -> None:
        """Write the model atomically."""
        manifest = {
            "format": FORMAT_NAME,
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "kind_version": self.kind_version,
            "digest": _digest(self.arrays, self.metadata),
            "metadata": self.metadata,
        }
        encoded = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
        # The allowance is for each array's header.
        if sum(array.nbytes + KIB for array in (encoded, *self.arrays.values())) > MAX_MODEL_BYTES:
            limit = units.size(MAX_MODEL_BYTES)
            raise ModelError(str(path), f"would be over the limit of {limit}; train a smaller one")
        with atomic_output(path, SHAREABLE) as stream:
            np.savez_compressed(stream, allow_pickle=False, **self.arrays, **{_MANIFEST: encoded})

    @classmethod
    def load(cls, path: Path, kind: str, kind_version: int) -> "ModelFile":
        """Read a model of `kind`, refusing a layout later than `kind_version`."""
        return cls.load_any(path, {kind: kind_version})

    @classmethod
    def load_any(cls, path: Path, versions: Mapping[str, int]) -> "ModelFile":
        """Read a model of any kind in `versions`, refusing a layout later than that one."""
        source = str(path)
        try:
            arrays = _read_arrays(path)
            manifest = json.loads(arrays.pop(_MANIFEST).tobytes())
            if manifest["format"] != FORMAT_NAME:
                raise ValueError(manifest["format"])
            kind = manifest["kind"]
            if manifest["format_version"] <= FORMAT_VERSION and kind not in versions:
                wanted = " or ".join(map(repr, versions))
                raise ModelError(source, f"is a {kind!r} model; give a {wanted} one")
            if (
                manifest["format_version"] > FORMAT_VERSION
                or manifest["kind_version"] > versions[kind]
            ):
                raise ModelError(source, "was saved by a later release; upgrade bitsleuth")
            metadata = dict(manifest["metadata"])
            # In the first format, the digest leaves the metadata out.
            covered = metadata if manifest["format_version"] > 1 else {}
            if manifest["digest"] != _digest(arrays, covered):
                raise ModelError(source, "does not match its own checksum; restore or rebuild it")
            return cls(kind, manifest["kind_version"], arrays, metadata, source, manifest["digest"])
        except ModelError:
            raise
        except OSError as error:
            raise ModelError(source, f"cannot be read: {describe_os_error(error)}") from error
        except Exception as error:  # zipfile, NumPy and json each fail in many ways on bad bytes.
            raise ModelError(source, "is not a bitsleuth model, or is damaged") from error


def _read_arrays(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_MODEL_BYTES:
            limit = units.size(MAX_MODEL_BYTES)
            raise ModelError(str(path), f"unpacks to more than the limit of {limit}")
        arrays = {}
        for member in members:
            with archive.open(member) as stream:
                name = member.filename.removesuffix(".npy")
                arrays[name] = np.lib.format.read_array(stream, allow_pickle=False)
        return arrays


def _digest(arrays: Mapping[str, Array], metadata: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(metadata).encode() if metadata else b"")
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
