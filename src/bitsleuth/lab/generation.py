"""A folder of labelled ciphertexts of one length, with their keys."""

import hashlib
import json
import math
import random
import secrets
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from bitsleuth.ciphers import CIPHERS, Keys
from bitsleuth.ciphers.modern import MODERN_CIPHERS
from bitsleuth.core import units
from bitsleuth.core.errors import LimitError, OutputError, UsageError
from bitsleuth.core.limits import MAX_MESSAGE_BYTES, MAX_SAMPLES, MIN_MESSAGE_BYTES
from bitsleuth.core.output import atomic_folder, check_output
from bitsleuth.core.tasks import Job
from bitsleuth.lab.algorithms import Algorithm, choose_classes
from bitsleuth.lab.dataset import INDEX_NAME, INDEX_VERSION
from bitsleuth.lab.plaintexts import Plaintexts
from bitsleuth.lab.result import GeneratedClass, Generation

DEFAULT_COUNT = 1000
DEFAULT_MESSAGE_BYTES = 2048

Sample = tuple[bytes, dict[str, Any]]


def _key_id(key: object) -> str:
    return hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]


@dataclass
class _Encryptor:
    plaintexts: Plaintexts
    length: int
    seed: int
    n_keys: int
    classes: dict[str, list[Algorithm]]

    def __call__(self, task: tuple[str, int]) -> tuple[str, bytes, str | None, str]:
        """Return a sample's file name, its ciphertext, its key's id and its line of the index."""
        label, number = task
        members, key_number = self.classes[label], number % self.n_keys
        member = members[key_number % len(members)]
        ciphertext, record = (self.modern if member.is_modern else self.classical)(
            member.algorithm,
            random.Random(f"{self.seed} {label} key {key_number}"),
            random.Random(f"{self.seed} {label} sample {number}"),
        )
        name = f"{label}/{number:06}.{'bin' if member.is_modern else 'txt'}"
        labels = {"file": name, "label": label, **asdict(member)}
        line = json.dumps(labels | record | {"version": INDEX_VERSION})
        return name, ciphertext, record["key_id"], line

    @cached_property
    def _keys(self) -> Keys:
        return Keys(random.Random(), self.plaintexts.keywords)

    def modern(self, name: str, key_rng: random.Random, rng: random.Random) -> Sample:
        cipher = MODERN_CIPHERS[name]
        key, iv = key_rng.randbytes(cipher.key_bytes), rng.randbytes(cipher.iv_bytes)
        if name == "a5-1":
            # The frame count has 22 bits.
            iv = iv[:2] + bytes([iv[2] & 0x3F])
        ciphertext = cipher.encrypt(self.plaintexts.binary(rng, self.length), key, iv)
        return ciphertext, {"key_id": _key_id(key.hex()), "key": key.hex(), "iv": iv.hex()}

    def classical(self, name: str, key_rng: random.Random, rng: random.Random) -> Sample:
        """Encrypt about as few letters as give the length, and cut off what is left over."""
        cipher, keys = CIPHERS[name], copy(self._keys)
        keys.rng = key_rng
        key = cipher.draw_key(keys, self.length)
        block = cipher.block_letters(key)
        n_letters, is_scaled = self.length, False
        while True:
            n_letters = math.ceil(n_letters / block) * block
            plaintext = self.plaintexts.letters(rng, n_letters)
            text = cipher.encrypt(plaintext, key, rng=rng)
            excess = len(text) - self.length
            if excess >= 0 and (is_scaled or excess <= self.length // 50):
                break
            n_letters = math.ceil(n_letters * self.length / len(text))
            is_scaled = True
        # Atbash has no key, and a running key is the first half of the text.
        key_id = _key_id(key) if key and name != "running-key" else None
        record = {"key_id": key_id, "key": key, "plaintext": plaintext, "cut": text[self.length :]}
        return text[: self.length].encode(), record


def _check(classes: dict[str, list[Algorithm]], count: int, length: int, keys: int | None) -> None:
    if count < 1 or not 1 <= (count if keys is None else keys) <= count:
        raise UsageError("--count and --keys", "must be 1 or more, with no more keys than samples")
    if count * len(classes) > MAX_SAMPLES:
        raise LimitError("--count", f"gives more than the limit of {MAX_SAMPLES:,} samples")
    if not MIN_MESSAGE_BYTES <= length <= MAX_MESSAGE_BYTES:
        raise LimitError("--length", f"must be from {MIN_MESSAGE_BYTES} to {MAX_MESSAGE_BYTES:,}")
    names = [member.algorithm for members in classes.values() for member in members]
    multiple = max(MODERN_CIPHERS[n].multiple_bytes if n in MODERN_CIPHERS else 1 for n in names)
    if length % multiple:
        raise UsageError(
            "--length",
            f"ECB and CBC need whole blocks of {multiple} bytes here; "
            f"try {length - length % multiple + multiple}",
        )


def generate(
    classes: Iterable[str],
    out: Path | str,
    *,
    count: int = DEFAULT_COUNT,
    length: int = DEFAULT_MESSAGE_BYTES,
    keys: int | None = None,
    plaintext: str | None = None,
    each: bool = False,
    seed: int | None = None,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> Generation:
    """Write `count` ciphertexts of `length` bytes for each class into the new folder `out`.

    Parameters
    ----------
    classes
        Names of algorithms, ciphers, modes or families. The algorithms in a class take turns.
    keys
        How many keys a class has. By default each sample has its own. IVs are always fresh.
    plaintext
        'records', 'text', 'zeros', 'random', or a file or folder to take pieces of.
    each
        Make a class of every algorithm that is named.
    seed
        Repeats an earlier run. By default it is drawn afresh, and given in the result.
    """
    chosen = choose_classes([classes] if isinstance(classes, str) else classes, each=each)
    _check(chosen, count, length, keys)
    check_output(Path(out), [])
    if (needed := count * len(chosen) * length) > shutil.disk_usage(Path(out).parent).free:
        raise OutputError(str(out), f"needs {units.size(needed)}, which is more than its disk has")
    seed = secrets.randbits(48) if seed is None else seed
    encryptor = _Encryptor(Plaintexts(plaintext), length, seed, keys or count, chosen)
    job = Job(encryptor, size_bytes=lambda _: length)
    key_ids: defaultdict[str, set[str | None]] = defaultdict(set)
    with atomic_folder(Path(out)) as folder, (folder / INDEX_NAME).open("w") as index:
        for label in chosen:
            (folder / label).mkdir()
        samples = job.run(product(chosen, range(count)))
        for done, (name, ciphertext, key_id, line) in enumerate(samples, 1):
            (folder / name).write_bytes(ciphertext)
            print(line, file=index)
            key_ids[name.rpartition("/")[0]].add(key_id)
            on_progress(done, count * len(chosen))
    made = [
        GeneratedClass(
            label,
            count,
            len(key_ids[label] - {None}),
            [member.algorithm for member in members[: keys or count]],
        )
        for label, members in chosen.items()
    ]
    return Generation(input=str(out), classes=made, message_bytes=length, seed=seed)
