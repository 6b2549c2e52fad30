"""What is fuzzed. A target takes bytes, and may raise nothing but BitsleuthError."""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from bitsleuth import flows
from bitsleuth.core.errors import InputError
from bitsleuth.core.limits import MIB
from bitsleuth.flows.alerts import described
from bitsleuth.identify import TrainedModel, identify, load_model
from bitsleuth.identify.result import verdict
from bitsleuth.lab.tabular import predict, read_tables
from bitsleuth.models.file import ModelFile
from bitsleuth.models.granules import RuleBase
from bitsleuth.readers.bitstreams import BitStream
from bitsleuth.readers.files import Source
from bitsleuth.readers.logs import open_log
from bitsleuth.render import flows_rows
from bitsleuth.render.flows_rules import rules_layout
from bitsleuth.render.identify import layout
from bitsleuth.render.scan import Lines
from bitsleuth.render.terminal import to_lines
from bitsleuth.scan import Scanner
from bitsleuth.scan.files import scan_sources
from bitsleuth.scan.liquid import Liquids
from examples.make_connections import conn_log
from fuzz import seeds
from fuzz.tampering import EDIT, tampered

_FOLDER = tempfile.TemporaryDirectory()
_SCRATCH = Path(_FOLDER.name, "input")
_KINDS = dict.fromkeys(("flows", "fragments", "granules", "lab", "liquids", "signatures"), 1)
_REPEATED_BYTES = 100_000
_BYTES = seeds.TEXT + np.random.default_rng(0).bytes(2000) + bytes(300)
_CONNECTIONS = conn_log(0, 8).encode()


def _on_disk(data: bytes) -> Path:
    _SCRATCH.write_bytes(data)
    return _SCRATCH


def _identify(data: bytes, model: Any = None) -> None:
    result = identify(data, model=model, max_bytes=MIB)
    json.dumps(result.to_dict(), allow_nan=False)
    list(to_lines(layout(result)))


def _layers(data: bytes) -> None:
    """Peel and recognise, without the slow statistics and solvers that follow."""

    def unknown(*_: object) -> Any:
        return verdict("unknown", "unknown", [])

    with (
        patch("bitsleuth.identify.peeling.examine_opaque", unknown),
        patch("bitsleuth.identify.prose.examine_text", unknown),
    ):
        _identify(data)


@cache
def _scanner(text: bytes) -> Scanner:
    return Scanner.from_file(_on_disk(text), jobs=1)


def _scan(scanner: Scanner, data: bytes) -> None:
    for found in scan_sources(scanner, [Source("input", content=data)]):
        for as_json in (False, True):
            list(Lines(scanner.names, as_json).of(found))


def _containers(data: bytes) -> None:
    _layers(data)
    _scanner(seeds.NDB).scan(data)


def _signatures(data: bytes) -> None:
    scanner = Scanner.from_file(_on_disk(data[1:]), near=sum(data[:1]) % 3, jobs=1)
    text = b"".join([seeds.TEXT, *(each.literal or b"" for each in scanner.signatures)])
    stream = scanner.stream()
    pieces = [*stream.feed(text[:70]), *stream.feed(text[70:]), *stream.close()]
    assert sorted(pieces) == sorted(scanner.scan(text))


@cache
def _flow_model() -> flows.FlowModel:
    return flows.FlowModel.load(seeds.SAMPLES / "flows-v1.npz")


def _score(model: flows.FlowModel, data: bytes) -> None:
    reading = flows.Reading(Source("input", content=data), on_fault=lambda _: None)
    for scores in flows.score(model, reading):
        flows_rows.csv_lines(scores)
        for line in flows_rows.json_lines(scores).splitlines():
            json.loads(line)
        described(scores, np.arange(len(scores)))


def _logs(data: bytes) -> None:
    for batch in open_log(Source("input", content=data)).batches():
        for texts in batch.identifiers.values():
            texts(np.arange(len(batch)))
    _score(_flow_model(), data)


def _captures(data: bytes) -> None:
    _scan(_scanner(seeds.SIGNATURES), data)
    _score(_flow_model(), data)


def _tables(data: bytes) -> None:
    with suppress(InputError), BitStream(Source("input", content=data)) as stream:
        stream.read(MIB)
    read_tables([Source("input", content=data)], None, None, (), ())


@cache
def _texts() -> list[tuple[Callable[[bytes], None], bytes]]:
    names = ("layers", "containers", "signatures", "logs", "tables")
    return [(TARGETS[name][0], seed) for name in names for seed in TARGETS[name][1]()]


