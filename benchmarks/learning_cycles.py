"""The best fixed cycle of actions that a search can find."""

import itertools
from dataclasses import replace

import numpy as np

from robomdp.envs.opening import open_world
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds

LONGEST = 8
SEARCH_STEPS = 48  # of each episode, which hold 91% of a discounted return


def best_cycle(robot: str, config: dict, episodes: int, breadth: int = 12) -> list[int]:
    """Shortlist cycles from the mean reward of every two actions in a row, then climb by trials.

    A candidate runs for `episodes` episodes, and the finalists for four times as many.
    """
    with open_world(robot, config) as world:
        description = world.description
        random = np.random.default_rng(0)
        count = len(description.meaning.action_names)
        discount = description.header.discount

        def earned(cycle: tuple, seed: int) -> float:
            world.reset([seed])
            total = 0.0
            for step in range(SEARCH_STEPS):
                row = world.step([cycle[step % len(cycle)]])
                total += discount**step * row.reward[0]
                if row.terminated[0]:
                    break
            return total

        def score(cycle: tuple, times: int = episodes) -> float:
            return np.mean([earned(cycle, seed) for seed in episode_seeds(1, times)])

        table = _pair_rewards(world, count, episodes)
        shortlist = [*description.gaits.values(), *_promising(table, breadth)]
        scores = {cycle: score(cycle) for cycle in shortlist}
        for _ in range(20 * breadth):
            parent = sorted(scores, key=scores.get)[-1 - random.integers(3)]
            if (child := _mutated(parent, table, random)) not in scores:
                scores[child] = score(child)
        finalists = [
            c[i:] + c[:i] for c in sorted(scores, key=scores.get)[-3:] for i in range(len(c))
        ]
        return [int(action) for action in max(finalists, key=lambda c: score(c, 4 * episodes))]


def cycle_return(cycle: list[int], robot: str, config: dict, episodes: int, seed: int) -> float:
    """The mean return on the episodes that `robomdp.run` would play with this seed."""
    with open_world(robot, config) as world:
        actor = Actor("cycle", replace(world.description, gaits={"cycle": tuple(cycle)}))
        played = EpisodeLoop(world).run(actor, episode_seeds(seed, episodes))
        return float(np.mean([episode.discounted_return for episode in played]))


def _pair_rewards(world, count: int, repeats: int) -> np.ndarray:
    table = np.zeros((count, count))
    seeds = episode_seeds(0)
    for _, first in itertools.product(range(repeats), range(count)):
        row = None
        for second in range(count):
            for action in (first, second):
                if row is None or row.terminated[0] or row.truncated[0]:
                    world.reset([next(seeds)])
                row = world.step([action])
            table[first, second] += row.reward[0] / repeats
    return table


def _promising(table: np.ndarray, breadth: int) -> list[tuple]:
    """The best few cycles of each length according to the table, by beam search."""
    paths = np.arange(len(table))[:, None]
    sums = np.zeros(len(table))
    found = []
    for _ in range(LONGEST - 1):
        longer = (sums[:, None] + table[paths[:, -1]]).ravel()
        kept = np.argsort(-longer)[:20_000]
        paths = np.c_[paths[kept // len(table)], kept % len(table)]
        sums = longer[kept]
        ranked = paths[np.argsort(-sums - table[paths[:, -1], paths[:, 0]])[:500]].tolist()
        distinct = dict.fromkeys(min(tuple(p[i:] + p[:i]) for i in range(len(p))) for p in ranked)
        found += itertools.islice(distinct, breadth)
    return found


def _mutated(cycle: tuple, table: np.ndarray, random: np.random.Generator) -> tuple:
    """Turn the cycle, and drop, replace or add an action that fits between its neighbours."""
    turn = random.integers(len(cycle))
    rest = (cycle[turn:] + cycle[:turn])[: max(1, len(cycle) - random.integers(2))]
    if len(rest) >= LONGEST or random.random() < 0.2:
        return rest
    fitting = np.argsort(-table[rest[-1]] - table[:, rest[0]])[:8]
    return (*rest, int(random.choice(fitting)))
