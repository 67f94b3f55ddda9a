"""Discounted solving, from arrays to answer, against QuantEcon and mdpsolver.

    python -m benchmarks.solvers [--quick] [--patience 10] [--only random]

Each method runs in a process of its own, after a warm-up on a small model, and its best time
counts. A peer's method is stopped once it is slower than the best so far, or than `patience`
times ours. The memory figure needs about 5 GB.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from scipy import sparse

import robomdp
from benchmarks.solver_models import anywhere, dense_model, nearby, onward, sparse_model

TOLERANCE = 1e-6
LEAST_TIME_OUT_S = 1.0
Model = tuple[Any, np.ndarray]
Method = Callable[[Any, np.ndarray, float], Any]


def ours(P: Any, R: np.ndarray, discount: float) -> np.ndarray:
    return robomdp.solve(robomdp.FiniteMDP(P, R), discount, TOLERANCE).values


def with_quantecon(P: Any, R: np.ndarray, discount: float, **options: Any) -> np.ndarray:
    from quantecon.markov import DiscreteDP

    if isinstance(P, np.ndarray):
        problem = DiscreteDP(R, P, discount)
    else:
        states = np.arange(R.shape[0])
        actions = np.arange(R.shape[1])
        pairs = states.repeat(len(actions)), np.tile(actions, len(states))
        problem = DiscreteDP(R.ravel(), P, discount, *pairs)
    return problem.solve(epsilon=TOLERANCE, max_iter=10**7, **options).v


def with_mdpsolver(P: Any, R: np.ndarray, discount: float, **options: Any) -> list[float]:
    import mdpsolver

    def nested(entries: np.ndarray) -> list[list[list[Any]]]:  # it takes nothing but lists
        flat = entries.tolist()
        rows = [flat[start:end] for start, end in pairwise(P.indptr.tolist())]
        return [rows[first : first + R.shape[1]] for first in range(0, len(rows), R.shape[1])]

    problem = mdpsolver.model()
    if isinstance(P, np.ndarray):
        problem.mdp(discount, R.tolist(), tranMatWithZeros=P.tolist())
    else:
        problem.mdp(
            discount, R.tolist(), tranMatProbs=nested(P.data), tranMatColumns=nested(P.indices)
        )
    problem.solve(tolerance=TOLERANCE, **options)
    return problem.getValueVector()


PEERS: dict[str, Method] = {
    **{
        f"QuantEcon, modified PI, k={k}": partial(with_quantecon, method="mpi", k=k)
        for k in (100, 20, 5, 400, 2)
    },
    "QuantEcon, PI": partial(with_quantecon, method="pi"),
    "mdpsolver, modified PI": with_mdpsolver,
    "mdpsolver, modified PI, one thread": partial(with_mdpsolver, parallel=False),
    "mdpsolver, modified PI, Gauss-Seidel": partial(with_mdpsolver, update="gs"),
    "mdpsolver, VI, one thread": partial(with_mdpsolver, algorithm="vi", parallel=False),
}


def _report_runs(method: Method, model: Model, discount: float, pipe: Connection) -> None:
    is_large_sparse = sparse.issparse(model[0])
    is_small = len(model[1]) <= 10
    warm_up = sparse_model(nearby, 1_000) if is_large_sparse else dense_model(400, 4)
    for _ in range(100 if is_small else 2):
        method(*(model if is_small else warm_up), 0.99)
    pipe.send("ready")
    times: list[float] = []
    while sum(times) < 0.3 or (len(times) < 5 and sum(times) < 2):
        began = time.perf_counter()
        values = method(*model, discount)
        times.append(time.perf_counter() - began)
        if len(times) == 1:
            pipe.send(np.asarray(values))
    pipe.send(min(times))


def measure(
    method: Method, model: Model, discount: float, time_out_s: float | None
) -> tuple[float, np.ndarray] | None:
    """The best time and the values, or None if the first run takes too long."""
    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    child = context.Process(target=_report_runs, args=(method, model, discount, sending))
    child.start()
    sending.close()
    try:
        receiving.recv()
        if not receiving.poll(time_out_s):
            return None
        values = receiving.recv()
        return receiving.recv(), values
    finally:
        child.kill()
        child.join()


def compare(name: str, model: Model, discount: float, patience: float) -> str:
    our_result = measure(ours, model, discount, None)
    assert our_result
    our_s, our_values = our_result
    limit_s = max(patience * our_s, LEAST_TIME_OUT_S)
    finished = {}
    stopped = 0
    for peer, method in PEERS.items():
        # A first run can be slower than later ones, so leave it some room.
        time_out_s = min([limit_s, *(1.3 * best_s + 0.2 for best_s in finished.values())])
        if result := measure(method, model, discount, time_out_s):
            finished[peer] = result[0]
            difference = np.abs(result[1] - our_values).max()
            if difference > 2 * TOLERANCE:
                sys.exit(f"{peer} differs from us by {difference:.3g} on {name}.")
        stopped += not result
    if finished:
        peer = min(finished, key=finished.__getitem__)
        cells = [f"{finished[peer] * 1e3:.4g}", peer, f"{finished[peer] / our_s:.1f}"]
    else:
        cells = [f"over {limit_s * 1e3:.0f}", "none finished", f"over {limit_s / our_s:.1f}"]
    row = [name, discount, f"{our_s * 1e3:.4g}", *cells, f"{stopped} of {len(PEERS)}"]
    return "| " + " | ".join(map(str, row)) + " |"


def cases(quick: bool) -> Iterator[tuple[str, Callable[[], Model]]]:
    n_sparse, n_dense = (400, 100) if quick else (200_000, 1_000)
    families = {"random": anywhere, "slowly mixing": nearby, "nearly periodic": onward}
    for name, wiring in families.items():
        yield f"{name}, {n_sparse:,} x 16 x 10", partial(sparse_model, wiring, n_sparse)
    yield "tiny, 10 x 4", partial(dense_model, 10, 4)
    yield f"dense, {n_dense:,} x 16", partial(dense_model, n_dense, 16)


def memory(n_states: int) -> str:
    P, R = sparse_model(anywhere, n_states)
    ours(P, R, 0.99)
    table = P.data.nbytes + P.indices.nbytes + P.indptr.nbytes + R.nbytes
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return (
        f"Solving {n_states:,} states x 16 actions, the whole process peaked at "
        f"{peak / 1e9:.2f} GB: {peak / table:.2f} times the {table / 1e9:.2f} GB of P and R."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="use tiny models")
    parser.add_argument("--patience", type=float, default=10)
    parser.add_argument("--only", default="", help="a word in a model's name, or 'memory'")
    arguments = parser.parse_args()
    # Loaded and compiled once here, so that each child starts warm.
    for method in (ours, PEERS["QuantEcon, PI"], PEERS["QuantEcon, modified PI, k=20"]):
        method(*sparse_model(nearby, 1_000), 0.99)
        method(*dense_model(10, 4), 0.99)

    print("| Model | Discount | Ours, ms | Best peer, ms | Its method | Ratio | Methods stopped |")
    print("|---|---|---|---|---|---|---|")
    for name, build in cases(arguments.quick):
        if arguments.only in name:
            model = build()
            for discount in (0.99,) if arguments.quick else (0.99, 0.999):
                print(compare(name, model, discount, arguments.patience), flush=True)
    print(
        f"\nA method was stopped once it had lost to another, or after {arguments.patience:g}"
        f" times our time (at least {LEAST_TIME_OUT_S:g} s). The others agree with our values."
    )
    if arguments.only in "memory":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            print(pool.submit(memory, 2_000 if arguments.quick else 2_000_000).result())


if __name__ == "__main__":
    main()
