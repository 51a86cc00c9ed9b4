"""The completer's pass over a block of entries, in torch. It takes the same step as `kernel.step_rows`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tacitfit._lowrank.completion.problem import Partners
from tacitfit._operators.entries import Block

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


def step_block(
    block: DeviceBlock, factors: np.ndarray, offsets: np.ndarray, inertia: np.ndarray, partners: Partners
) -> tuple[np.ndarray, np.ndarray, float]:
    def sent(*columns: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.column_stack(columns).astype(np.float32, copy=False)).to(
            block.values.device
        )

    # The offset is one more column of the factor, whose partner is 1 and whose inertia is its shrinkage.
    own, other = (
        sent(factors, offsets),
        sent(partners.factors[:, : factors.shape[1]], np.ones_like(partners.offsets)),
    )
    targets = block.values - sent(partners.offsets)[block.partners, 0]
    resistance = sent(inertia).repeat(1, own.shape[1])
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
        before.index_add_(0, rows, weights * residuals**2)
        gradient.index_add_(0, rows, residuals[:, None] * weighted)
        curvature.index_add_(0, rows, features * weighted)
    pull = torch.zeros_like(own)
    pull[:, -1] = partners.shrinkage * (own[:, -1] - partners.centre)
    direction = (gradient + pull) / curvature

    error_slope, error_bend = torch.linalg.vecdot(gradient, direction), torch.zeros_like(before)
    for rows, columns, _, weights in chunks:
        changes = torch.linalg.vecdot(direction.index_select(0, rows), other.index_select(0, columns))
        error_bend.index_add_(0, rows, weights * changes**2)
    bend = error_bend + torch.linalg.vecdot(resistance * direction, direction)
    length = torch.where(bend > 0, (error_slope + torch.linalg.vecdot(pull, direction)) / bend, 0)
    moved = (own - length[:, None] * direction).numpy(force=True)
    errors = (before - length * (2 * error_slope - length * error_bend)).clamp(min=0)
    return moved[:, :-1], moved[:, -1], float(errors.sum(dtype=torch.float64))
