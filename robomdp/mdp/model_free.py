"""Tabular methods that learn from experience alone, in any environment with hashable observations.

After truncation, every method adds the estimated value of the last state. Actions are those of a
Discrete space, narrowed by info["action_mask"] where the environment gives one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from robomdp.display import Displayable
from robomdp.errors import ConfigError, DataError, ModelError
from robomdp.mdp import inputs
from robomdp.mdp.labels import preview
from robomdp.mdp.outcomes import draw_index
from robomdp.mdp.policies import PolicyLike

if TYPE_CHECKING:
    import gymnasium

# The n-th update of an entry has the step size n ** -DECAY. With 1 / n, the error of the first
# estimates would fade only as n ** (γ - 1), because later estimates are built on them.
DECAY = 0.6
ObservationPolicy: TypeAlias = Callable[[Any], ArrayLike] | PolicyLike
_ChooseAction = Callable[[Hashable, np.ndarray], int]  # from a state and its action mask


@dataclass(frozen=True, repr=False)
class LearnedValues(Displayable):
    """State values that `monte_carlo` or `td_zero` estimated. They have no error bound.

    Attributes:
        values: {observation: estimated value}.
        visits: {observation: the number of steps taken from it}.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> found = robomdp.mdp.td_zero(env, "uniform", discount=1, steps=100, seed=0)
        >>> sum(found.visits.values())
        100
    """

    values: dict[Hashable, float]
    visits: dict[Hashable, int]

    def overview(self) -> dict[str, object]:
        """The amount of experience and the first few values, as they are printed."""
        return _overview(sum(self.visits.values()), self.values)


@dataclass(frozen=True, repr=False)
class LearnedPolicy(Displayable):
    """Action values that `q_learning` or `sarsa` estimated. They have no error bound.

    Attributes:
        q: {observation: the value of each action}, with -inf for actions that are not offered.
        visits: {observation: how often each action was taken}.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> found = robomdp.mdp.q_learning(env, discount=1, steps=2000, seed=0)
        >>> round(found.values[env.mdp.state_index("Class 3")])
        10
    """

    q: dict[Hashable, np.ndarray]
    visits: dict[Hashable, np.ndarray]

    @property
    def values(self) -> dict[Hashable, float]:
        """{observation: the value of the action in `policy`}."""
        return {state: float(self.q[state][a]) for state, a in self.policy.items()}

    @property
    def policy(self) -> dict[Hashable, int]:
        """{observation: the index of the best action among those that were tried}."""
        return {
            state: int(np.where(tried > 0, self.q[state], -np.inf).argmax())
            for state, tried in self.visits.items()
        }

    def overview(self) -> dict[str, object]:
        """The amount of experience and the first few values and actions, as they are printed."""
        n_steps = sum(int(tried.sum()) for tried in self.visits.values())
        actions = (f"{state}: {action}" for state, action in self.policy.items())
        return _overview(n_steps, self.values) | {"Policy": preview(actions, len(self.visits))}


def _overview(n_steps: int, values: dict[Hashable, float]) -> dict[str, object]:
    listed = (f"{state}: {value:.4g}" for state, value in values.items())
    return {
        "Steps": f"{n_steps:,}",
        "States visited": f"{len(values):,}",
        "Values": preview(listed, len(values)),
    }


class _SampledStep(NamedTuple):
    state: Hashable
    action: int
    reward: float
    next_state: Hashable
    next_action: int | None  # None once the episode has terminated
    is_last: bool


def monte_carlo(
    env: "gymnasium.Env",
    policy: ObservationPolicy,
    *,
    discount: float,
    steps: int,
    seed: int | None = None,
) -> LearnedValues:
    """Evaluate a policy by the mean return from every visit to each state.

    Args:
        env: An environment with hashable observations and Discrete actions.
        policy: A function of the observation, a table indexed by it, or "uniform". It gives an
            action, or a probability for each action.
        discount: From 0 to 1.
        steps: The number of steps to take, over all episodes.
        seed: Makes the result repeatable.

    Returns:
        The estimated value of each state that was visited.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> best = robomdp.solve(env.mdp, discount=1)
        >>> robomdp.mdp.monte_carlo(env, best, discount=1, steps=30, seed=0).values[0]
        6.0
    """
    # SciPy's sparse modules load slowly, and the other methods do not need them.
    from scipy import sparse

    from robomdp.mdp.solvers.graphs import recurrent_classes
    from robomdp.mdp.solvers.linear import sum_over_time

    discount = inputs.fraction("The discount", discount)
    random = inputs.generator(seed)
    visits: Counter[Hashable] = Counter()
    terminated_visits: Counter[Hashable] = Counter()
    returns: dict[Hashable, float] = defaultdict(float)
    # By (state, last state), the summed discount with which truncated returns end there.
    bootstraps: dict[tuple[Hashable, Hashable], float] = defaultdict(float)
    episode: list[_SampledStep] = []
    for step in _run_episodes(env, _follow(policy, random), steps, random):
        episode.append(step)
        if step.is_last:
            total = 0.0
            weight = 1.0
            for earlier in reversed(episode):
                total = earlier.reward + discount * total
                weight *= discount
                visits[earlier.state] += 1
                returns[earlier.state] += total
                if step.next_action is None:
                    terminated_visits[earlier.state] += 1
                else:
                    bootstraps[earlier.state, step.next_state] += weight
            episode = []

    # A truncated return holds another state's value, so the means form a linear system.
    index = {state: position for position, state in enumerate(visits)}
    links = sparse.dok_array((len(index), len(index)))
    # Positive for a state whose value does not rest wholly on the values of others.
    ending = np.array([terminated_visits[state] + (discount < 1) for state in index])
    for (state, last), weight in bootstraps.items():
        if last in index:
            links[index[state], index[last]] = weight / visits[state]
        else:
            ending[index[state]] += 1
    if (recurrent_classes(links.tocsr(), ending) >= 0).any():
        raise ModelError("No episode terminated from some states. Use a discount below 1.")
    values = sum_over_time(links.tocsr(), np.array([returns[s] / visits[s] for s in index]))
    return LearnedValues(dict(zip(index, values.tolist(), strict=True)), dict(visits))


def td_zero(
    env: "gymnasium.Env",
    policy: ObservationPolicy,
    *,
    discount: float,
    steps: int,
    step_size: float | None = None,
    seed: int | None = None,
) -> LearnedValues:
    """Evaluate a policy by one-step temporal-difference learning, TD(0).

    Args:
        env: An environment with hashable observations and Discrete actions.
        policy: As for `monte_carlo`.
        discount: From 0 to 1.
        steps: The number of steps to take, over all episodes.
        step_size: A constant from 0 to 1. By default it is n ** -0.6 for a state's n-th update.
        seed: Makes the result repeatable.

    Returns:
        The estimated value of each state that was visited.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> best = robomdp.solve(env.mdp, discount=1)
        >>> round(robomdp.mdp.td_zero(env, best, discount=1, steps=300, seed=0).values[0], 2)
        6.0
    """
    discount = inputs.fraction("The discount", discount)
    random = inputs.generator(seed)
    step_size_at = _step_sizes(step_size)
    values: dict[Hashable, float] = defaultdict(float)
    visits: Counter[Hashable] = Counter()
    for step in _run_episodes(env, _follow(policy, random), steps, random):
        future = 0.0 if step.next_action is None else values.get(step.next_state, 0.0)
        visits[step.state] += 1
        td_error = step.reward + discount * future - values[step.state]
        values[step.state] += step_size_at(visits[step.state]) * td_error
    return LearnedValues(dict(values), dict(visits))


def q_learning(
    env: "gymnasium.Env",
    *,
    discount: float,
    steps: int,
    epsilon: float = 0.1,
    step_size: float | None = None,
    seed: int | None = None,
) -> LearnedPolicy:
    """Learn the optimal action values by Q-learning, while exploring ε-greedily.

    Args:
        env: An environment with hashable observations and Discrete actions.
        discount: From 0 to 1.
        steps: The number of steps to take, over all episodes.
        epsilon: The probability of taking a random action.
        step_size: A constant from 0 to 1. By default it is n ** -0.6 for a pair's n-th update.
        seed: Makes the result repeatable.

    Returns:
        The estimated action values, and the policy that is greedy in them.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> found = robomdp.mdp.q_learning(env, discount=1, steps=2000, seed=0)
        >>> env.mdp.actions[found.policy[0]]
        'Study'
    """
    return _td_control(env, discount, steps, epsilon, step_size, seed, on_policy=False)


def sarsa(
    env: "gymnasium.Env",
    *,
    discount: float,
    steps: int,
    epsilon: float = 0.1,
    step_size: float | None = None,
    seed: int | None = None,
) -> LearnedPolicy:
    """Learn the action values of the best ε-greedy policy by SARSA.

    Args:
        env: An environment with hashable observations and Discrete actions.
        discount: From 0 to 1.
        steps: The number of steps to take, over all episodes.
        epsilon: The probability of taking a random action.
        step_size: As for `q_learning`.
        seed: Makes the result repeatable.

    Returns:
        The estimated action values, and the policy that is greedy in them.

    Example:
        >>> env = robomdp.FiniteEnv(robomdp.mdp.examples.student())
        >>> found = robomdp.mdp.sarsa(env, discount=1, steps=2000, seed=0)
        >>> env.mdp.actions[found.policy[0]]
        'Study'
    """
    return _td_control(env, discount, steps, epsilon, step_size, seed, on_policy=True)


def _td_control(
    env: Any,
    discount: float,
    steps: int,
    epsilon: float,
    step_size: float | None,
    seed: int | None,
    on_policy: bool,
) -> LearnedPolicy:
    discount = inputs.fraction("The discount", discount)
    random = inputs.generator(seed)
    epsilon = inputs.fraction("epsilon", epsilon)
    step_size_at = _step_sizes(step_size)
    q: dict[Hashable, np.ndarray] = {}
    visits: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros(env.action_space.n, int))

    def choose(state: Hashable, offered: np.ndarray) -> int:
        if state not in q:
            q[state] = np.where(offered, 0.0, -np.inf)
        is_exploring = random.random() < epsilon
        is_candidate = offered if is_exploring else q[state] == q[state].max()
        (candidates,) = is_candidate.nonzero()
        return int(candidates[random.integers(len(candidates))])

    experience = _run_episodes(env, choose, steps, random)
    for state, action, reward, next_state, next_action, _ in experience:
        target = reward
        if next_action is not None:
            target += discount * (q[next_state][next_action] if on_policy else q[next_state].max())
        visits[state][action] += 1
        q[state][action] += step_size_at(visits[state][action]) * (target - q[state][action])
    return LearnedPolicy({state: q[state] for state in visits}, dict(visits))


def _step_sizes(step_size: float | None) -> Callable[[int], float]:
    """The step size as a function of the number of updates."""
    if step_size is None:
        return lambda updates: float(updates**-DECAY)
    constant = inputs.fraction("step_size", step_size)
    return lambda _: constant


def _follow(given: ObservationPolicy, random: np.random.Generator) -> _ChooseAction:
    policy: Any = getattr(given, "policy", given)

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


def _run_episodes(
    env: Any, choose: _ChooseAction, steps: int, random: np.random.Generator
) -> Iterator[_SampledStep]:
    """Run episodes for `steps` steps in all. The last episode is truncated."""
    if not hasattr(env, "action_space"):
        raise ConfigError(
            f"A {type(env).__name__} is not an environment. Wrap a model in robomdp.FiniteEnv."
        )
    space = env.action_space
    if not hasattr(space, "n") or space.shape or space.start:
        raise ConfigError(f"The actions are {space}. Tabular methods need Discrete(n), from 0.")
    all_actions = np.ones(space.n, bool)

    def action_mask(state: Any, info: dict[str, Any]) -> np.ndarray:
        try:
            hash(state)
        except TypeError:
            raise DataError(
                f"An observation of type {type(state).__name__} cannot index a table. Wrap the "
                "environment so that it gives cells, such as integers or tuples."
            ) from None
        return np.asarray(info.get("action_mask", all_actions), bool)

    seed: int | None = int(random.integers(2**31))
    steps_left = inputs.whole_number("steps", steps, least=1)
    while steps_left:
        state, info = env.reset(seed=seed)
        seed = None  # later episodes continue the environment's own random stream
        action = choose(state, action_mask(state, info))
        is_last = False
        while not is_last:
            next_state, reward, terminated, truncated, info = env.step(action)
            steps_left -= 1
            is_last = terminated or truncated or not steps_left
            offered = action_mask(next_state, info)
            next_action = None if terminated or not offered.any() else choose(next_state, offered)
            yield _SampledStep(state, action, float(reward), next_state, next_action, is_last)
            state = next_state
            action = next_action or 0
