"""What `bitsleuth lab` concludes where the answer is known, and how long it takes."""

import compileall
import json
import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import bitsleuth
from benchmarks import samples
from benchmarks.peers import BITSLEUTH
from benchmarks.speed import peak_megabytes, seconds
from benchmarks.tables import print_table, share
from bitsleuth.ciphers.modern import MODERN_CIPHERS
from bitsleuth.identify import identify
from bitsleuth.lab import Dataset, compare, generate, load_dataset
from bitsleuth.lab.plaintexts import Plaintexts
from training.sources import books

_LAB = [BITSLEUTH[0], "lab"]
_FAMILIES = (
    "monoalphabetic polyalphabetic polygraphic fractionating transposition morse numeric "
    "concealment"
)
_EACH_CLASS = 200
_MESSAGE_BYTES = 512

Made = tuple[list[bytes], list[str], list[Any] | None]


def _two_ciphers(rng: random.Random, sizes: Sequence[int] = (_EACH_CLASS,) * 2) -> Made:
    plaintexts, messages, labels = Plaintexts("records"), [], []
    for name, n_samples in zip(("aes-ctr", "a5-1"), sizes, strict=True):
        cipher = MODERN_CIPHERS[name]
        for _ in range(n_samples):
            key, iv = rng.randbytes(cipher.key_bytes), rng.randbytes(cipher.iv_bytes)
            messages.append(cipher.encrypt(plaintexts.binary(rng, _MESSAGE_BYTES), key, iv))
            labels.append(name)
    return messages, labels, None


def _shared_keys(rng: random.Random) -> Made:
    """Twenty keystreams a class, each used ten times."""
    streams, labels, _ = _two_ciphers(rng, (20, 20))
    plaintexts, keys = Plaintexts("text"), [number for number in range(40) for _ in range(10)]
    messages = [samples.xor(plaintexts.binary(rng, _MESSAGE_BYTES), streams[n]) for n in keys]
    return messages, [labels[number] for number in keys], keys


