"""Two ways to plan on an estimated model: to find out more, and to do well."""

import numpy as np
from scipy import sparse

from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.mdp import FiniteMDP, solve

TRUSTED_VISITS = 3


def exploring_policy(model: EstimatedModel, curiosity: float) -> Policy:
    """Plan with a bonus that shrinks as 1/√visits, scaled to the spread of the rewards.

    A pair never tried is taken to pay as much as the best that was, and to stay where it is.
    """
    assert model.R is not None
    assert model.discount is not None
    tried = model.visits > 0
    bonus = curiosity * model.R[tried].std() / np.sqrt(np.maximum(model.visits, 1))
    rewards = np.where(tried, model.R, np.quantile(model.R[tried], 0.9)) + bonus
    pairs = np.flatnonzero(~tried)
    staying = sparse.csr_array(
        (np.ones(len(pairs)), (pairs, pairs // model.n_actions)), model.P.shape
    )
    hopeful = FiniteMDP(model.P + staying, rewards, ending=model.ending)
    return Policy.from_solution(model, solve(hopeful, discount=model.discount, tolerance=1e-3))


def best_policy(model: EstimatedModel) -> Policy:
    """Plan among well-tried actions only, since the best-looking rare one was mostly lucky."""
    assert model.discount is not None
    cautious = model.cautious(TRUSTED_VISITS)
    return Policy.from_solution(cautious, solve(cautious, discount=model.discount))