def _repeats(data: bytes) -> None:
    """Repeat a few bytes of a seed, since quadratic time does not show on short inputs."""
    if len(data) >= EDIT.size:
        number, n_bytes, is_cut, place = EDIT.unpack_from(data)
        target, seed = _texts()[number % len(_texts())]
        start = place % min(len(seed), 1 << (place >> 28))
        unit = data[EDIT.size + 1 :][:8] or seed[start : start + 1 + n_bytes % 4]
        rest = b"\0" if is_cut % 2 else seed[start:]
        target(seed[:start] + unit * (_REPEATED_BYTES // len(unit)) + rest)


@cache
def _sample(kind: str) -> ModelFile:
    return ModelFile.load_any(seeds.SAMPLES / f"{kind}-v1.npz", _KINDS)


def _archive_seeds() -> Iterator[bytes]:
    replace(_sample("fragments"), metadata={"threshold": 1}).save(_SCRATCH)
    yield _SCRATCH.read_bytes()
    with np.load(_SCRATCH) as archive:
        arrays = dict(archive)
    with _SCRATCH.open("wb") as stream:
        np.savez(stream, **arrays)
    yield _SCRATCH.read_bytes()


def _archives(data: bytes) -> None:
    """A file whose bytes were changed is refused, unless it still says the same."""
    file, sample = ModelFile.load_any(_on_disk(data), _KINDS), _sample("fragments")
    assert (file.metadata, file.arrays.keys()) == ({"threshold": 1}, sample.arrays.keys())
    assert all(np.array_equal(file.arrays[name], own) for name, own in sample.arrays.items())


def _saved(model: Any) -> ModelFile:
    model.save(_SCRATCH)
    return ModelFile.load_any(_SCRATCH, _KINDS)


def _use_for_bytes(path: Path) -> None:
    _identify(_BYTES[200:2200], load_model(path))


def _use_for_tables(path: Path) -> None:
    model = TrainedModel.load(path)
    table = "\n".join([",".join(model.columns), ",".join(["0.5"] * len(model.columns))])
    for row in predict(model, Source("input", content=table.encode(errors="replace"))):
        json.dumps(row.to_dict(), allow_nan=False)


def _use_signatures(path: Path) -> None:
    _scan(Scanner.from_file(path, jobs=1), _BYTES)


def _use_liquids(path: Path) -> None:
    Scanner.from_patterns([seeds.TEXT], 1, "liquid", liquids=Liquids.load(path)).scan(_BYTES)


def _use_flows(path: Path) -> None:
    model = flows.FlowModel.load(path)
    _score(model, _CONNECTIONS)
    list(to_lines(rules_layout(model.grid, flows.rules(model, with_leaves=False), in_full=False)))


def _use_rules(path: Path, premises: str) -> None:
    base = RuleBase.from_arrays(ModelFile.load_any(path, _KINDS), f"{premises}.")
    if base.n_features == (rows := _sample("granules").arrays["rows"]).shape[1]:
        base.decide(rows)


@cache
def _models() -> list[tuple[ModelFile, Callable[[Path], None]]]:
    lab = TrainedModel.from_file(_sample("lab"))
    columns = [f"x{number}" for number in range(lab.boxes.shape[2])]
    return [
        (_sample("fragments"), _use_for_bytes),
        (_saved(replace(lab, is_proven=True)), _use_for_bytes),
        (_saved(replace(lab, is_proven=True, measures=[], columns=columns)), _use_for_tables),
        (_sample("signatures"), _use_signatures),
        (_saved(_scanner(seeds.SIGNATURES)), _use_signatures),
        (_sample("liquids"), _use_liquids),
        (_sample("flows"), _use_flows),
        (_sample("granules"), partial(_use_rules, premises="clusters")),
        (_sample("granules"), partial(_use_rules, premises="thresholds")),
    ]


def _rewritten_models(data: bytes) -> None:
    """A model with a valid checksum is refused, or runs to an answer."""
    if len(data) <= EDIT.size:
        return
    file, use = _models()[data[0] % len(_models())]
    with warnings.catch_warnings(action="ignore"):
        file = tampered(file, data[1:])
        # Packing and unpacking would take most of the time.
        with patch.object(ModelFile, "load_any", lambda *_: file):
            use(seeds.SAMPLES / f"{file.kind}-v1.npz")


TARGETS: dict[str, tuple[Callable[[bytes], None], Callable[[], Iterable[bytes]]]] = {
    "layers": (_layers, seeds.layers),
    "containers": (_containers, seeds.containers),
    "identify": (_identify, seeds.layers),
    "signatures": (_signatures, seeds.signatures),
    "captures": (_captures, seeds.captures),
    "logs": (_logs, seeds.logs),
    "tables": (_tables, seeds.tables),
    "repeats": (_repeats, seeds.edits),
    "archives": (_archives, _archive_seeds),
    "models": (_rewritten_models, seeds.edits),
}
