"""Learning values from experience alone, in any environment with hashable observations.

A truncated episode is not a finished one: every method here adds the estimated value of the
state in which it was cut off. Actions are those of a Discrete space, narrowed by
info["action_mask"] where the environment gives one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robomdp.errors import ConfigError, DataError, ModelError
from robomdp.mdp import inputs
from robomdp.mdp.outcomes import draw_index

# The n-th update of an entry has the step size n ** -DECAY. With 1 / n, the first guesses that
# later estimates are built on would fade only as n ** (γ - 1).
DECAY = 0.6
Chooser = Callable[[Hashable, np.ndarray], int]


@dataclass(frozen=True)
class LearnedValues:
    values: dict[Hashable, float]
    visits: dict[Hashable, int]


@dataclass(frozen=True)
class LearnedPolicy:
    q: dict[Hashable, np.ndarray]  # -inf where an action is not offered
    visits: dict[Hashable, np.ndarray]

    @property
    def values(self) -> dict[Hashable, float]:
        return {state: float(self.q[state][a]) for state, a in self.policy.items()}

    @property
    def policy(self) -> dict[Hashable, int]:
        """The best of the actions that were tried, in each state that was left."""
        return {
            state: int(np.where(tried > 0, self.q[state], -np.inf).argmax())
            for state, tried in self.visits.items()
        }


class _Step(NamedTuple):
    state: Hashable
    action: int
    reward: float
    next_state: Hashable
    next_action: int | None  # None once the episode has terminated
    is_last: bool


def monte_carlo(
    env: Any, policy: Any, *, discount: float, steps: int, seed: int | None = None
) -> LearnedValues:
    """Evaluate a policy by the mean return from every visit to each state.

    `policy` is a function of the observation, or is indexed by it, or is "uniform". It gives an
    action, or a probability for each action.
    """
    from scipy import sparse

    from robomdp.mdp.solvers.graphs import recurrent_classes
    from robomdp.mdp.solvers.linear import sum_over_time

    discount, random = inputs.fraction("The discount", discount), inputs.generator(seed)
    visits: Counter[Hashable] = Counter()
    finished: Counter[Hashable] = Counter()
    returns: dict[Hashable, float] = defaultdict(float)
    tails: dict[tuple[Hashable, Hashable], float] = defaultdict(float)
    episode: list[_Step] = []
    for step in _experience(env, _following(policy, random), steps, random):
        episode.append(step)
        if step.is_last:
            total, weight = 0.0, 1.0
            for state, _, reward, *_ in reversed(episode):
                total, weight = reward + discount * total, discount * weight
                visits[state] += 1
                returns[state] += total
                if step.next_action is None:
                    finished[state] += 1
                else:
                    tails[state, step.next_state] += weight
            episode = []

    # A return that was cut off holds another state's value, so the means form a linear system.
    index = {state: position for position, state in enumerate(visits)}
    links = sparse.dok_array((len(index), len(index)))
    ends = np.array([finished[state] + (discount < 1) for state in index])
    for (state, last), weight in tails.items():
        if last in index:
            links[index[state], index[last]] = weight / visits[state]
        else:
            ends[index[state]] += 1
    if (recurrent_classes(links.tocsr(), ends) >= 0).any():
        raise ModelError("No episode terminated from some states. Use a discount below 1.")
    values = sum_over_time(links.tocsr(), np.array([returns[s] / visits[s] for s in index]))
    return LearnedValues(dict(zip(index, values.tolist(), strict=True)), dict(visits))


def td_zero(
    env: Any,
    policy: Any,
    *,
    discount: float,
    steps: int,
    step_size: float | None = None,
    seed: int | None = None,
) -> LearnedValues:
    """Evaluate a policy, given as for `monte_carlo`, by one-step temporal differences."""
    discount, random = inputs.fraction("The discount", discount), inputs.generator(seed)
    rate = _rate(step_size)
    values: dict[Hashable, float] = defaultdict(float)
    visits: Counter[Hashable] = Counter()
    for step in _experience(env, _following(policy, random), steps, random):
        future = 0.0 if step.next_action is None else values.get(step.next_state, 0.0)
        visits[step.state] += 1
        surprise = step.reward + discount * future - values[step.state]
        values[step.state] += rate(visits[step.state]) * surprise
    return LearnedValues(dict(values), dict(visits))


def q_learning(
    env: Any,
    *,
    discount: float,
    steps: int,
    epsilon: float = 0.1,
    step_size: float | None = None,
    seed: int | None = None,
) -> LearnedPolicy:
    """Learn the optimal action values, while taking a random action with chance `epsilon`."""
    return _control(env, discount, steps, epsilon, step_size, seed, on_policy=False)


def sarsa(
    env: Any,
    *,
    discount: float,
    steps: int,
    epsilon: float = 0.1,
    step_size: float | None = None,
    seed: int | None = None,
) -> LearnedPolicy:
    """Learn the action values of the best policy that keeps exploring with chance `epsilon`."""
    return _control(env, discount, steps, epsilon, step_size, seed, on_policy=True)


def _control(
    env: Any,
    discount: float,
    steps: int,
    epsilon: float,
    step_size: float | None,
    seed: int | None,
    on_policy: bool,
) -> LearnedPolicy:
    discount, random = inputs.fraction("The discount", discount), inputs.generator(seed)
    epsilon, rate = inputs.fraction("epsilon", epsilon), _rate(step_size)
    q: dict[Hashable, np.ndarray] = {}
    visits: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(env.action_space.n, int))

    def choose(state: Hashable, offered: np.ndarray) -> int:
        if state not in q:
            q[state] = np.where(offered, 0.0, -np.inf)
        exploring = random.random() < epsilon
        (candidates,) = (offered if exploring else q[state] == q[state].max()).nonzero()
        return int(candidates[random.integers(len(candidates))])

    for state, action, reward, next_state, next_action, _ in _experience(
        env, choose, steps, random
    ):
        if next_action is not None:
            reward += discount * (q[next_state][next_action] if on_policy else q[next_state].max())
        visits[state][action] += 1
        q[state][action] += rate(visits[state][action]) * (reward - q[state][action])
    return LearnedPolicy({state: q[state] for state in visits}, dict(visits))


def _rate(step_size: float | None) -> Callable[[int], float]:
    if step_size is None:
        return lambda updates: float(updates**-DECAY)
    constant = inputs.fraction("step_size", step_size)
    return lambda _: constant


def _following(policy: Any, random: np.random.Generator) -> Chooser:
    policy = getattr(policy, "policy", policy)

    def choose(state: Hashable, offered: np.ndarray) -> int:
        if isinstance(policy, str) and policy == "uniform":
            return draw_index(offered, random)
        try:
            choice = policy(state) if callable(policy) else policy[state]
        except (LookupError, TypeError) as error:
            raise ConfigError(
                f"The policy has no action for the observation {state!r} ({error!r}). Give a "
                "function of the observation, a table indexed by it, or 'uniform'."
            ) from error
        if isinstance(choice, inputs.WHOLE_NUMBERS):
            return int(choice)
        weights = inputs.shaped("The policy's probabilities[a]", choice, offered.shape)
        inputs.require_distribution(f"The policy's probabilities for {state!r}", weights)
        return draw_index(weights, random)

    return choose


def _experience(
    env: Any, choose: Chooser, steps: int, random: np.random.Generator
) -> Iterator[_Step]:
    """Run episodes for `steps` steps in all. The last one is cut off where it stands."""
    if not hasattr(env, "action_space"):
        raise ConfigError(
            f"A {type(env).__name__} is not an environment. Wrap a model in robomdp.FiniteEnv."
        )
    if not hasattr(space := env.action_space, "n") or space.shape or space.start:
        raise ConfigError(f"The actions are {space}. Tabular methods need Discrete(n), from 0.")
    everything = np.ones(space.n, bool)

    def offered(state: Any, info: dict[str, Any]) -> np.ndarray:
        try:
            hash(state)
        except TypeError:
            raise DataError(
                f"An observation of type {type(state).__name__} cannot index a table. Wrap the "
                "environment so that it gives cells, such as integers or tuples."
            ) from None
        return np.asarray(info.get("action_mask", everything), bool)

    seed: int | None = int(random.integers(2**31))
    left = inputs.whole_number("steps", steps, least=1)
    while left:
        state, info = env.reset(seed=seed)
        seed, action, is_last = None, choose(state, offered(state, info)), False
        while not is_last:
            next_state, reward, terminated, truncated, info = env.step(action)
            left -= 1
            is_last, options = terminated or truncated or not left, offered(next_state, info)
            following = None if terminated or not options.any() else choose(next_state, options)
            yield _Step(state, action, float(reward), next_state, following, is_last)
            state, action = next_state, following or 0
