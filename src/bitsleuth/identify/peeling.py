"""Peel layers until what is left can be named."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from bitsleuth.core import units
from bitsleuth.core.arrays import as_array
from bitsleuth.core.errors import LimitError
from bitsleuth.core.limits import MAX_INPUT_BYTES, MAX_LAYERS
from bitsleuth.formats.compression import Ending, Unpacked, unpack
from bitsleuth.formats.cryptogram import undecorated
from bitsleuth.formats.encodings import Decoding
from bitsleuth.formats.recognition import Recognition
from bitsleuth.formats.signatures import recognise
from bitsleuth.formats.spelling import best_reading
from bitsleuth.formats.text import as_text
from bitsleuth.identify.budget import DEFAULT_FALSE_ALARMS, Budget
from bitsleuth.identify.custom import name_by_model
from bitsleuth.identify.ecb import detect_ecb
from bitsleuth.identify.opaque import examine_opaque
from bitsleuth.identify.result import Identification, plaintext_details, verdict
from bitsleuth.identify.reuse import link_reused_keystreams
from bitsleuth.identify.xor import detect_repeating_key
from bitsleuth.models.fragments import FragmentModel, shipped_model
from bitsleuth.models.trained import TrainedModel

_ONE_CASE = re.compile(r"[A-Z#\s]{25,}+|[a-z#\s]{25,}+")


def _from_recognition(found: Recognition, data: bytes, budget: Budget) -> Identification:
    """Return the answer for a validated format."""
    evidence, details = [found.summary], dict(found.details)
    start = found.ciphertext_start
    if start is not None and (ecb := detect_ecb(as_array(data)[start:], budget)):
        evidence.append(f"the ciphertext is in ECB mode: {ecb.evidence[0]}")
        details |= {"mode": "ecb", "block_bytes": ecb.details["block_bytes"]}
    return verdict(found.family, found.label, evidence, details)


def _key_over_text(data: bytes, budget: Budget) -> Identification | None:
    return detect_repeating_key(as_array(data), budget, text_only=True)


@dataclass
class _Peeler:
    """One input on its way from the outermost layer to a verdict."""

    data: bytes
    model: FragmentModel
    budget: Budget
    max_bytes: int
    unpacked_bytes: int = 0
    layers: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def run(self) -> Identification:
        try:
            while (found := self._step()) is None:
                pass
        except LimitError as error:
            self.errors.append(error.cause)
            found = verdict("unknown", "unknown", ["what lies further in was not examined"])
        details = found.details
        if self.layers and found.family in ("plain", "too-short", "unknown"):
            details = details | plaintext_details(self.data)
        return replace(
            found,
            layers=self.layers,
            details=details,
            evidence=self.notes + found.evidence,
            error="; ".join(filter(None, (*self.errors, found.error))) or None,
            content=found.content if found.is_recovered else self.data,
            is_recovered=found.is_recovered or bool(self.layers),
        )

    def _step(self) -> Identification | None:
        """Return the verdict, or peel one layer and return None."""
        text = as_text(self.data)
        if found := recognise(self.data, text):
            return _from_recognition(found, self.data, self.budget)
        room = self.max_bytes - self.unpacked_bytes
        if unpacked := unpack(self.data, room, is_text=text is not None):
            return self._peel_compression(unpacked)
        if text is None:
            return examine_opaque(as_array(self.data), self.model, self.budget)
        reading = best_reading(text)
        if reading and reading.is_convincing:
            # Text under a small key is often valid base85 too, and the key explains more.
            is_loose = reading.decoding.name == "base85" and reading.decoding.surprise_bits > 0
            if is_loose and (keyed := _key_over_text(self.data, self.budget)):
                return keyed
            self._peel_encoding(reading.decoding)
            return None
        # Letters of one case are valid base64, but nothing real encodes to a long run of them.
        if reading and _ONE_CASE.fullmatch(undecorated(text)):
            reading = None
        # A list of small numbers proves itself an encoding if a key turns it into text.
        if reading and (keyed := _key_over_text(reading.decoding.data, self.budget)):
            self._peel_encoding(reading.decoding)
            return keyed
        # Binary input should not wait for the modules behind this one.
        from bitsleuth.identify.prose import examine_text

        return examine_text(self.data, text, self.budget)

    def _peel(self, name: str, inner: bytes, note: str) -> None:
        if len(self.layers) == MAX_LAYERS:
            raise LimitError(
                name, f"nested deeper than {MAX_LAYERS} layers; use --extract and run again"
            )
        self.layers.append(name)
        self.notes.append(
            f"{name}: {units.count(len(self.data), 'byte')} gave {len(inner):,}{note}"
        )
        self.data = inner

    def _peel_encoding(self, decoding: Decoding) -> None:
        self._peel(decoding.name, decoding.data, f" ({decoding.note})" if decoding.note else "")

    def _peel_compression(self, unpacked: Unpacked) -> Identification | None:
        name, end = unpacked.name, unpacked.used_bytes
        note = ""
        if unpacked.ending is Ending.TRUNCATED:
            note = ", but the stream is cut short"
        elif unpacked.ending is Ending.CORRUPT:
            note = ", but the stream is damaged"
            self.errors.append(
                f"the {name} stream is damaged at or before offset {end:,}; "
                "what came out up to there was examined, and may itself be wrong"
            )
        elif unpacked.ending is Ending.OVER_LIMIT:
            note = ", where unpacking stopped"
            limit = units.size(self.max_bytes)
            self.errors.append(
                f"{name} unpacks to more than {limit}, and only that much was examined; "
                "raise --max-bytes"
            )
        elif self.data.count(0, end) < len(self.data) - end and not self.data[end:].isspace():
            rest = units.count(len(self.data) - end, "byte")
            self.errors.append(
                f"{rest} after the {name} stream, from offset {end:,}, went unexamined; try --map"
            )
        else:
            note = "" if name == "deflate" else ", and the stream is whole"
        if not unpacked.data and unpacked.ending is not Ending.COMPLETE:
            return verdict("compressed", name, [f"a valid {name} header that gave no data{note}"])
        self.unpacked_bytes += len(unpacked.data)
        self._peel(name, unpacked.data, note)
        return None


def identify(
    data: bytes | str,
    *,
    name: str = "<bytes>",
    model: FragmentModel | TrainedModel | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    max_bytes: int = MAX_INPUT_BYTES,
) -> Identification:
    """Say what made `data`.

    Parameters
    ----------
    data
        The bytes, or text to be taken as UTF-8.
    name
        What to call the input in the result.
    model
        A model from `lab train`, whose class then becomes the label, or a fragment model to use
        in place of the shipped one.
    false_alarms
        The share of random inputs that may get another name.
    max_bytes
        How much of the input to examine, and how much may be unpacked from it. Reaching
        either limit sets the result's `error`.

    Examples
    --------
    >>> result = identify("VGhlIGtleSBpcyB1bmRlciB0aGUgbWF0Lg==")
    >>> result.layers, result.family, result.details["plaintext"]
    (['base64'], 'plain', 'The key is under the mat.')
    """
    whole = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    head = (
        whole[:max_bytes] if isinstance(whole, bytes) else memoryview(whole).tobytes()[:max_bytes]
    )
    fragment_model = model if isinstance(model, FragmentModel) else shipped_model()
    peeler = _Peeler(head, fragment_model, Budget(false_alarms), max_bytes)
    found = peeler.run()
    evidence, error = found.evidence, found.error
    if len(head) < len(whole):
        cut = f"only the first {units.size(max_bytes)} was examined"
        evidence = [*evidence, cut]
        # A header that names the whole file leaves nothing open.
        if (
            found.layers
            or found.family not in ("container", "file")
            or found.label in ("fill", "binary-data", "zip")
        ):
            error = error or f"{cut}; use --map or raise --max-bytes"
    found = replace(
        found,
        input=name,
        error=error,
        evidence=evidence,
        examined_bytes=len(head),
        sha256=hashlib.sha256(head).hexdigest(),
        model_version=found.model_version or fragment_model.version,
    )
    if not isinstance(model, TrainedModel):
        return found
    named = name_by_model(found, [head, peeler.data] if peeler.layers else [head], model)
    return replace(named, model_version=model.version)


def identify_many(
    inputs: Iterable[bytes | str],
    *,
    model: FragmentModel | TrainedModel | None = None,
    false_alarms: float = DEFAULT_FALSE_ALARMS,
    max_bytes: int = MAX_INPUT_BYTES,
) -> list[Identification]:
    """Identify each input, then find those that share a keystream.

    Inputs are named "<0>", "<1>" and so on. The options are those of `identify`.
    """
    results = (
        identify(
            data, name=f"<{index}>", model=model, false_alarms=false_alarms, max_bytes=max_bytes
        )
        for index, data in enumerate(inputs)
    )
    return list(link_reused_keystreams(results, Budget(false_alarms)))