def _padded(rng: random.Random) -> Made:
    messages, labels, _ = _two_ciphers(rng)
    ends = [rng.randint(64, 496) for _ in labels]
    ends[:_EACH_CLASS] = [end // 16 * 16 + 16 for end in ends[:_EACH_CLASS]]
    return [each[:end] for each, end in zip(messages, ends, strict=True)], labels, None


def _longer(rng: random.Random) -> Made:
    messages, labels, _ = _two_ciphers(rng)
    cut = [each[: rng.randint(64, 256)] for each in messages[:_EACH_CLASS]]
    return cut + messages[_EACH_CLASS:], labels, None


def _repeated(rng: random.Random) -> Made:
    messages, labels, _ = _two_ciphers(rng, (_EACH_CLASS // 4,) * 2)
    return messages * 4, labels * 4, None


_NOTHING_TO_LEARN: dict[str, Callable[[random.Random], Made]] = {
    "Fresh keys": _two_ciphers,
    "Classes of 380 and 20": lambda rng: _two_ciphers(rng, (380, 20)),
    "20 keystreams a class, with `--group`": _shared_keys,
    "20 keystreams a class, without `--group`": lambda rng: (*_shared_keys(rng)[:2], None),
    "One class padded to whole blocks": _padded,
    "One class longer": _longer,
    "Every message four times": _repeated,
}


def false_finds(rng: random.Random, _: Path, trials: int) -> None:
    """AES-CTR against A5/1 under each flawed protocol. No cipher's signal is there to find."""

    def rows() -> Iterator[Sequence[object]]:
        for name, make in _NOTHING_TO_LEARN.items():
            runs = [
                compare(Dataset.from_messages(*make(rng)), seed=rng.getrandbits(32))
                for _ in range(trials // 5)
            ]
            intervals = [[each.balanced_interval for each in run.pipelines] for run in runs]
            named = [{each.name for each in run.confounds} - {"few-samples"} for run in runs]
            yield (
                name,
                f"{sum(run.verdict == 'better-than-chance' for run in runs)} of {len(runs)}",
                share(all(low <= 0.5 <= high for low, high in each) for each in intervals),
                share(named),
            )

    print_table(
        ("Data", "Better than chance", "Every interval holds 50%", "Confound named"), rows()
    )


def lab_accuracy(rng: random.Random, data: Path, _: int) -> None:
    """Default comparisons, and then the best pipeline through `identify` on a second set."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "books.txt").write_text("\n".join(books(data, "eng", "test")))
        text = str(folder / "books.txt")
        experiments: list[tuple[str, str, dict[str, Any]]] = [
            ("AES-CTR, A5/1", "aes-ctr a5-1", {}),
            ("AES-CBC, 3DES-CBC", "aes-cbc 3des-cbc", {}),
            ("AES-ECB, 3DES-ECB", "aes-ecb 3des-ecb", {}),
            ("ECB, CBC", "ecb cbc", {}),
            ("8 classical families", _FAMILIES, {}),
            ("8 classical families, on novels", _FAMILIES, {"plaintext": text}),
            ("The same and rotor machines", f"{_FAMILIES} rotor", {"plaintext": text}),
            ("8 families, 300 characters", _FAMILIES, {"plaintext": text, "length": 300}),
        ]

        def rows() -> Iterator[Sequence[object]]:
            for title, classes, options in experiments:
                for part, count in (("first", 1000), ("second", 100)):
                    shutil.rmtree(folder / part, ignore_errors=True)
                    seed = rng.getrandbits(32)
                    generate(classes.split(), folder / part, count=count, seed=seed, **options)
                result = compare(load_dataset(folder / "first"))
                paths = sorted((folder / "second").glob("*/*"))
                found = [identify(path.read_bytes(), model=result.model) for path in paths]
                named = [
                    (a, b)
                    for a, b in zip(found, paths, strict=True)
                    if "built_in_label" in a.details
                ]
                best = result.pipelines[0]
                yield (
                    title,
                    result.verdict.replace("-", " "),
                    "{:.1%} ({:.1%} to {:.1%})".format(best.accuracy, *best.accuracy_interval),
                    f"{len(named) / len(paths):.1%}",
                    share(answer.label == path.parent.name for answer, path in named)
                    if named
                    else "-",
                )

        print_table(
            ("Classes", "Verdict", "Best accuracy", "`identify` names", "Of those, right"), rows()
        )


def lab_speed(rng: random.Random, _: Path, __: int) -> None:
    """The real command, once its kernels are compiled. Run it on an idle machine."""
    compileall.compile_dir(Path(bitsleuth.__file__).parent, quiet=1)
    paper = (
        "--features kant,bits+bytes+blocks --select two-sample-t,projection-pursuit "
        "--classifier minimum-distance,piecewise-linear,maximum-likelihood"
    )
    commands = [
        ("generate", "aes-ctr a5-1 --count 50 -o {}/small"),
        ("compare", "{}/small"),
        ("generate", "ecb cbc -o {}/usual"),
        ("train", "{}/usual -o {}/model.npz"),
        ("compare", "{}/usual --classifier all"),
        ("generate", "block stream --count 10000 --length 12800 -o {}/paper"),
        ("compare", "{}/paper"),
        ("compare", f"{{}}/paper {paper}"),
    ]
    with tempfile.TemporaryDirectory() as warm, tempfile.TemporaryDirectory() as timed:

        def rows() -> Iterator[Sequence[object]]:
            for verb, words in commands:
                first, second = (
                    [*_LAB, verb, *words.replace("{}", at).split()] for at in (warm, timed)
                )
                memory = peak_megabytes(first)
                shown = f"`{verb} {words.replace('{}/', '')}`"
                yield shown, f"{seconds(second, Path(timed), 1):.1f} s", f"{memory:.0f} MB"
            named = [*BITSLEUTH, "--model", "model.npz"]
            yield (
                "`identify --model`, one file",
                f"{seconds([*named, 'usual/ecb/000000.bin'], Path(timed), 9):.2f} s",
                "",
            )
            yield (
                "`identify --model`, 1,000 files",
                f"{seconds([*named, 'usual/cbc'], Path(timed), 1):.1f} s",
                "",
            )

        print_table(("Command", "Time", "Peak memory"), rows())
        result = json.loads(subprocess.check_output([*_LAB, "compare", f"{timed}/paper", "--json"]))
        print(f"\nBlock against stream: {result['summary']}", *result["notes"], sep="\n")
