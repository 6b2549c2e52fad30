"""Scoring rows by looking up each field's cell in a table.

Tables have 256 cells for each field and 16 leaves for each tree, so no index can fall outside.
"""

import numpy as np

from bitsleuth.core.arrays import Array
from bitsleuth.kernels.compiler import leaf_kernel
from bitsleuth.kernels.words import count_ones


@leaf_kernel
def locate(values: Array, edges: Array, cells: Array) -> None:
    """Set each cell to how many of the 256 rising edges lie below its value: 0 for NaN."""
    for row in range(len(values)):
        value, below = values[row], np.uint64(0)
        for shift in range(7, -1, -1):
            step = np.uint64(1 << shift)
            below += step * np.uint64(edges[below + step - np.uint64(1)] < value)
        cells[row] = below


@leaf_kernel
def reach_leaves(cells: Array, masks: Array, places: Array, alive: Array, leaves: Array) -> None:
    """Find the one leaf of each tree that admits all of a row's cells. `alive` is scratch.

    `places` leads from a field and cell to its row of `masks`. Four fields are taken at a time,
    since writing `alive` costs more than reading a mask.
    """
    last = cells.shape[1] - 1
    for row in range(len(cells)):
        for tree in range(len(alive)):
            alive[tree] = 0xFFFF
        for at in range(0, last + 1, 4):
            second, third, fourth = min(at + 1, last), min(at + 2, last), min(at + 3, last)
            a, b = masks[places[at, cells[row, at]]], masks[places[second, cells[row, second]]]
            c, d = (
                masks[places[third, cells[row, third]]],
                masks[places[fourth, cells[row, fourth]]],
            )
            for tree in range(len(alive)):
                alive[tree] &= a[tree] & b[tree] & c[tree] & d[tree]
        for tree in range(len(alive)):
            alive[tree] = count_ones(np.uint64(np.uint16(alive[tree] - np.uint16(1)))) & 15
        reached = leaves[row]
        for tree in range(len(reached)):
            reached[tree] = alive[tree]


@leaf_kernel
def add_leaves(leaves: Array, points: Array, totals: Array) -> None:
    """Sum each class's trees. `leaves` has shape (rows, classes, rounds)."""
    for row in range(len(leaves)):
        for output in range(points.shape[0]):
            reached, own, total = leaves[row, output], points[output], 0
            for tree in range(len(own)):
                total += own[tree, reached[tree] & 15]
            totals[row, output] = total


@leaf_kernel
def add_blame(leaves: Array, outputs: Array, shares: Array, blame: Array) -> None:
    """Add, field by field, the shares of the leaves that each row reached in one class's trees."""
    for row in range(len(leaves)):
        own, reached, sums = shares[outputs[row]], leaves[row, outputs[row]], blame[row]
        n_fours = len(reached) // 4 * 4
        for tree in range(0, n_fours, 4):
            a, b = own[tree, reached[tree] & 15], own[tree + 1, reached[tree + 1] & 15]
            c, d = own[tree + 2, reached[tree + 2] & 15], own[tree + 3, reached[tree + 3] & 15]
            for field in range(len(sums)):
                sums[field] += (a[field] + b[field]) + (c[field] + d[field])
        for tree in range(n_fours, len(reached)):
            share = own[tree, reached[tree] & 15]
            for field in range(len(sums)):
                sums[field] += share[field]


@leaf_kernel
def find_cheapest(
    cells: Array, costs: Array, places: Array, bases: Array, sums: Array, found: Array
) -> None:
    """Find the first column whose base and costs sum to least for each row, and that sum.

    `places` leads from a field and cell to its row of `costs`. `sums` is scratch.
    """
    for row in range(len(cells)):
        for column in range(len(bases)):
            sums[column] = bases[column]
        for field in range(cells.shape[1]):
            cost = costs[places[field, cells[row, field]]]
            for column in range(len(sums)):
                sums[column] += cost[column]
        best = np.int64(1) << 62
        for column in range(len(bases)):
            best = min(best, (np.int64(sums[column]) << 16) + column)
        found[0, row], found[1, row] = best & 0xFFFF, best >> 16


@leaf_kernel
def spread(cells: Array, columns: Array, levels: Array, rows: Array) -> None:
    """Write each cell's level into its column of `rows`."""
    for row in range(len(cells)):
        for field in range(cells.shape[1]):
            cell = cells[row, field]
            rows[row, columns[field, cell]] = levels[field, cell]
