"""Persistence of 2-D images in which no hole closes before the background enters.

Pixels enter in order of value, ties in raster order. What a pixel does depends only on which of
its eight neighbours came before it, and that is one byte, its code. Those neighbours touch its
border in some arcs: none starts a component, one changes nothing, and more make it a saddle. Each
pixel is linked downhill to a minimum, so only the saddles between two minima need sorting.
"""

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import kernel

# Bit k of a code is the neighbour at _RING[k], as (row, column). Even bits are corners.
_RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])
_NOT_WEST, _NOT_EAST = 0b00111110, 0b11100011
# Links that leave the row come first, since the sweeps in `_descend` shorten those best.
_PREFERENCE = (1, 5, 0, 4, 2, 6, 7, 3)
# Stands for the number of arcs when they cover the whole border, so that a hole closes.
_ENCLOSED = 8
# Keeps the eight passes over the values inside the first-level cache.
_BLOCK_PIXELS = 2048


def _arcs(code: int) -> list[int]:
    """Return one neighbour from each arc."""
    around = [code >> k & 1 for k in range(8)]
    covered = [
        around[k] or (k % 2 == 0 and (around[k - 1] or around[(k + 1) % 8])) for k in range(8)
    ]
    starts = np.cumsum([covered[k] and not covered[k - 1] for k in range(8)])
    chosen: dict[int, int] = {}
    for k in _PREFERENCE:
        if around[k]:
            chosen.setdefault(starts[k] or starts[-1], k)
    return list(chosen.values())


def _tabulate() -> tuple[Array, Array]:
    n_arcs, moves = np.zeros(256, np.uint8), np.zeros((256, 4, 2), np.int64)
    for code in range(256):
        arcs = _arcs(code)
        n_arcs[code] = _ENCLOSED if code & 0b10101010 == 0b10101010 else len(arcs)
        moves[code, : len(arcs)] = _RING[arcs]
    return n_arcs, moves


_N_ARCS, _MOVES = _tabulate()


def arc_steps(width: int) -> Array:
    """Return, for each code and arc, the step to a neighbour in a flat image, modulo 2 ** 32."""
    steps: Array = (_MOVES @ [width, 1]).astype(np.uint32)
    return steps


@kernel
def paint(images: Array, mesh: Array, background: float, painted: Array) -> None:
    """Give the set pixels of flat images the mesh's values, and the others `background`."""
    for n in range(len(images)):
        image, target = images[n], painted[n]
        for p in range(len(mesh)):
            value = mesh[p]
            target[p] = value if image[p] else background


@kernel
def earlier_neighbours(values: Array, width: int, codes: Array) -> None:
    """Write the code of each pixel of a flat image."""
    size = len(values)
    for p in range(size):
        codes[p] = 0
    for block in range(0, size, _BLOCK_PIXELS):
        for k in range(8):
            step = _RING[k, 0] * width + _RING[k, 1]
            start, stop = max(block, -step), min(block + _BLOCK_PIXELS, size, size - step)
            own, other, marks = values[start:], values[start + step :], codes[start:]
            bit, blank = np.uint8(1 << k), np.uint8(0)
            if step < 0:
                for p in range(stop - start):
                    marks[p] |= bit if other[p] <= own[p] else blank
            else:
                for p in range(stop - start):
                    marks[p] |= bit if other[p] < own[p] else blank
    for row in range(0, size, width):
        codes[row] &= _NOT_WEST
        codes[row + width - 1] &= _NOT_EAST


@kernel
def _earlier_set_neighbours(image: Array, width: int, earlier: Array, codes: Array) -> None:
    size = len(image)
    for p in range(size):
        codes[p] = 0
    for k in range(8):
        step = _RING[k, 0] * width + _RING[k, 1]
        start = max(0, -step)
        other, allowed, marks = image[start + step :], earlier[start:], codes[start:]
        bit, blank = np.uint8(1 << k), np.uint8(0)
        for p in range(size - abs(step)):
            marks[p] |= allowed[p] & (bit if other[p] else blank)


@kernel
def _descend(
    members: Array, codes: Array, steps: Array, links: Array, minima: Array, saddles: Array
) -> tuple[int, int]:
    """Link each member towards its minimum, and count minima and saddles; -1 if a hole closes.

    `links` has a place for each pixel, and after those, one for each minimum. Nothing here
    branches on the image, since on ciphertext every such branch is a coin toss.
    """
    size = len(codes)
    for pixel in range(size):
        links[pixel] = pixel
    n_minima = n_saddles = seen = 0
    for p in members:
        code = codes[p]
        n_arcs, lower = _N_ARCS[code], np.uint32(p + steps[code, 0])
        links[p] = size + n_minima
        links[p] = links[lower]
        minima[np.uint32(n_minima)] = saddles[np.uint32(n_saddles)] = p
        n_minima += n_arcs == 0
        n_saddles += n_arcs > 1
        seen |= n_arcs
    if seen & _ENCLOSED:
        return -1, -1
    for basin in range(size, size + n_minima):
        links[basin] = basin
    for i in range(len(members) - 1, -1, -1):
        p = members[np.uint32(i)]
        links[p] = links[links[links[p]]]
    return n_minima, n_saddles


@kernel
def _root(links: Array, node: np.uint32) -> np.uint32:
    above = links[links[node]]
    while links[above] != above:
        links[node] = above
        node, above = above, links[links[above]]
    links[node] = above
    return np.uint32(above)


