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
def reach_leaves(cells: Array, masks: Array, is_tested: Array, alive: Array, leaves: Array) -> None:
    """Find the one leaf of each tree that admits all of a row's cells. `alive` is scratch."""
    for row in range(len(cells)):
        for tree in range(len(alive)):
            alive[tree] = 0xFFFF
        for field in range(cells.shape[1]):
            cell = cells[row, field]
            if is_tested[field, cell]:
                mask = masks[field, cell]
                for tree in range(len(alive)):
                    alive[tree] &= mask[tree]
        reached = leaves[row]
        for tree in range(len(alive)):
            reached[tree] = count_ones(np.uint64(alive[tree]) - np.uint64(1)) & 15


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
        output, sums = outputs[row], blame[row]
        for tree in range(leaves.shape[2]):
            share = shares[output, tree, leaves[row, output, tree] & 15]
            for field in range(len(sums)):
                sums[field] += share[field]


@leaf_kernel
def find_cheapest(
    cells: Array, costs: Array, bases: Array, sums: Array, chosen: Array, least: Array
) -> None:
    """Find the first column whose base and costs sum to least for each row. `sums` is scratch."""
    for row in range(len(cells)):
        for column in range(len(sums)):
            sums[column] = bases[column]
        for field in range(cells.shape[1]):
            cost = costs[field, cells[row, field]]
            for column in range(len(sums)):
                sums[column] += cost[column]
        best = np.int64(1) << 62
        for column in range(len(sums)):
            best = min(best, (np.int64(sums[column]) << 16) + column)
        chosen[row], least[row] = best & 0xFFFF, best >> 16


@leaf_kernel
def spread(cells: Array, columns: Array, levels: Array, rows: Array) -> None:
    """Write each cell's level into its column of `rows`."""
    for row in range(len(cells)):
        for field in range(cells.shape[1]):
            cell = cells[row, field]
            rows[row, columns[field, cell]] = levels[field, cell]
