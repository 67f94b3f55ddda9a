"""Small logs made by hand."""

import numpy as np

from robomdp.logs.header import Header, Meaning
from robomdp.logs.recorder import Recorder, new_episode_id
from robomdp.logs.transitions import Transitions

MEANING = Meaning(
    state_names=("x", "v"),
    state_units=("m", "m/s"),
    action_names=("left", "right", "rest"),
    finite_actions=True,
    period_s=0.2,
)
HEADER = Header(
    meaning=MEANING,
    robot="cart",
    reward="speed",
    term_names=("speed",),
    discount=0.9,
    summaries={"ahead": {"x": 1.0, "v": 0.5}},
    grid={"x": [-1.0, 0.0, 1.0], "ahead": [0.0]},
)


def transitions(state, action, reward, next_state, length=10, **columns):
    """Episodes of `length` steps, each with a random id."""
    rows = len(reward)
    episode, step = np.divmod(np.arange(rows), length)
    defaults = {
        "episode": np.array([new_episode_id() for _ in range(episode[-1] + 1)])[episode],
        "step": step.astype(np.int32),
        "seed": np.zeros(rows, np.int64),
        "state": np.array(state, np.float32),
        "action": np.array(action, np.int32),
        "action_probability": np.full(rows, np.nan),
        "reward": np.array(reward, np.float64),
        "next_state": np.array(next_state, np.float32),
        "terminated": np.zeros(rows, bool),
        "truncated": step == length - 1,
        "duration_s": np.full(rows, 0.2),
        "late": np.zeros(rows, bool),
        "reward_terms": np.array(reward, np.float64)[:, None],
    }
    return Transitions(**defaults | columns)


def cart(episodes=40, seed=0):
    """A cart pushed left or right at random, and paid for its position."""
    random = np.random.default_rng(seed)
    action = random.integers(2, size=(episodes, 10))
    speed = (action - 0.5) + random.normal(0, 0.1, action.shape)
    speed = np.column_stack([np.zeros(episodes), speed])
    path = np.stack([speed.cumsum(axis=1), speed], axis=-1)
    state = path[:, :-1].reshape(-1, 2)
    next_state = path[:, 1:].reshape(-1, 2)
    return transitions(state, action.ravel(), next_state[:, 0].clip(-2, 2), next_state)


def write(folder, rows, header=HEADER):
    with Recorder(folder, header) as recorder:
        recorder.record(rows)
    return recorder.path


def outcomes(model):
    """N as {(state, action, next state): count}."""
    table = model.N.tocoo()
    states, actions = np.divmod(table.row, model.n_actions)
    return {
        (model.states[s], model.actions[a], model.states[after]): count
        for s, a, after, count in zip(states, actions, table.col, table.data.tolist(), strict=True)
    }


def assert_same(first, second):
    assert (first.states, first.actions) == (second.states, second.actions)
    assert outcomes(first) == outcomes(second)
    np.testing.assert_allclose(first.start, second.start)
    for name in ("P", "ending"):
        np.testing.assert_allclose(*(getattr(m, name).toarray() for m in (first, second)))
    assert (first.R is None) == (second.R is None)
    if first.R is not None:
        np.testing.assert_allclose(first.R, second.R, atol=1e-12)
        np.testing.assert_allclose(first.R_variance, second.R_variance, atol=1e-12)
