"""Compiled loops over a sparse matrix of clicks, which is passed as its three CSR arrays."""

import numpy as np
import scipy.sparse as sp

from tacitfit._compiling import kernel, lean_inner

Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def csr_arrays(matrix: sp.csr_array) -> Rows:
    """Return the arrays in the one set of types that the kernels are compiled for."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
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
def find_neighbours(
    by_user: Rows, by_item: Rows, norms: np.ndarray, first: int, ids: np.ndarray, cosines: np.ndarray
) -> None:
    """Write the largest cosines of each item from `first` on, and their items, in no order.

    `cosines` comes in as zeros. The values must be positive, since a zero sum marks an item not yet met.
    """
    starts, items, values = by_user
    item_starts, users, item_values = by_item
    sums = np.zeros(len(norms), np.float32)
    touched = np.empty(len(norms) + 1, np.int32)
    for place in range(len(ids)):
        item, count = first + place, 0
        for click in range(item_starts[item], item_starts[item + 1]):
            user, value = users[click], item_values[click]
            for entry in range(starts[user], starts[user + 1]):
                other = np.uint32(items[entry])
                touched[count] = other
                count += sums[other] == 0
                sums[other] += value * values[entry]
        best, heap = ids[place], cosines[place]
        for index in range(count):
            neighbour = touched[index]
            cosine = sums[neighbour] / (norms[item] * norms[neighbour])
            sums[neighbour] = 0
            if cosine > heap[0] and neighbour != item:
                _replace_least(heap, best, cosine, neighbour)


@kernel
def find_largest(scores: np.ndarray, ids: np.ndarray, values: np.ndarray) -> None:
    """Write each row's largest scores and their columns, in no order. `values` comes in as minus infinity."""
    for row in range(len(scores)):
        best, heap = ids[row], values[row]
        least = heap[0]
        for column in range(scores.shape[1]):
            if scores[row, column] > least:
                _replace_least(heap, best, scores[row, column], np.int32(column))
                least = heap[0]


@lean_inner
def _replace_least(heap: np.ndarray, ids: np.ndarray, value: float, new_id: int) -> None:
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
