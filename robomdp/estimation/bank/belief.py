"""The Bayes filter over a bank's hidden states."""

import numpy as np

from robomdp.estimation.bank.conditions import SLIPPERY, SOUND, named_conditions
from robomdp.estimation.bank.tables import BankTables, binned
from robomdp.estimation.command_tracker import STAND

_FALSE_REPORT = 1e-12  # the likelihood of a servo's error report if its leg has not failed
_LEAST_LOG_LIKELIHOOD = -200.0  # relative to the best, so that no product underflows


class ConditionFilter:
    """Follows a batch of robots. Its arrays are never changed in place, so copies may share them.

    Attributes:
        beliefs: `[robot, condition]`.
        named: `[robot]`: the latest condition that was nearly certain.
    """

    def __init__(self, tables: BankTables) -> None:
        from robomdp.mdp.pomdp import posterior  # other policies act without this package

        self._posterior = posterior
        self._tables = tables
        self._membership = np.eye(len(tables.gaits))[tables.conditions]
        self._is_damaged = tables.conditions > SLIPPERY
        self._features, self._legs = np.indices(tables.feature_entries.shape)
        self.reset(0)

    def reset(self, robots: int) -> None:
        self._hidden = np.tile(self._tables.start, (robots, 1))
        self._bins = np.zeros((robots, *self._features.shape), int)
        self._actions = np.full(robots, STAND)
        self.beliefs = self._hidden @ self._membership
        self.named = np.full(robots, SOUND)

    def update(self, states: np.ndarray, actions: np.ndarray, is_first: np.ndarray) -> None:
        """Take in the states that these actions have led to."""
        tables = self._tables
        bins = binned(states[:, tables.feature_entries], tables.edges)
        actions = np.where(is_first, STAND, actions)
        contexts = tables.contexts[actions, None, None]
        by_model = tables.log_likelihoods[contexts, self._features, self._legs, self._bins, bins]
        by_leg = np.take_along_axis(by_model.sum(axis=1, dtype=float), tables.leg_models[None], 2)
        # The models are of steady walking, so standing and a gait's first step tell nothing.
        logs = by_leg.sum(axis=1) * tables.cycles.continues(self._actions, actions)[:, None]
        reports = states[:, tables.report_entries] > 0.5
        logs += np.log(_FALSE_REPORT) * (reports @ (1.0 - tables.has_failed))
        logs = np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG_LIKELIHOOD)

        priors = np.where(is_first[:, None], tables.start, self._hidden @ tables.changes)
        earlier = np.where(is_first, SOUND, self.named)
        # A leg that is spared shows little, so damage that has been named is never taken back.
        priors = priors * (self._is_damaged | (earlier <= SLIPPERY)[:, None])
        self._hidden = self._posterior(priors, np.exp(logs))
        self._bins = bins
        self._actions = actions
        self.beliefs = self._hidden @ self._membership
        self.named = named_conditions(self.beliefs, earlier)
