"""One cell for each action: the joint angles and velocities that it is expected to end with."""

import numpy as np

from robomdp.estimation.command_tracker import STAND
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.logs.transitions import Transitions
from robomdp.task.description import Description
from robomdp.task.step_table import StepTable

_VELOCITY_STEPS = 0.1  # a velocity counts as the angle that it covers in this share of a step
_RIDGE = 1e-2  # keeps a few rows from bending the fit


def step_cells(description: Description, rows: Transitions) -> Clusters:
    """The centres are quadratic in the stride, so a stride that was never taken has a cell too."""
    assert description.steps
    names = description.meaning.state_names
    joints = len(description.kinematics.stand_rad)
    has_velocities = description.header.config["sensing"]["velocities"] != "absent"
    scale = np.ones(joints)  # a state begins with the angles, and then has the velocities
    if has_velocities:
        scale = np.r_[scale, scale / (_VELOCITY_STEPS * description.step_s)]
    size = len(scale)

    standing = np.zeros(size)
    standing[:joints] = description.kinematics.stand_rad
    basis = _basis(description.steps)
    taken = basis[rows.action]
    gram = taken.T @ taken + _RIDGE * np.eye(basis.shape[1])
    weights = np.linalg.solve(gram, taken.T @ (rows.next_state[:, :size] - standing))
    cells = Clusters(names, names[:size], standing + basis @ weights, scale)
    cells.fit_reach(rows.next_state[:, :size])
    return cells


def _basis(steps: StepTable) -> np.ndarray:
    """`[action, term]`: the monomials of the stride up to degree 2, for each swinging group."""
    linear = np.column_stack([np.ones(len(steps.strides)), steps.relative_strides])
    first, second = np.triu_indices(linear.shape[1])
    monomials = linear[:, first] * linear[:, second]
    is_standing = np.arange(len(linear)) == STAND
    by_group = [monomials * (steps.swinging == group)[:, None] for group in (0, 1)]
    return np.column_stack([is_standing, *by_group])