@kernel
def _sort(keys: Array, order: Array, starts: Array) -> None:
    """Write the order of the keys: into even buckets, and then by Shell's method within them."""
    count = len(keys)
    low, high = np.inf, -np.inf
    for i in range(count):
        low, high, starts[i + 1] = min(low, keys[i]), max(high, keys[i]), 0
    scale = (count - 1) / (high - low)
    if not 0 < scale < np.inf:
        low = scale = 0.0
    starts[0] = fullest = 0
    for key in keys:
        starts[np.uint32((key - low) * scale) + 1] += 1
    for i in range(count):
        fullest = max(fullest, starts[i + 1])
        starts[i + 1] += starts[i]
    for i in range(count):
        bucket = np.uint32((keys[i] - low) * scale)
        order[starts[bucket]] = i
        starts[bucket] += 1
    gap = 1
    while 9 * gap < fullest:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, count):
            moving, place = order[np.uint32(i)], i
            while place >= gap and keys[order[np.uint32(place - gap)]] > keys[moving]:
                order[np.uint32(place)] = order[np.uint32(place - gap)]
                place -= gap
            order[np.uint32(place)] = moving
        gap //= 3


@kernel
def _pair(
    image: Array,
    codes: Array,
    values: Array,
    top: float,
    steps: Array,
    scratch: Array,
    levels: Array,
    components: Array,
    holes: Array,
) -> tuple[int, int]:
    """Write one image's finite bars, and count them; -1 if a hole closes before `top`."""
    size = len(codes)
    links, members, minima, saddles = scratch[0], scratch[1], scratch[2], scratch[3]
    n_members = 0
    for pixel in range(size):
        members[np.uint32(n_members)] = pixel
        n_members += image[pixel]
    n_minima, n_saddles = _descend(members[:n_members], codes, steps, links, minima, saddles)
    if n_minima < 0:
        return -1, -1
    births, heights, ends = levels[0], levels[1], members
    for basin in range(n_minima):
        births[basin] = values[minima[basin]]

    n_components = n_holes = n_edges = 0
    for p in saddles[:n_saddles]:
        code, height, own = codes[p], values[p], _root(links, p)
        for arc in range(1, _N_ARCS[code]):
            other = _root(links, np.uint32(p + steps[code, arc]))
            holes[np.uint32(n_holes), 0] = heights[np.uint32(n_edges)] = height
            ends[np.uint32(2 * n_edges)], ends[np.uint32(2 * n_edges + 1)] = own, other
            n_holes += own == other
            n_edges += own != other

    order = minima[:n_edges]
    _sort(heights[:n_edges], order, saddles)
    for edge in order:
        height = heights[edge]
        a, b = _root(links, ends[np.uint32(2 * edge)]), _root(links, ends[np.uint32(2 * edge + 1)])
        birth_a, birth_b = births[np.uint32(a - size)], births[np.uint32(b - size)]
        links[a] = links[b] = a if birth_a <= birth_b else b
        younger = max(birth_a, birth_b)
        holes[np.uint32(n_holes), 0] = components[np.uint32(n_components), 1] = height
        components[np.uint32(n_components), 0] = younger
        n_holes += a == b
        n_components += (a != b) & (younger < height)

    # The background joins whatever is left to the oldest component, and fills every hole.
    oldest = top
    for basin in range(n_minima):
        if links[size + basin] == size + basin:
            younger, oldest = max(oldest, births[basin]), min(oldest, births[basin])
            components[n_components, 0], components[n_components, 1] = younger, top
            n_components += younger < top
    for hole in range(n_holes):
        holes[hole, 1] = top
    return n_components, n_holes


def workspace(size: int) -> tuple[Array, Array, Array]:
    """Return the codes, scratch and levels for images of `size` pixels.

    At most half the pixels are minima and half are holes, and each edge ends a minimum or opens a
    hole. Pages that are never touched cost nothing.
    """
    return np.empty(size, np.uint8), np.empty((4, 2 * size + 4), np.uint32), np.empty((2, size + 2))


@kernel
def pair_binary(
    images: Array,
    width: int,
    mesh: Array,
    earlier: Array,
    background: float,
    steps: Array,
    work: tuple[Array, Array, Array],
    bars: Array,
    counts: Array,
) -> None:
    """Append each flat image's bars to bars[dimension], and write counts[dimension, image]."""
    codes, scratch, levels = work
    used_0 = used_1 = 0
    for n in range(len(images)):
        _earlier_set_neighbours(images[n], width, earlier, codes)
        components, holes = bars[0, used_0:], bars[1, used_1:]
        counts[0, n], counts[1, n] = _pair(
            images[n], codes, mesh, background, steps, scratch, levels, components, holes
        )
        used_0, used_1 = used_0 + max(counts[0, n], 0), used_1 + max(counts[1, n], 0)


@kernel
def pair_grey(
    images: Array,
    width: int,
    tops: Array,
    steps: Array,
    work: tuple[Array, Array, Array],
    bars: Array,
    counts: Array,
) -> None:
    """Like `pair_binary`, with each image's largest value, in `tops`, as its background."""
    codes, scratch, levels = work
    below = np.empty(len(codes), np.bool_)
    used_0 = used_1 = 0
    for n in range(len(images)):
        values, top = images[n], tops[n]
        for p in range(len(values)):
            below[p] = values[p] < top
        earlier_neighbours(values, width, codes)
        components, holes = bars[0, used_0:], bars[1, used_1:]
        counts[0, n], counts[1, n] = _pair(
            below, codes, values, top, steps, scratch, levels, components, holes
        )
        used_0, used_1 = used_0 + max(counts[0, n], 0), used_1 + max(counts[1, n], 0)
