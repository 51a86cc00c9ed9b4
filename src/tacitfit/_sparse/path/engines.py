"""Which engine and stepper follow the flow on a problem."""

from tacitfit._sparse.path.dense_limit import DenseLimit
from tacitfit._sparse.path.engine import Engine
from tacitfit._sparse.path.lockstep import Lockstep
from tacitfit._sparse.path.long_table import LongDenseLimit, LongTable
from tacitfit._sparse.path.preconditioner import Preconditioner
from tacitfit._sparse.path.problem import SparseProblem
from tacitfit._sparse.step.mirror_map import MirrorMap, is_corner
from tacitfit._sparse.step.model_stepper import ProximalNewton
from tacitfit._sparse.step.steppers import ActiveSet, Stepper


def sparse_engine(problem: SparseProblem, mirror_map: MirrorMap) -> Engine:
    """Return the engine for a start that is finite."""
    units, layout, is_squared = problem.units, problem.layout, problem.response.family.is_squared
    corner, has_groups = is_corner(mirror_map, units.large_weight), len(layout) < len(layout.members)
    enters_singly = corner and not has_groups and len(problem.response.offset) == 1
    if enters_singly and (is_squared or not problem.is_long):
        stepper: Stepper = ActiveSet(mirror_map, units, is_squared)
    elif corner or has_groups or problem.is_long:
        stepper = ProximalNewton(mirror_map, units)
    else:  # a gentle start on a wide table has more active columns than rows
        stepper = Stepper(mirror_map, units)
    return (LongTable if problem.is_held_whole else Lockstep)(problem, stepper)


def dense_engine(problem: SparseProblem, preconditioner: Preconditioner) -> Engine:
    """Return the engine for the large start."""
    if problem.is_held_whole and problem.response.family.is_squared and preconditioner.taps is None:
        return LongDenseLimit(problem, preconditioner.scales[:, 0])
    return DenseLimit(problem, preconditioner)
