"""Graph algorithms on a model: which states can reach which."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from robomdp.mdp.solvers.compiled import CompiledLoop
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.rows import entry_rows


def recurrent_classes(chain: sparse.csr_array, ending: np.ndarray) -> np.ndarray:
    """For each state, the first state of its recurrent class, or -1 if it is transient.

    `ending` is each state's probability of terminating.
    """
    count, components = csgraph.connected_components(chain, connection="strong")
    origins = components[entry_rows(chain)]
    firsts = np.empty(count, np.int64)
    # Written in reverse order, so that the first state of each component is the one that stays.
    firsts[components[::-1]] = np.arange(len(components))[::-1]
    firsts[origins[origins != components[chain.indices]]] = -1
    firsts[components[ending > 0]] = -1
    return firsts[components]


def end_components(pairs: StateActionPairs, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the maximal end components: sets of states in which allowed pairs can stay for ever.

    Returns each state's component number, and a mask of the pairs that stay in their component. A
    state in no end component has a number to itself, and no such pair.
    """
    inside = allowed & (pairs.ending == 0)
    is_move = pairs.states[pairs.entry_pairs] != pairs.matrix.indices
    rows = pairs.entry_pairs[is_move]
    origins = pairs.states[rows]
    successors = pairs.matrix.indices[is_move].astype(np.int64)
    can_move = np.bincount(rows, minlength=len(inside)) > 0
    by_successor = np.argsort(successors, kind="stable")
    starts = successors[by_successor].searchsorted(np.arange(pairs.n_states + 1))
    arriving = rows[by_successor]
    while True:
        ways_out = np.bincount(pairs.states[inside & can_move], minlength=pairs.n_states)
        _remove_dead_ends(len(rows), starts, arriving, pairs.states, ways_out, inside)
        used = inside[rows]
        components = _strong_components(pairs.n_states, origins[used], successors[used])
        leaving = used & (components[origins] != components[successors])
        if not leaving.any():
            return components, inside
        inside[rows[leaving]] = False


@CompiledLoop
def _remove_dead_ends(
    starts: np.ndarray,
    arriving: np.ndarray,
    states: np.ndarray,
    ways_out: np.ndarray,
    inside: np.ndarray,
) -> None:
    """Remove from `inside` the pairs that may reach a state with no way out, and repeat.

    The pairs that may reach s are arriving[starts[s]:starts[s + 1]]. Without this, a corridor of
    n states would need n searches for components.
    """
    stack = np.empty(ways_out.size, np.int64)
    height = 0
    for s in range(ways_out.size):
        if ways_out[s] == 0:
            stack[height] = s
            height += 1
    while height:
        height -= 1
        s = stack[height]
        for pair in arriving[starts[s] : starts[s + 1]]:
            if inside[pair]:
                inside[pair] = False
                ways_out[states[pair]] -= 1
                if ways_out[states[pair]] == 0:
                    stack[height] = states[pair]
                    height += 1


def plateaus(
    pairs: StateActionPairs, values: np.ndarray, largest_step: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find sets joined by moves with reward 0 that change the value by at most `largest_step`.

    Returns the same two arrays as `end_components`.
    """
    rows = pairs.entry_pairs
    origins = pairs.states[rows]
    successors = pairs.matrix.indices
    inside = (pairs.rewards == 0) & (pairs.ending == 0)
    is_level = inside[rows] & (np.abs(values[successors] - values[origins]) <= largest_step)
    components = _strong_components(pairs.n_states, origins[is_level], successors[is_level])
    inside[rows[components[origins] != components[successors]]] = False
    return components, inside


def _strong_components(n_states: int, origins: np.ndarray, successors: np.ndarray) -> np.ndarray:
    graph = sparse.csr_array((np.ones(len(origins)), (origins, successors)), (n_states, n_states))
    _, components = csgraph.connected_components(graph, connection="strong")
    return components.astype(np.int64)


def merge_components(
    pairs: StateActionPairs,
    components: np.ndarray,
    inside: np.ndarray,
    stop_rewards: np.ndarray | None = None,
) -> tuple[StateActionPairs, np.ndarray]:
    """Make each component one state, and drop the pairs inside it.

    With `stop_rewards`, a component that had such pairs gets a new one that terminates with its
    entry as the reward. Returns the merged pairs, and for each its old row, or -1 if it is new.
    """
    kept = np.flatnonzero(~inside)
    if stop_rewards is None:
        stops = np.zeros(0, np.int64)
        stop_rewards = np.zeros(0)
    else:
        stops = np.unique(components[pairs.states[inside]])
    n_components = components.max() + 1
    states = np.arange(len(components))
    membership = sparse.csr_array((np.ones(len(states)), (states, components)))
    blocks = [pairs.matrix[kept] @ membership, sparse.csr_array((len(stops), n_components))]
    merged = replace(
        pairs,
        states=np.r_[components[pairs.states[kept]], stops],
        actions=np.r_[pairs.actions[kept], np.full(len(stops), -1)],
        matrix=sparse.vstack(blocks, format="csr"),
        rewards=np.r_[pairs.rewards[kept], stop_rewards[stops]],
        ending=np.r_[pairs.ending[kept], np.ones(len(stops))],
        rounding=2 * pairs.rounding,
    )
    order = np.argsort(merged.states, kind="stable")
    old_rows = np.r_[kept, np.full(len(stops), -1)]
    return merged.subset(order), old_rows[order]


def policy_to_exit(pairs: StateActionPairs, allowed: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """For each state, an allowed pair on a short and likely path to an exit, or -1 if it has none.

    exits[pair] is the probability that the pair itself exits.
    """
    # The nodes are the states, then the pairs, then one node for the exit.
    n_states = pairs.n_states
    exit_node = n_states + pairs.n_pairs
    usable = np.flatnonzero(allowed)
    exiting = np.flatnonzero(exits)
    # Edges run backwards: from the exit to pairs, from pairs to their states, from states to pairs.
    tails = np.r_[np.full(len(exiting), exit_node), n_states + usable, pairs.matrix.indices]
    heads = np.r_[n_states + exiting, pairs.states[usable], n_states + pairs.entry_pairs]
    lengths = 1 / np.r_[exits[exiting], np.ones(len(usable)), pairs.matrix.data].clip(1e-12)
    edges = (lengths, (tails.astype(np.int32), heads.astype(np.int32)))
    graph = sparse.csr_array(edges, shape=(exit_node + 1, exit_node + 1))
    _, predecessors = csgraph.dijkstra(graph, indices=exit_node, return_predecessors=True)
    pair_nodes = predecessors[:n_states].astype(np.int64)
    return np.where(pair_nodes < 0, -1, pair_nodes - n_states)
