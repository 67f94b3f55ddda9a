"""The empirical model: P̂ and R̂, with the counts that they rest on."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy

from robomdp.errors import FileError, MismatchError, ModelError
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.counting.weighted_outcomes import Numbering, WeightedOutcomes, prior_entries
from robomdp.estimation.discretize.cells import StateLabels
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.intervals import clopper_pearson
from robomdp.estimation.provenance import NO_IDS, Provenance
from robomdp.files import PathLike, load_archive, save_archive
from robomdp.mdp import FiniteMDP
from robomdp.mdp.solvers.rows import SparseRows, as_matrix, divided, listed_rows

if TYPE_CHECKING:
    from robomdp.estimation.counting.transition_counts import Mapper
    from robomdp.estimation.data import PreparedData

FORMAT_VERSION = 1
_GUESS = "guess_"  # begins the names of the guesses' arrays in a file


class EstimatedModel(FiniteMDP):
    """A finite MDP made from a tally.

    `N`, `P` and `R_next` are sparse, with row `s * n_actions + a` and column `s'`. `visits`, `R`
    and `R_variance` are `[s, a]`. A pair never tried is unavailable. A state never left is
    terminal if every step into it terminated, and otherwise unknown.

    `guesses` are pseudo-counts, such as the learner's, in this model's own numbering. They go into
    `P` and `R` and make their pairs available, but are in no count, variance or interval.
    """

    states: StateLabels

    def __init__(
        self,
        tally: TransitionCounts,
        discretizer: Discretizer,
        origin: Provenance,
        code: Mapping[str, Any] | None = None,
        min_count: int = 1,
        guesses: WeightedOutcomes | None = None,
    ) -> None:
        self.transition_counts, self.discretizer, self.provenance = tally, discretizer, origin
        self.meaning, self.discount = origin.header.meaning, origin.header.discount
        self._code = code or {}  # the user's functions, kept for `updated` and never saved
        numbering = Numbering(tally, discretizer, self.meaning, origin.known)
        self.cells, self.action_cells = numbering.states.cells, numbering.action_cells
        self._shape = (numbering.pairs, len(self.cells))
        self._logged = entries = numbering.entries
        self.visits = self._by_pair(entries, entries.count).astype(np.int64)
        self.n_transitions = int(entries.count.sum())
        self.is_known = np.zeros(self.visits.shape, bool)
        if origin.known:
            entries = self._with_known_rows(numbering)
        self._weighed, self.guesses = entries, guesses
        if guesses:
            entries = entries.plus(guesses)
        weight = self._by_pair(entries, entries.weight)
        available = weight > 0
        R = self._by_pair(entries, entries.weight * entries.reward) / np.where(available, weight, 1)

        is_left = available.any(axis=1)
        is_unknown = np.zeros(len(self.cells), bool)
        is_unknown[entries.next_state[~entries.terminated]] = True
        is_unknown &= ~is_left
        is_terminal = ~is_left & ~is_unknown
        if origin.prior:
            pairs = np.flatnonzero(available & ~self.is_known)
            entries = entries.plus(prior_entries(origin.prior, pairs, is_terminal, R.ravel()))
            weight = self._by_pair(entries, entries.weight)
        if min_count > 1:
            enough = np.minimum(min_count, self.visits.max(axis=1, keepdims=True))
            available &= (self.visits >= enough) | self.is_known

        start = numbering.start_count * is_left
        start = start if start.any() else self.visits.sum(axis=1)
        total = weight.ravel()
        super().__init__(
            self._shares(entries, total),
            R if origin.has_reward else None,
            states=numbering.states,
            actions=numbering.actions,
            terminal=is_terminal,
            available=available,
            start=start / start.sum(),
            ending=self._shares(entries.where(entries.terminated), total),
            unknown=is_unknown,
        )

    @classmethod
    def from_data(cls, data: PreparedData, mapper: Mapper | None = None) -> Self:
        counts, discretizer = data.count(mapper=mapper)
        return cls(counts, discretizer, data.provenance(), data.code)

    @cached_property
    def N(self) -> scipy.sparse.csr_array:
        counts = self._sparse(self._logged, self._logged.count)
        counts.eliminate_zeros()
        return counts

    @cached_property
    def R_next(self) -> scipy.sparse.csr_array:
        """The mean reward R̂(s, a, s') of each transition that was seen or is known."""
        self._require_rewards()
        entries = self._weighed
        means = self._sparse(entries, entries.weight * entries.reward)
        means.data /= self._sparse(entries, entries.weight).data
        return means

    @cached_property
    def R_variance(self) -> np.ndarray:
        """The sample variance of the reward; NaN where a pair has fewer than two visits."""
        self._require_rewards()
        variance = self._weighed.reward_moments(self._shape[0])[1].reshape(self.visits.shape)
        correction = np.where(self.visits > 1, self.visits / np.maximum(self.visits - 1, 1), np.nan)
        return variance * np.where(self.is_known, 1, correction)

    @property
    def left_out(self) -> dict[str, int]:
        """What the sources held that is in no count, by cause."""
        late = int(self.transition_counts.count[self.transition_counts.late].sum())
        return self.provenance.left_out | ({"late steps": late} if late else {})

    @property
    def notes(self) -> tuple[str, ...]:
        """Where it could not be told whether some data is counted twice."""
        return self.provenance.notes

    @property
    def n_states_without_choice(self) -> int:
        """States in which the data leaves the planner only one of several actions."""
        return int((self.available.sum(axis=1) == 1).sum()) if self.n_actions > 1 else 0

    def state_index(self, state: Hashable) -> int:
        try:
            return self.states.index(state)
        except ValueError:
            raise ModelError(
                f"State {state!r} was not visited. The model's states are {self.states!r}."
            ) from None

    def action_index(self, action: Hashable) -> int:
        """Find an action by its label. A log's named actions also answer to their numbers."""
        is_numbered = self.meaning.finite_actions and isinstance(self.actions[0], str)
        if is_numbered and isinstance(action, int | np.integer) and 0 <= action < len(self.actions):
            return int(action)
        is_wrapped = isinstance(action, tuple) and len(action) == 1
        return super().action_index(action[0] if is_wrapped else action)  # type: ignore[index]

    def count(self, state: Hashable, action: Hashable = 0, next_state: Hashable = None) -> int:
        """N(s, a), or N(s, a, s')."""
        if next_state is None:
            return int(self.visits.flat[self._pair(state, action)])
        return int(self.N[self._pair(state, action), self.state_index(next_state)])

    def successors(self, state: Hashable, action: Hashable = 0) -> dict[Hashable, float]:
        """P̂(s' | s, a) by next state. It is empty for a pair never tried."""
        return super().successors(state, action)

    def reward(self, state: Hashable, action: Hashable = 0, next_state: Hashable = None) -> float:
        """R̂(s, a), or R̂(s, a, s')."""
        R, pair = self._require_rewards(), self._tried_pair(state, action)
        if next_state is None:
            return float(R.flat[pair])
        row = self.R_next[[pair]]
        if not len(mean := row.data[row.indices == self.state_index(next_state)]):
            raise ModelError(f"{action!r} in {state!r} was never seen to lead to {next_state!r}.")
        return float(mean[0])

    def reward_variance(self, state: Hashable, action: Hashable = 0) -> float:
        return float(self.R_variance.flat[self._tried_pair(state, action)])

    def interval(
        self, state: Hashable, action: Hashable, next_state: Hashable, level: float = 0.95
    ) -> tuple[float, float]:
        """The Clopper-Pearson interval of one probability, also of one never seen."""
        pair, column = self._pair(state, action), self.state_index(next_state)
        share = np.array([self._shares_in_data[pair, column]])
        low, high = self._limits(np.array([pair]), share, level)
        return float(low[0]), float(high[0])

    def intervals(
        self, level: float = 0.95
    ) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
        """The lower and upper limits of every probability that was seen, laid out as `P` is."""
        low, high = self._shares_in_data.copy(), self._shares_in_data.copy()
        pairs = np.repeat(np.arange(self._shape[0]), np.diff(low.indptr))
        low.data, high.data = self._limits(pairs, low.data, level)
        return low, high

    def ranges(self, state: Hashable) -> Mapping[str, str | float | tuple[float, float]]:
        """A state in physical terms: each feature's text, value or range."""
        return self.discretizer.ranges(self.cells[self.state_index(state)].tolist())

    def cautious(self, min_count: int = 10) -> Self:
        """The same tables, offering only actions tried `min_count` times in their state.

        A state that has no such action keeps its most tried ones.
        """
        parts = self.transition_counts, self.discretizer, self.provenance, self._code
        return type(self)(*parts, min_count, self.guesses)

    def updated(self, source: Any, **keywords: Any) -> EstimatedModel:
        """A new model with more data, binned the same way. This one stays as it is.

        Episodes that it holds already are skipped, so the source may be a log that has grown.
        Keywords say where the new source's layout differs. A model that was loaded from a file
        needs its `reward` function and `features` again, since files hold no code. Guesses are
        not carried over.
        """
        from robomdp.estimation.data import prepare_data

        earlier = self.provenance
        kept = earlier.layout.model_dump() | {"prior": earlier.prior, "known": earlier.known}
        keywords = {**kept, **self._code, **keywords, "discretizer": self.discretizer}
        data = prepare_data(source, keywords, earlier=earlier)
        if data.dataset.has_reward != earlier.has_reward:
            raise MismatchError(
                "Only one of the model and the new data has rewards. Give both one."
            )
        counts, discretizer = self.transition_counts, self.discretizer
        if data.files.new_items:
            counts, discretizer = data.count(counts)
        provenance = data.provenance(earlier, int(self.transition_counts.count.sum()))
        model = EstimatedModel(counts, discretizer, provenance, data.code)
        if NO_IDS in model.notes:
            warnings.warn(NO_IDS, stacklevel=2)
        return model

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Facts that are fit for JSON, and the tally's arrays: all that a model file holds."""
        episodes = (
            {} if self.provenance.episodes is None else {"episodes": self.provenance.episodes}
        )
        facts = {
            "optional_arrays": list(episodes),
            "origin": self.provenance.model_dump(mode="json"),
            "discretizer": self.discretizer.to_dict(),
        }
        guesses = vars(self.guesses) if self.guesses else {}
        guessed = {_GUESS + name: array for name, array in guesses.items()}
        return facts, vars(self.transition_counts) | guessed | episodes

    @classmethod
    def from_record(cls, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        discretizer = Discretizer.from_dict(facts["discretizer"])
        tally = TransitionCounts(
            **{field.name: arrays[field.name] for field in fields(TransitionCounts)}
        )
        guessed = {n.removeprefix(_GUESS): a for n, a in arrays.items() if n.startswith(_GUESS)}
        origin = Provenance.model_validate(facts["origin"] | {"episodes": arrays.get("episodes")})
        return cls(
            tally, discretizer, origin, guesses=WeightedOutcomes(**guessed) if guessed else None
        )

    def save(self, path: PathLike) -> None:
        save_archive(path, "model", FORMAT_VERSION, *self.to_record())

    def _with_known_rows(self, numbering: Numbering) -> WeightedOutcomes:
        logged_reward = self._logged.reward_moments(numbering.pairs)[0]
        if self.provenance.has_reward:
            logged_reward[self.visits.ravel() == 0] = np.nan
        known = numbering.known_entries(self.provenance.known, logged_reward)
        self.is_known.flat[known.pair] = True
        return self._logged.where(~self.is_known.flat[self._logged.pair]).plus(known)

    def _by_pair(self, entries: WeightedOutcomes, values: np.ndarray) -> np.ndarray:
        return np.bincount(entries.pair, values, self._shape[0]).reshape(self._shape[1], -1)

    def _sparse(self, entries: WeightedOutcomes, values: np.ndarray) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((values, (entries.pair, entries.next_state)), self._shape)

    def _shares(self, entries: WeightedOutcomes, total: np.ndarray) -> SparseRows:
        weights = listed_rows(entries.pair, entries.next_state, entries.weight, self._shape)
        return divided(weights, total)

    @cached_property
    def _shares_in_data(self) -> scipy.sparse.csr_array:
        """P̂ without the prior."""
        total = self._by_pair(self._weighed, self._weighed.weight)
        return as_matrix(self._shares(self._weighed, total.ravel()), self.n_states)

    def _limits(
        self, pairs: np.ndarray, shares: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        low, high = clopper_pearson(shares, self.visits.flat[pairs], level)
        is_known = self.is_known.flat[pairs]
        return np.where(is_known, shares, low), np.where(is_known, shares, high)

    def _pair(self, state: Hashable, action: Hashable) -> int:
        return self.state_index(state) * self.n_actions + self.action_index(action)

    def _tried_pair(self, state: Hashable, action: Hashable) -> int:
        pair = self._pair(state, action)
        if not self.visits.flat[pair] and not self.is_known.flat[pair]:
            raise ModelError(f"Action {action!r} was never tried in state {state!r}.")
        return pair

    def _require_rewards(self) -> np.ndarray:
        if self.R is None:
            raise ModelError(
                "This model has no rewards, since its data had none. Estimate it with a reward "
                "column or a reward function."
            )
        return self.R


def load_model(path: PathLike) -> EstimatedModel:
    """Load a model that `EstimatedModel.save` wrote. It runs no code."""
    record = load_archive(path, "model", FORMAT_VERSION)
    try:
        return EstimatedModel.from_record(*record)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise FileError(f"{path} is not a whole model ({error!r}). Estimate it again.") from error
