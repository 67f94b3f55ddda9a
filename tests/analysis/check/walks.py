"""Logs of small processes whose truth is known."""

import numpy as np


def walk(step, episodes=100, length=40, actions=2, seed=0):
    """Log `step(state, previous state, action, random)`, which gives next states and rewards."""
    random = np.random.default_rng(seed)
    rows = []
    state = previous = np.zeros(episodes, int)
    for _ in range(length):
        action = random.integers(actions, size=episodes)
        next_state, reward = step(state, previous, action, random)
        rows.append((np.arange(episodes), state, action, reward, next_state))
        previous, state = state, next_state
    columns = (np.stack(column, axis=1).ravel() for column in zip(*rows, strict=True))
    return dict(zip(("episode", "state", "action", "reward", "next_state"), columns, strict=True))


def coin(state, previous, action, random):
    """Action 1 leads to state 1 with chance 0.8, and action 0 with 0.3. State 1 pays 1."""
    return (random.random(len(state)) < 0.3 + 0.5 * action).astype(int), state * 1.0


COIN_VALUE = 0.8 * 0.9 / (1 - 0.9)  # from state 0, at a discount of 0.9


def noise(states):
    def step(state, previous, action, random):
        return random.integers(states, size=len(state)), random.normal(size=len(state))

    return step


def lever(state, previous, action, random):
    """The state is the last action. Action 1 pays 3 if the action two steps back was 0."""
    return action, np.where(action == 1, 3.0 * (previous == 0), 0.2)


def cued(epsilon=0.1, rows=3000, seed=0):
    """A step pays 1 if its action matches a fair coin, so any policy without it is worth 5."""
    random = np.random.default_rng(seed)
    cue = random.integers(2, size=rows)
    state = random.integers(3, size=rows + 1)
    action = np.where(random.random(rows) < epsilon, random.integers(2, size=rows), cue)
    return {
        "episode": np.arange(rows) // 100,
        "state": state[:-1],
        "cue": cue,
        "action": action,
        "reward": 1.0 * (action == cue),
        "next_state": state[1:],
    }


def point(spread=0.0, inertia=0.0, episodes=300, length=15):
    """x' = 0.9 x + u + noise from x in ±1, under random pushes u in ±0.5. A step pays -x².

    With `inertia`, that share of the last push, which the log does not hold, is added to x'.
    """
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, episodes)
    push = np.zeros(episodes)
    rows = []
    for _ in range(length):
        action = random.uniform(-0.5, 0.5, episodes)
        next_x = 0.9 * x + action + inertia * push + random.normal(0, spread, episodes)
        rows.append((np.arange(episodes), x, action, -(x**2), next_x))
        x, push = next_x, action
    columns = (np.stack(column, axis=1).ravel() for column in zip(*rows, strict=True))
    return dict(zip(("episode", "x", "action", "reward", "next_x"), columns, strict=True))
