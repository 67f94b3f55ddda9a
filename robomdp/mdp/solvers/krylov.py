"""Policy evaluation by BiCGSTAB, preconditioned with symmetric Gauss-Seidel sweeps.

Divide each row of I - γP by its diagonal and call the result I - L - U. The iteration runs on
(I - L)⁻¹ (I - L - U) (I - U)⁻¹, which reads each entry once (Eisenstat's trick). A sweep carries
value along a whole run of states, in either direction, so cycles and corridors take few steps.
"""

import numpy as np

from robomdp.mdp.solvers.compiled import CompiledLoop, loop_helper
from robomdp.mdp.solvers.kernels import PolicyRows

SCRATCH_ROWS = 7


@loop_helper()
def _solve_upper(rows: PolicyRows, weights: np.ndarray, b: np.ndarray, x: np.ndarray) -> None:
    for s in range(b.size - 1, -1, -1):
        total = 0.0
        for k in range(np.uint64(rows.middles[s]), np.uint64(rows.ends[s])):
            total += rows.probabilities[k] * x[rows.columns[k]]
        x[s] = b[s] + weights[s] * total


@loop_helper()
def _solve_lower(
    rows: PolicyRows, weights: np.ndarray, b: np.ndarray, subtracted: np.ndarray, x: np.ndarray
) -> None:
    for s in range(b.size):
        total = 0.0
        for k in range(np.uint64(rows.starts[s]), np.uint64(rows.middles[s])):
            total += rows.probabilities[k] * x[rows.columns[k]]
        x[s] = b[s] - subtracted[s] + weights[s] * total


@CompiledLoop
def correct_values(
    rows: PolicyRows,
    discount: float,
    residual: np.ndarray,
    shrink: float,
    max_steps: int,
    accelerate: bool,
    scratch: np.ndarray,
    correction: np.ndarray,
) -> float:
    """Solve (I - γP) correction = residual, until the residual has shrunk by a factor.

    Returns the factor reached. Unless `accelerate` is set, the steps are plain sweeps, which
    are slower but cannot diverge. `scratch` has SCRATCH_ROWS rows as long as `residual`.
    The one-letter and Greek names are those of the usual statement of BiCGSTAB.
    """
    n = residual.size
    weights = scratch[0]  # γ over the diagonal
    r = scratch[1]  # the preconditioned residual
    shadow = scratch[2]  # the first r
    upper = scratch[3]  # the result of the last upper solve
    p = scratch[4]  # the search direction
    v = scratch[5]  # the matrix times p
    t = scratch[6]  # the matrix times r
    for s in range(n):
        scale = 1 / (1 - discount * rows.staying[s])
        weights[s] = discount * scale
        t[s] = residual[s] * scale
        upper[s] = 0.0
        correction[s] = 0.0
    _solve_lower(rows, weights, t, upper, r)
    rho = 0.0
    size = 0.0  # max |r|
    initial = 0.0  # max |residual|
    for s in range(n):
        shadow[s] = r[s]
        p[s] = r[s]
        rho += r[s] * r[s]
        size = max(size, abs(r[s]))
        initial = max(initial, abs(residual[s]))
    if size == 0:
        return 0.0

    # The true residual is at most twice r, so progress is measured against the true one.
    diverged = 1e8 * size
    for _ in range(max_steps):
        _solve_upper(rows, weights, p, upper)
        _solve_lower(rows, weights, p, upper, v)
        shadow_dot = 0.0
        for s in range(n):
            v[s] += upper[s]
            shadow_dot += shadow[s] * v[s]
        alpha = rho / shadow_dot if accelerate else 1.0
        if not np.isfinite(alpha):
            break
        size = 0.0
        for s in range(n):
            correction[s] += alpha * upper[s]
            r[s] -= alpha * v[s]
            size = max(size, abs(r[s]))
        if size <= shrink * initial:
            break

        _solve_upper(rows, weights, r, upper)
        _solve_lower(rows, weights, r, upper, t)
        t_dot_r = 0.0
        t_dot_t = 0.0
        for s in range(n):
            t[s] += upper[s]
            t_dot_r += t[s] * r[s]
            t_dot_t += t[s] * t[s]
        omega = t_dot_r / t_dot_t if accelerate else 1.0
        if not np.isfinite(omega):
            break
        size = 0.0
        shadow_dot = 0.0
        for s in range(n):
            correction[s] += omega * upper[s]
            r[s] -= omega * t[s]
            size = max(size, abs(r[s]))
            shadow_dot += shadow[s] * r[s]
        beta = shadow_dot / rho * alpha / omega if accelerate else 0.0
        if size <= shrink * initial or size > diverged or not np.isfinite(beta):
            break
        rho = shadow_dot
        for s in range(n):
            p[s] = r[s] + beta * (p[s] - omega * v[s])
    return size / initial
