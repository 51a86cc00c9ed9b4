"""The completer's pass over a block of entries, in torch. It takes the same step as `kernel.step_block`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tacitfit._lowrank.completion.kernel import Partners
from tacitfit._lowrank.completion.padding import padded
from tacitfit._operators.entries import Block
from tacitfit._operators.pools import Handle, Pool

# Bounds the partners' factors that are gathered at once.
_GATHERED_NUMBERS = {"cpu": 1 << 19, "cuda": 1 << 27}


@dataclass(frozen=True)
class DeviceBlock:
    rows: torch.Tensor
    partners: torch.Tensor
    values: torch.Tensor
    weights: torch.Tensor


def block_on(block: Block, device: Any) -> DeviceBlock:
    rows, partners = (
        np.repeat(np.arange(len(block.starts) - 1), block.counts()),
        block.partners.astype(np.int64),
    )
    return DeviceBlock(
        *(torch.tensor(array, device=device) for array in (rows, partners, block.values, block.weights))
    )


@dataclass(frozen=True)
class DevicePartners:
    """The other side, sent once for all blocks. `features` ends with the 1 that multiplies an offset."""

    features: torch.Tensor
    offsets: torch.Tensor
    shrinkage: float
    centre: float


def shared_on(device: Any, pool: Pool, partners: Partners) -> Handle:
    return pool.keep(_partners_on, [(device, partners)])[0]


def _partners_on(device: Any, partners: Partners) -> DevicePartners:
    features = _sent(device, partners.factors, np.ones_like(partners.offsets))
    return DevicePartners(
        features, _sent(device, partners.offsets)[:, 0], partners.shrinkage, partners.centre
    )


def _sent(device: Any, *columns: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.column_stack(columns).astype(np.float32, copy=False)).to(device)


def _add_by_row(totals: torch.Tensor, rows: torch.Tensor, terms: torch.Tensor) -> None:
    """`rows` are sorted. `index_add_` would sum in a different order each time on a GPU."""
    if len(rows):
        distinct, lengths = torch.unique_consecutive(rows, return_counts=True)
        totals[distinct] += torch.segment_reduce(terms, "sum", lengths=lengths, unsafe=True)


def step_block(
    block: DeviceBlock,
    factors: np.ndarray,
    offsets: np.ndarray,
    inertia: np.ndarray,
    partners: DevicePartners,
) -> tuple[np.ndarray, np.ndarray, float]:
    device, other = block.values.device, partners.features
    # The offset is one more column of the factor, whose partner is 1 and whose inertia is its shrinkage.
    own = _sent(device, padded(factors), offsets)
    targets = block.values - partners.offsets[block.partners]
    resistance = _sent(device, inertia).repeat(1, own.shape[1])
    resistance[:, -1] = partners.shrinkage
    size = max(1, _GATHERED_NUMBERS[own.device.type] // own.shape[1])
    chunks = list(
        zip(*(part.split(size) for part in (block.rows, block.partners, targets, block.weights)), strict=True)
    )

    gradient, curvature, before = torch.zeros_like(own), resistance.clone(), torch.zeros_like(own[:, 0])
    for rows, columns, values, weights in chunks:
        features = other.index_select(0, columns)
        residuals, weighted = (
            torch.linalg.vecdot(own.index_select(0, rows), features) - values,
            weights[:, None] * features,
        )
        _add_by_row(before, rows, weights * residuals**2)
        _add_by_row(gradient, rows, residuals[:, None] * weighted)
        _add_by_row(curvature, rows, features * weighted)
    pull = torch.zeros_like(own)
    pull[:, -1] = partners.shrinkage * (own[:, -1] - partners.centre)
    direction = (gradient + pull) / curvature

    error_slope, error_bend = torch.linalg.vecdot(gradient, direction), torch.zeros_like(before)
    for rows, columns, _, weights in chunks:
        changes = torch.linalg.vecdot(direction.index_select(0, rows), other.index_select(0, columns))
        _add_by_row(error_bend, rows, weights * changes**2)
    bend = error_bend + torch.linalg.vecdot(resistance * direction, direction)
    length = torch.where(bend > 0, (error_slope + torch.linalg.vecdot(pull, direction)) / bend, 0)
    moved = (own - length[:, None] * direction).numpy(force=True)
    errors = (before - length * (2 * error_slope - length * error_bend)).clamp(min=0)
    return moved[:, : factors.shape[1]], moved[:, -1], float(errors.sum(dtype=torch.float64))
