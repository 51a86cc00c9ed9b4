"""Matrix completion as a problem for the flow: rows step, then columns, each in one pass over entries."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tacitfit._compiling.lanes import aligned
from tacitfit._lowrank.completion import dense_kernel
from tacitfit._lowrank.completion.kernel import Partners, step_block
from tacitfit._lowrank.completion.padding import is_padded, padded
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.recording import Fold
from tacitfit._lowrank.flow.stepping import LEAST_LOSS
from tacitfit._operators.entries import Block, Cells, GroupedEntries, Grouping, Holdout
from tacitfit._operators.pools import Handle

# An inertia or shrinkage so large that nothing moves; the kernel is compiled to assume finite numbers.
_FROZEN = 1e30
_FREE = 1e-2
_OFFSET_ROUNDS = 6


@dataclass(frozen=True)
class CompletionOptions:
    offsets: bool = True
    free_columns: bool = False
    """Leave the column offsets unshrunk. Centred columns would otherwise look to need none."""
    degree_power: float = 0.5
    """0 is the papers' flow; 0.5 keeps busy rows from entering long before the others."""
    device: Any = None


class _Pass(NamedTuple):
    """One side's blocks, the kernel that steps them, and how the other side is sent to that kernel."""

    grouping: Grouping
    step_block: Callable[..., tuple[np.ndarray, np.ndarray, float]]
    placed: Callable[[Partners], Handle]

    @classmethod
    def over(cls, entries: GroupedEntries, side: int, width: int, device: Any) -> "_Pass":
        if device is not None:
            from tacitfit._lowrank.completion import torch_kernel

            blocks = entries.converted(side, torch_kernel.block_on, device)
            return cls(blocks, torch_kernel.step_block, partial(torch_kernel.shared_on, device, entries.pool))
        if entries.groupings[side].is_dense:
            blocks = entries.converted(side, dense_kernel.DenseBlock.of, width)
            return cls(blocks, dense_kernel.step_block, entries.pool.share)
        return cls(entries.groupings[side], step_block, entries.pool.share)


