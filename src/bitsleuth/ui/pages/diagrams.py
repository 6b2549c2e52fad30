"""Images of the bits on each side of an audit, and their persistence diagrams."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from bitsleuth.audit.duels import Side
from bitsleuth.audit.games import Challenger, Outputs
from bitsleuth.audit.pairs import Layout, layout_of
from bitsleuth.audit.session import Terms
from bitsleuth.audit.targets import built_in
from bitsleuth.core.arrays import Array, as_array
from bitsleuth.readers.bitstreams import BitStream
from bitsleuth.readers.ciphertexts import read_ciphertexts
from bitsleuth.readers.files import Source
from bitsleuth.render.document import Picture

# What an image shows, and its bits.
Image = tuple[str, Array]

# The paper's images have 49 by 49 bits, and its filtration spreads from (13, 13).
_SIDE, _CENTRE = 49, 13
_IMAGE_BYTES = _SIDE**2 // 8 + 1
_MAX_SIDE = 256
_MAX_TITLE_CHARACTERS = 40


def _square(data: bytes) -> Array:
    row = as_array(data[:_IMAGE_BYTES].ljust(1, b"\0"))
    image: Array = Layout((len(row),)).images(row[None])[0]
    return image


def _image(side: Side, layout: Layout | None) -> Array:
    """Return the first ciphertext if it is a matrix, and otherwise a square of the first bits."""
    if layout and len(layout.shape) == 2 and min(layout.shape) > 1:
        return layout.images(np.asarray(side[:1]))[0, :_MAX_SIDE, :_MAX_SIDE]
    return _square(b"".join(bytes(each[:_IMAGE_BYTES]) for each in side[:_IMAGE_BYTES]))


def _against_random(name: str, data: bytes, seed: int) -> Iterator[Image]:
    yield name, _square(data)
    yield "random bits", _square(Terms(seed=seed).rng("image").bytes(len(data)))


def of_stream(path: str, spelling: str, seed: int) -> Iterator[Image]:
    """Yield the start of a stream, and as many random bits."""
    with BitStream(Source(path), spelling) as stream:
        yield from _against_random(path, stream.read(_IMAGE_BYTES), seed)


def of_sets(paths: Iterable[str], record_bytes: int | None, spelling: str) -> Iterator[Image]:
    """Yield the start of each set of ciphertexts."""
    for path in paths:
        found = read_ciphertexts(path, record_bytes, spelling)
        head = found.samples[:_IMAGE_BYTES]
        if isinstance(head, np.ndarray):
            layout = layout_of(path, head, head)
            yield path, _image(layout.pack(head), layout)
        else:
            yield path, _image(head, None)


def of_target(
    name: str, rounds: int | None, dimension: int | None, game: str, seed: int
) -> Iterator[Image]:
    """Yield the two sides of the game that a built-in target played."""
    terms = Terms(seed=seed)
    subject, rng = built_in(name, rounds, dimension, terms.rng("target")), terms.rng("challenger")
    if subject.scheme is None or game == "random":
        outputs = subject.scheme and Outputs(
            subject.scheme, rng, _IMAGE_BYTES, counts=subject.is_block_cipher
        )
        read = outputs.read if outputs else subject.read
        assert read
        yield from _against_random(name, read(_IMAGE_BYTES), seed)
        return
    challenger = Challenger(subject.scheme, rng)
    if game == "plaintexts":
        duel = challenger.plaintexts(subject.plaintexts, subject.budget)
    elif game == "difference":
        duel = challenger.difference(subject.difference or b"", subject.budget)
    else:
        duel = challenger.key_bit(0, subject.budget)
    layout = duel.layout()
    for title, side in zip(duel.sides, duel.draw(1 if layout else _IMAGE_BYTES), strict=True):
        yield title, _image(side, layout)


def diagram_picture(title: str, image: Array) -> Picture:
    """Draw the diagram of one binary image."""
    from bitsleuth.render.topology import save_diagram
    from bitsleuth.topology import CubicalPersistence, RadialFiltration

    height, width = image.shape
    centre = (width * _CENTRE // _SIDE, height * _CENTRE // _SIDE)
    diagram = CubicalPersistence().fit_transform(RadialFiltration(centre).fit_transform([image]))[0]
    path, title = Path("diagram.svg"), f"{title[:_MAX_TITLE_CHARACTERS]} ({height} × {width} bits)"
    save_diagram(diagram, path, title)
    return Picture(f"Persistence diagram of {title}", path.read_bytes())
