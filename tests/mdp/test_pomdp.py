"""The belief update and QMDP, against the tiger's closed forms and against direct enumeration."""

import itertools

import numpy as np
import pytest

import robomdp
from robomdp.errors import ModelError
from robomdp.mdp import FiniteMDP, FinitePOMDP, examples


def test_hearing_the_tiger_multiplies_the_odds_and_opening_a_door_forgets():
    tiger = examples.tiger()
    belief = tiger.mdp.start
    for heard in ["hear left", "hear right", "hear left", "hear left"]:
        belief = tiger.update(belief, "listen", heard)
    assert belief[0] / belief[1] == pytest.approx((0.85 / 0.15) ** 2)
    assert tiger.update(belief, "open left", "hear left") == pytest.approx([0.5, 0.5])


def test_qmdp_opens_a_door_from_a_belief_of_90_percent():
    """A seen tiger is worth 10 / (1 - γ), so opening wins where 10 b - 100 (1 - b) > -1."""
    tiger = examples.tiger()
    solution = robomdp.solve(tiger.mdp, discount=0.95)
    assert tiger.qmdp_values([0.5, 0.5], solution) == pytest.approx([189, 145, 145], abs=1e-3)
    actions = [tiger.qmdp_action([b, 1 - b], solution) for b in (0.099, 0.101, 0.899, 0.901)]
    assert actions == ["open left", "listen", "listen", "open right"]


@pytest.mark.parametrize("seed", range(5))
def test_the_belief_equals_the_sum_over_every_path_of_hidden_states(seed):
    random = np.random.default_rng(seed)
    P = random.dirichlet(np.ones(3), (3, 2))
    observed = random.dirichlet(np.ones(4), (2, 3))
    start = random.dirichlet(np.ones(3))
    history = list(zip(random.integers(2, size=5), random.integers(4, size=5), strict=True))
    totals = np.zeros(3)
    for path in itertools.product(range(3), repeat=len(history) + 1):
        steps = zip(path, path[1:], history, strict=False)
        chances = [P[s, a, after] * observed[a, after, o] for s, after, (a, o) in steps]
        totals[path[-1]] += start[path[0]] * np.prod(chances)

    pomdp = FinitePOMDP(FiniteMDP(P, np.zeros((3, 2))), observed)
    belief = start
    for action, observation in history:
        belief = pomdp.update(belief, int(action), int(observation))
    assert belief == pytest.approx(totals / totals.sum())


def test_bad_input_is_refused():
    tiger = examples.tiger()
    with pytest.raises(ModelError, match="shape"):
        FinitePOMDP(tiger.mdp, np.ones((2, 3, 1)))
    with pytest.raises(ModelError, match="'listen' and 'tiger left'"):
        FinitePOMDP(tiger.mdp, np.ones((3, 2, 2)))
    with pytest.raises(ModelError, match="every action"):
        FinitePOMDP(examples.commute(), 1)
    with pytest.raises(ModelError, match="own mdp"):
        tiger.qmdp_action([1, 0], robomdp.solve(examples.commute(), discount=0.9))
    with pytest.raises(ModelError, match="impossible"):
        FinitePOMDP(tiger.mdp, np.tile(np.eye(2), (3, 1, 1))).update([1, 0], "listen", 1)
