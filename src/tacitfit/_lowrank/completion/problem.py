"""Matrix completion as a problem for the flow: rows step, then columns, each in one pass over entries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tacitfit._compiling.lanes import aligned
from tacitfit._lowrank.completion import dense_kernel
from tacitfit._lowrank.completion.kernel import Partners, step_block
from tacitfit._lowrank.completion.padding import is_padded, padded
from tacitfit._lowrank.flow.model import Model
from tacitfit._lowrank.flow.stepping import LEAST_LOSS
from tacitfit._operators.entries import Block, Cells, GroupedEntries, Grouping, HashedHoldout, Holdout
from tacitfit._operators.pools import Handle

# An inertia or shrinkage so large that nothing moves; the kernel is compiled to assume finite numbers.
_FROZEN = 1e30
_FREE = 1e-2
_OFFSET_ROUNDS = 6
# More held-out entries than this would choose no better.
_MOST_HELD_OUT = 100_000


@dataclass(frozen=True)
class CompletionOptions:
    offsets: bool = True
    free_columns: bool = False
    """Leave the column offsets unshrunk. Centred columns would otherwise look to need none."""
    degree_power: float = 0.5
    """0 is the papers' flow; 0.5 keeps busy rows from waking long before the others."""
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
        self.mobilities = [self._mobility(degrees, options.degree_power) for degrees in self._degrees]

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
        """Factors could also stand in for offsets, which would add to the rank."""
        if self._precisions is None:
            return model
        return model.centred((self._degrees[0] > 0, self._degrees[1] > 0))

    def _mobility(self, degrees: np.ndarray, power: float) -> np.ndarray:
        mobility = (degrees > 0) * np.maximum(degrees, 1) ** -power
        return (mobility * self._total / (mobility @ degrees)).astype(np.float32)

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
        partners = placed(Partners(other, model.offsets[1 - side], shrinkage, offsets.mean(dtype=float)))
        inertia = np.float32(1 / length) / np.where(self.mobilities[side] > 0, self.mobilities[side], 1)
        calls = [
            (block, *(array[span.start : span.stop] for array in (factors, offsets, inertia)), partners)
            for block, span in zip(grouping.blocks, grouping.spans, strict=True)
        ]
        moved, shifted, errors = zip(*self._pool.fetch(step, calls), strict=True)
        offsets = offsets if shrinkage == _FROZEN else np.concatenate(shifted)
        return model.with_side(side, np.concatenate(moved, out=aligned(*factors.shape)), offsets), math.fsum(
            errors
        ) / self._total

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


def holdout_for(count: int, fraction: float, seed: int) -> HashedHoldout:
    return HashedHoldout(min(fraction, _MOST_HELD_OUT / max(count, 1)), seed)


@dataclass(frozen=True)
class CompletionData:
    entries: GroupedEntries
    holdout: Holdout
    options: CompletionOptions

    def whole(self) -> Completion:
        return Completion(self.entries, self.options)

    @cached_property
    def held(self) -> Cells:
        held = self.entries.held_out(self.holdout)
        return held.select(held.rows <= held.columns) if self.entries.symmetric else held

    def split(self) -> tuple[Completion, Callable[[Model], np.ndarray]] | None:
        training, held = self.entries.training(self.holdout), self.held
        if len(held) == 0 or not any(training.fetch(0, len)):
            return None
        roots = self._roots()

        def errors(model: Model) -> np.ndarray:
            return (model.cells(held.rows, held.columns) - held.values) * roots

        return Completion(training, self.options), errors

    def unweighted(self, errors: np.ndarray) -> np.ndarray:
        """Errors on the held-out cells, as predictions less values."""
        return errors / self._roots()

    def _roots(self) -> np.ndarray:
        return np.sqrt(self.held.weights / self.held.weights.mean())
