"""Which states lead to which: the questions about a model that need no arithmetic."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from robomdp.mdp.solvers.compiled import CompiledLoop
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.rows import entry_rows


def recurrent_classes(chain: sparse.csr_array, ends: np.ndarray) -> np.ndarray:
    """For each state, the first state of its closed class, or -1 if it is transient."""
    count, parts = csgraph.connected_components(chain, connection="strong")
    origins = parts[entry_rows(chain)]
    firsts = np.empty(count, np.int64)
    firsts[parts[::-1]] = np.arange(len(parts))[::-1]
    firsts[origins[origins != parts[chain.indices]]] = -1
    firsts[parts[ends > 0]] = -1
    return firsts[parts]


def end_components(choices: StateActionPairs, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the largest sets of states that allowed choices can tour for ever.

    Returns a number for each state, shared within a set, and a mask of the choices that stay
    in their set. A state in no set has a number to itself, and no such choice.
    """
    inside = allowed & (choices.ends == 0)
    rows, successors = choices.entry_choices, choices.matrix.indices.astype(np.int64)
    origins = choices.owners[rows]
    moves = origins != successors
    rows, origins, successors = rows[moves], origins[moves], successors[moves]
    can_move = np.bincount(rows, minlength=len(inside)) > 0
    by_successor = np.argsort(successors, kind="stable")
    starts = successors[by_successor].searchsorted(np.arange(choices.n_states + 1))
    arriving = rows[by_successor]
    while True:
        ways_out = np.bincount(choices.owners[inside & can_move], minlength=choices.n_states)
        _shun_dead_ends(len(rows), starts, arriving, choices.owners, ways_out, inside)
        used = inside[rows]
        parts = _strong_parts(choices.n_states, origins[used], successors[used])
        leaving = used & (parts[origins] != parts[successors])
        if not leaving.any():
            return parts, inside
        inside[rows[leaving]] = False


@CompiledLoop
def _shun_dead_ends(
    starts: np.ndarray,
    arriving: np.ndarray,
    owners: np.ndarray,
    ways_out: np.ndarray,
    inside: np.ndarray,
) -> None:
    """Drop choices that may reach a state with no way out, so a corridor unravels in one pass."""
    waiting, count = np.empty(ways_out.size, np.int64), 0
    for s in range(ways_out.size):
        if ways_out[s] == 0:
            waiting[count], count = s, count + 1
    while count:
        count -= 1
        s = waiting[count]
        for choice in arriving[starts[s] : starts[s + 1]]:
            if inside[choice]:
                inside[choice] = False
                ways_out[owners[choice]] -= 1
                if ways_out[owners[choice]] == 0:
                    waiting[count], count = owners[choice], count + 1


def plateaus(
    choices: StateActionPairs, values: np.ndarray, step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find sets joined by free moves that change the value by at most `step`.

    Returns what `end_components` does.
    """
    rows, successors = choices.entry_choices, choices.matrix.indices
    origins, free = choices.owners[rows], (choices.rewards == 0) & (choices.ends == 0)
    level = free[rows] & (np.abs(values[successors] - values[origins]) <= step)
    parts = _strong_parts(choices.n_states, origins[level], successors[level])
    free[rows[parts[origins] != parts[successors]]] = False
    return parts, free


def _strong_parts(n_states: int, origins: np.ndarray, successors: np.ndarray) -> np.ndarray:
    graph = sparse.csr_array((np.ones(len(origins)), (origins, successors)), (n_states, n_states))
    return csgraph.connected_components(graph, connection="strong")[1].astype(np.int64)


def merge_components(
    choices: StateActionPairs,
    parts: np.ndarray,
    inside: np.ndarray,
    prizes: np.ndarray | None = None,
) -> tuple[StateActionPairs, np.ndarray]:
    """Make each set one state. Given prizes, one with choices inside may stop and collect its own.

    Returns the new choices, and for each the old choice that it is, or -1 if it stops.
    """
    kept, stops = np.flatnonzero(~inside), np.unique(parts[choices.owners[inside]])
    if prizes is None:
        stops, prizes = stops[:0], np.zeros(0)
    count = parts.max() + 1
    merging = sparse.csr_array((np.ones(len(parts)), (np.arange(len(parts)), parts)))
    blocks = [choices.matrix[kept] @ merging, sparse.csr_array((len(stops), count))]
    merged = replace(
        choices,
        owners=np.r_[parts[choices.owners[kept]], stops],
        actions=np.r_[choices.actions[kept], np.full(len(stops), -1)],
        matrix=sparse.vstack(blocks, format="csr"),
        rewards=np.r_[choices.rewards[kept], prizes[stops]],
        ends=np.r_[choices.ends[kept], np.ones(len(stops))],
        rounding=2 * choices.rounding,
    )
    order = np.argsort(merged.owners, kind="stable")
    return merged.only(order), np.r_[kept, np.full(len(stops), -1)][order]


def route(choices: StateActionPairs, allowed: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """For each state an allowed choice on a short and likely way out, or -1 if there is none.

    exits[choice] is the chance that the choice itself gets out.
    """
    n_states, n_choices = choices.n_states, len(choices.owners)
    outside = n_states + n_choices
    usable, exiting = np.flatnonzero(allowed), np.flatnonzero(exits)
    # Edges run backwards: from outside to choices, choices to their states, states to choices.
    tails = np.r_[np.full(len(exiting), outside), n_states + usable, choices.matrix.indices]
    heads = np.r_[n_states + exiting, choices.owners[usable], n_states + choices.entry_choices]
    lengths = 1 / np.r_[exits[exiting], np.ones(len(usable)), choices.matrix.data].clip(1e-12)
    edges = (lengths, (tails.astype(np.int32), heads.astype(np.int32)))
    graph = sparse.csr_array(edges, shape=(outside + 1, outside + 1))
    before = csgraph.dijkstra(graph, indices=outside, return_predecessors=True)[1][:n_states]
    return np.where(before < 0, -1, before.astype(np.int64) - n_states)
