"""Compiled loops over a sparse matrix of clicks, which is passed as its three CSR arrays."""

import numpy as np
import scipy.sparse as sp

from tacitfit._compiling import kernel, lean_inner

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def csr_arrays(matrix: sp.csr_array) -> Rows:
    """Return the arrays in the one set of types that the kernels are compiled for.

    They are unsigned, which spares each look-up a check for a negative index.
    """
    return (
        matrix.indptr.astype(np.uint64),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data.astype(np.float32, copy=False),
    )


@kernel
def add_gram_product(matrix: Rows, block: np.ndarray, out: np.ndarray) -> None:
    """Add `Z.T @ (Z @ block)` to `out`, one row of Z at a time, so that nothing as long as Z is formed."""
    starts, columns, values = matrix
    width = block.shape[1]
    total = np.empty(width, np.float32)
    for row in range(len(starts) - 1):
        for lane in range(width):
            total[lane] = 0
        for entry in range(starts[row], starts[row + 1]):
            source, value = block[columns[entry]], values[entry]
            for lane in range(width):
                total[lane] += value * source[lane]
        for entry in range(starts[row], starts[row + 1]):
            target, value = out[columns[entry]], values[entry]
            for lane in range(width):
                target[lane] += value * total[lane]


@kernel
def gather_gram_product(baskets: Rows, by_item: Rows, n_users: int, ids: np.ndarray, out: np.ndarray) -> None:
    """Write each basket's product with Z'Z at its own few items, given the rows of Z'."""
    starts, items, values = baskets
    item_starts, users, item_values = by_item
    overlaps = np.empty(n_users, np.float32)
    for row in range(len(ids)):
        for user in range(n_users):
            overlaps[user] = 0
        for entry in range(starts[row], starts[row + 1]):
            for click in range(item_starts[items[entry]], item_starts[items[entry] + 1]):
                overlaps[users[click]] += values[entry] * item_values[click]
        for place in range(ids.shape[1]):
            total, item = np.float32(0), max(ids[row, place], 0)
            for click in range(item_starts[item], item_starts[item + 1]):
                total += overlaps[users[click]] * item_values[click]
            out[row, place] = total


@kernel
def add_sparse_product(left: Rows, right: Rows, out: np.ndarray) -> None:
    """Add the product of two sparse matrices to a dense one."""
    starts, middles, values = left
    right_starts, columns, right_values = right
    for row in range(len(out)):
        for entry in range(starts[row], starts[row + 1]):
            for other in range(right_starts[middles[entry]], right_starts[middles[entry] + 1]):
                out[row, columns[other]] += values[entry] * right_values[other]


@kernel
def find_neighbours(
    by_user: Rows, by_item: Rows, norms: np.ndarray, first: int, ids: np.ndarray, cosines: np.ndarray
) -> None:
    """Write the largest cosines of each item from `first` on, and their items, in no order.

    `cosines` comes in as zeros. The values must be positive, since a zero sum marks an item not yet met.
    """
    starts, items, values = by_user
    item_starts, users, item_values = by_item
    sums = np.zeros(len(norms), np.float32)
    touched = np.empty(len(norms) + 1, np.uint32)
    for place in range(len(ids)):
        item, count = first + place, 0
        for click in range(item_starts[item], item_starts[item + 1]):
            user, value = users[click], item_values[click]
            for entry in range(starts[user], starts[user + 1]):
                other = items[entry]
                touched[count] = other
                count += sums[other] == 0
                sums[other] += value * values[entry]
        best, heap = ids[place], cosines[place]
        for index in range(count):
            neighbour = touched[index]
            cosine = sums[neighbour] / (norms[item] * norms[neighbour])
            sums[neighbour] = 0
            if cosine > heap[0] and neighbour != item:
                _replace_least(heap, best, cosine, np.int32(neighbour))


@kernel
def find_largest(scores: np.ndarray, bonuses: np.ndarray, ids: np.ndarray, values: np.ndarray) -> None:
    """Write each row's largest scores plus bonuses, and their columns, in no order.

    `values` comes in as minus infinity.
    """
    for row in range(len(scores)):
        best, heap = ids[row], values[row]
        least = heap[0]
        for column in range(scores.shape[1]):
            score = scores[row, column] + bonuses[column]
            if score > least:
                _replace_least(heap, best, score, np.int32(column))
                least = heap[0]


@lean_inner
def _replace_least(heap: np.ndarray, ids: np.ndarray, value: float, new_id: np.int32) -> None:
    """Put a value in place of the root of a binary min-heap."""
    parent, child = 0, 1
    while child < len(heap):
        if child + 1 < len(heap):
            child += heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[parent], ids[parent] = heap[child], ids[child]
        parent, child = child, 2 * child + 1
    heap[parent], ids[parent] = value, new_id


@kernel
def gather_products(left: np.ndarray, right: np.ndarray, ids: np.ndarray, out: np.ndarray) -> None:
    """Set `out[row, k, place]` to the dot product of `left[row, k]` and `right[ids[row, place]]`."""
    for row in range(len(ids)):
        for place in range(ids.shape[1]):
            vector = right[ids[row, place]]
            for k in range(left.shape[1]):
                total = np.float32(0)
                for lane in range(len(vector)):
                    total += left[row, k, lane] * vector[lane]
                out[row, k, place] = total
