"""Each basket's shortlist of unseen items, and the features by which it is then ordered."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import scipy.sparse as sp

from tacitfit._clicks.flow import N_STOPS, ClickFlow, item_counts, scaled
from tacitfit._clicks.kernels import add_sparse_product, csr_arrays, find_largest, gather_products
from tacitfit._threads import Workers

Result = TypeVar("Result")

SHORTLIST = 100  # half as many lose good items, and twice as many gain nothing
N_SCORES = N_STOPS + 1  # the features that depend on the basket: the flow at each stop, and the neighbours
_NEIGHBOUR_POWER = (
    3  # of a cosine. The flow has the many weak ties already, so this keeps the few strong ones
)
_MOST_LEVERAGE = 0.98  # an item that is learned in full would get an infinite feature
_TIE_BREAK = 1e-20  # a weight on popularity that orders only the items whose scores are 0
_BLOCK_CELLS, _BLOCK_BASKETS = 1 << 20, (64, 256)


@dataclass(frozen=True)
class Shortlists:
    """Arrays with a row for each basket."""

    items: np.ndarray  # best first by the mean over the stops, and -1 where the unseen items run out
    features: np.ndarray  # baskets by features by the first SHORTLIST items
    sizes: np.ndarray  # of the baskets

    @property
    def is_listed(self) -> np.ndarray:
        return self.items[:, :SHORTLIST] >= 0


class Shortlister:
    """Shortlists items by the flow's mean over its stops."""

    def __init__(self, flow: ClickFlow) -> None:
        self.flow, clicks = flow, flow.clicks
        self.counts, user_counts = item_counts(clicks), np.diff(clicks.indptr)
        counts, log_user_counts = self.counts.clip(1), np.repeat(np.log(user_counts.clip(1)), user_counts)
        activity = np.bincount(clicks.indices, log_user_counts, len(counts)) / counts
        # An item that shares no user with another says nothing of them, and its scores are rounding error.
        self._input_scales = flow.item_scales * (activity > 0)
        self._outputs = flow.eigenvectors / flow.item_scales[:, None]
        self._sharp_neighbours = csr_arrays(flow.neighbours.power(_NEIGHBOUR_POWER))
        # To shortlist, the linear term is cut to the neighbours. In full it would cost a pass over the log.
        self._mean_filter = flow.filters.mean(axis=0) + flow.slopes.mean() * flow.eigenvalues
        self._near_linear_term = csr_arrays(
            scaled(flow.neighbours, flow.slopes.mean() * flow.norms, flow.norms / flow.item_scales)
        )
        # Dividing a score by 1 - leverage would leave the item's own column out, as EASE does.
        leave_one_out = -np.log1p(-flow.leverages.clip(0, _MOST_LEVERAGE))
        self._item_features = np.array([np.log(counts), activity, leave_one_out], np.float32)

    def map(
        self,
        use: Callable[[Shortlists], Result],
        baskets: sp.csr_array,
        workers: Workers,
        n: int = SHORTLIST,
        min_count: int = 1,
        skipped: sp.csr_array | None = None,
    ) -> list[Result]:
        """Apply `use` to the shortlists of a few baskets at a time. They have at least `n` places.

        `skipped` marks more items to leave out for each basket.
        """
        seen = baskets if skipped is None else baskets + skipped
        size = int(np.clip(_BLOCK_CELLS // baskets.shape[1], *_BLOCK_BASKETS))
        length = min(max(n, SHORTLIST), baskets.shape[1])
        bonuses = np.where(self.counts >= min_count, _TIE_BREAK * self.counts, -np.inf).astype(np.float32)
        return workers.map(
            lambda rows: use(self._shortlists(baskets[rows], seen[rows], length, bonuses)),
            [slice(first, first + size) for first in range(0, max(baskets.shape[0], 1), size)],
        )

    def _shortlists(
        self, baskets: sp.csr_array, seen: sp.csr_array, length: int, bonuses: np.ndarray
    ) -> Shortlists:
        flow = self.flow
        inputs = scaled(baskets, np.ones(baskets.shape[0], np.float32), self._input_scales)
        leading = inputs @ flow.eigenvectors
        scores = (leading * self._mean_filter) @ self._outputs.T
        add_sparse_product(csr_arrays(inputs), self._near_linear_term, scores)
        scores[seen.tocoo().coords] = -np.inf
        items = _best_columns(scores, bonuses, length)

        listed = np.ascontiguousarray(items[:, :SHORTLIST])
        features = np.empty((len(items), N_SCORES + len(self._item_features), listed.shape[1]), np.float32)
        gather_products(leading[:, None] * flow.filters, self._outputs, listed, features)
        if flow.slopes.any():
            linear = flow.linear_term(inputs, listed) / flow.item_scales[listed]
            features[:, :N_STOPS] += flow.slopes[:, None] * linear[:, None]
        scores.fill(0)
        add_sparse_product(csr_arrays(baskets), self._sharp_neighbours, scores)
        features[:, N_STOPS] = np.take_along_axis(scores, listed, 1)
        features[:, :N_SCORES] = _on_a_log_scale(features[:, :N_SCORES], listed >= 0)
        features[:, N_SCORES:] = self._item_features[:, listed].swapaxes(0, 1)
        return Shortlists(items, features, np.diff(baskets.indptr))


def _best_columns(scores: np.ndarray, bonuses: np.ndarray, n: int) -> np.ndarray:
    """The columns of each row's `n` largest scores plus bonuses, in order, with -1 for minus infinity."""
    columns, largest = np.full((len(scores), n), -1, np.int32), np.full((len(scores), n), -np.inf, np.float32)
    find_largest(scores, bonuses, columns, largest)
    return np.take_along_axis(columns, np.argsort(-largest, axis=1), 1)


def _on_a_log_scale(scores: np.ndarray, is_listed: np.ndarray) -> np.ndarray:
    """The inverse hyperbolic sine, which is a logarithm above half the shortlist's root mean square."""
    scores = scores * is_listed[:, None]
    squares = np.einsum("bkc,bkc->bk", scores, scores) / is_listed.sum(axis=1, keepdims=True).clip(1)
    scores *= (2 / np.sqrt(squares.clip(np.finfo(np.float32).tiny))).astype(np.float32)[..., None]
    return np.arcsinh(scores, out=scores)