class Completion:
    """The weighted mean squared error on observed entries."""

    def __init__(self, entries: GroupedEntries, options: CompletionOptions) -> None:
        self._degrees = [
            np.concatenate(entries.fetch(s, Block.degrees)) for s in range(len(entries.groupings))
        ]
        self._total = self._degrees[0].sum()
        self._pool, self._symmetric = entries.pool, entries.symmetric
        self._passes = [
            _Pass.over(entries, side, len(self._degrees[side - 1]), options.device)
            for side in range(len(self._degrees))
        ]
        self.preconditioners = [
            self._preconditioner(degrees, options.degree_power) for degrees in self._degrees
        ]
        self._divisors = [np.where(each > 0, each, 1) for each in self.preconditioners]

        shape = len(self._degrees[0]), len(self._degrees[-1])
        self.null, self._precisions = Model.zero(shape, np.float32), None
        self.null_loss = self._loss(self.null)
        if options.offsets and not entries.symmetric and self.null_loss > 0:
            self._fit_offsets(options.free_columns)
        cells = math.prod(int(np.count_nonzero(self._degrees[side])) for side in (0, -1))
        self.size = math.sqrt(cells * max(self.null_loss, LEAST_LOSS))
        self.first_step = 4 / math.sqrt(self._total * max(self.null_loss, LEAST_LOSS))
        self.alternates, self.clock = not entries.symmetric, 1 / 4 if entries.symmetric else 1 / 2

    def advance(self, model: Model, loss: float, length: float) -> tuple[Model, float]:
        if self._symmetric:
            # Both factors are U, so it takes half of a one-sided step that is twice as long.
            moved = self._half_step(model, 0, 2 * length)[0].factors[0]
            model = model.with_factors([(model.factors[0] + moved) / 2])
            return model, self._loss(model)
        shrinkages = (
            _FROZEN * np.ones(2) if self._precisions is None else self._precisions * max(loss, LEAST_LOSS)
        )
        for side, shrinkage in enumerate(shrinkages):
            model, loss = self._half_step(model, side, length, shrinkage)
        return model, loss

    def tidied(self, model: Model) -> Model:
        """Move the factors' means into the offsets, since they would otherwise add to the rank."""
        if self._precisions is None:
            return model
        return model.centred((self._degrees[0] > 0, self._degrees[1] > 0))

    def _preconditioner(self, degrees: np.ndarray, power: float) -> np.ndarray:
        preconditioner = (degrees > 0) * np.maximum(degrees, 1) ** -power
        return (preconditioner * self._total / (preconditioner @ degrees)).astype(np.float32)

    def _loss(self, model: Model) -> float:
        return self._half_step(model, 0, 1 / _FROZEN)[1]

    def _half_step(
        self, model: Model, side: int, length: float, shrinkage: float = _FROZEN
    ) -> tuple[Model, float]:
        factors, offsets, (grouping, step, placed) = (
            model.factors[side],
            model.offsets[side],
            self._passes[side],
        )
        other = model.factors[1 - side]
        other = other if is_padded(other) else padded(other)
        centre = offsets.sum(dtype=float) / len(offsets)
        partners = placed(Partners(other, model.offsets[1 - side], shrinkage, centre))
        inertia = np.float32(1 / length) / self._divisors[side]
        calls = [
            (block, *(array[span.start : span.stop] for array in (factors, offsets, inertia)), partners)
            for block, span in zip(grouping.blocks, grouping.spans, strict=True)
        ]
        moved, shifted, errors = zip(*self._pool.fetch(step, calls), strict=True)
        offsets = offsets if shrinkage == _FROZEN else np.concatenate(shifted)
        factors = moved[0] if len(moved) == 1 else np.concatenate(moved, out=aligned(*factors.shape))
        return model.with_side(side, factors, offsets), math.fsum(errors) / self._total

    def _fit_offsets(self, free_columns: bool) -> None:
        """Backfit the offsets, and estimate their spread by empirical Bayes."""
        shrinkages = np.full(2, 3.0)
        for _ in range(_OFFSET_ROUNDS):
            for side in (1, 0):
                self.null, self.null_loss = self._half_step(self.null, side, 1.0, shrinkages[side])
            # The share of its own mean residual that an offset takes is also its degrees of freedom.
            trusts = [self._degrees[side] / (self._degrees[side] + shrinkages[side]) for side in (0, 1)]
            freedom = max(self._total - sum(map(np.sum, trusts)), 1)
            noise = max(self.null_loss * self._total / freedom, LEAST_LOSS)
            for side, (offsets, trust) in enumerate(zip(self.null.offsets, trusts, strict=True)):
                squares = np.sum((offsets - offsets.mean())[trust > 0] ** 2, dtype=float)
                shrinkages[side] = min(noise * trust.sum() / (squares + 1e-30), 1e4)
            if free_columns:
                shrinkages[1] = _FREE
        self._precisions = shrinkages / noise


@dataclass(frozen=True)
class CompletionData:
    """The entries, and the cells that each fold holds out."""

    entries: GroupedEntries
    holdouts: list[Holdout]
    options: CompletionOptions

    def whole(self) -> Completion:
        return Completion(self.entries, self.options)

    @cached_property
    def held(self) -> list[Cells]:
        """The cells that each fold is scored on."""
        parts = map(self.entries.held_out, self.holdouts)
        return [each.select(each.rows <= each.columns) if self.entries.symmetric else each for each in parts]

    def folds(self) -> list[Fold]:
        trainings = list(map(self.entries.training, self.holdouts))
        if not any(map(len, self.held)) or not all(any(each.fetch(0, len)) for each in trainings):
            return []
        return [
            Fold(Completion(training, self.options), partial(_errors, held, self._roots(held)))
            for training, held in zip(trainings, self.held, strict=True)
        ]

    def predictions(self, errors: np.ndarray) -> list[Cells]:
        """Turn the folds' pooled, weighted errors into each fold's cells, with predictions for values."""
        parts = np.split(errors, np.cumsum(list(map(len, self.held)))[:-1])
        return [
            replace(held, values=held.values + part / self._roots(held))
            for held, part in zip(self.held, parts, strict=True)
        ]

    def _roots(self, held: Cells) -> np.ndarray:
        return np.sqrt(held.weights / Cells.joined(self.held).weights.mean())


def _errors(held: Cells, roots: np.ndarray, model: Model) -> np.ndarray:
    return (model.cells(held.rows, held.columns) - held.values) * roots
