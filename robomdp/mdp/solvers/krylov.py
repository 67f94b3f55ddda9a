"""Policy evaluation by BiCGSTAB, preconditioned with symmetric Gauss-Seidel sweeps.

Divide each row of I - γP by its diagonal and call the result I - L - U. The iteration runs on
(I - L)⁻¹ (I - L - U) (I - U)⁻¹, which reads each entry once (Eisenstat's trick). A sweep carries
value along a whole run of states, in either direction, so cycles and corridors take few steps.
"""

import numpy as np

from robomdp.mdp.solvers.compiled import CompiledLoop, loop_helper
from robomdp.mdp.solvers.kernels import PolicyRows


@loop_helper()
def _solve_upper(rows: PolicyRows, weights: np.ndarray, b: np.ndarray, x: np.ndarray) -> None:
    for s in range(b.size - 1, -1, -1):
        total = 0.0
        for k in range(np.uint64(rows.middles[s]), np.uint64(rows.ends[s])):
            total += rows.probabilities[k] * x[rows.columns[k]]
        x[s] = b[s] + weights[s] * total


@loop_helper()
def _solve_lower(
    rows: PolicyRows, weights: np.ndarray, b: np.ndarray, less: np.ndarray, x: np.ndarray
) -> None:
    for s in range(b.size):
        total = 0.0
        for k in range(np.uint64(rows.starts[s]), np.uint64(rows.middles[s])):
            total += rows.probabilities[k] * x[rows.columns[k]]
        x[s] = b[s] - less[s] + weights[s] * total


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
    are slower but cannot diverge. `scratch` has seven rows as long as `residual`.
    """
    n = residual.size
    weights, r, shadow, upper = scratch[0], scratch[1], scratch[2], scratch[3]
    p, v, t = scratch[4], scratch[5], scratch[6]
    for s in range(n):
        scale = 1 / (1 - discount * rows.staying[s])
        weights[s], t[s] = discount * scale, residual[s] * scale
        upper[s] = correction[s] = 0.0
    _solve_lower(rows, weights, t, upper, r)
    rho, size, initial = 0.0, 0.0, 0.0
    for s in range(n):
        shadow[s] = p[s] = r[s]
        rho, size = rho + r[s] * r[s], max(size, abs(r[s]))
        initial = max(initial, abs(residual[s]))
    if size == 0:
        return 0.0

    # The true residual is at most twice r, so progress is measured against the true one.
    diverged = 1e8 * size
    for _ in range(max_steps):
        _solve_upper(rows, weights, p, upper)
        _solve_lower(rows, weights, p, upper, v)
        overlap = 0.0
        for s in range(n):
            v[s] += upper[s]
            overlap += shadow[s] * v[s]
        alpha = rho / overlap if accelerate else 1.0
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
        along, length = 0.0, 0.0
        for s in range(n):
            t[s] += upper[s]
            along, length = along + t[s] * r[s], length + t[s] * t[s]
        omega = along / length if accelerate else 1.0
        if not np.isfinite(omega):
            break
        size, overlap = 0.0, 0.0
        for s in range(n):
            correction[s] += omega * upper[s]
            r[s] -= omega * t[s]
            size, overlap = max(size, abs(r[s])), overlap + shadow[s] * r[s]
        beta = overlap / rho * alpha / omega if accelerate else 0.0
        if size <= shrink * initial or size > diverged or not np.isfinite(beta):
            break
        rho = overlap
        for s in range(n):
            p[s] = r[s] + beta * (p[s] - omega * v[s])
    return size / initial
