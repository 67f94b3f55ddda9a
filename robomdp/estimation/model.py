"""The estimated model: P̂ and R̂, with the counts that they rest on."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import scipy

from robomdp.errors import ConfigError, FileError, MismatchError, ModelError, short_list
from robomdp.estimation.counting.numbering import Numbering
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes, prior_outcomes
from robomdp.estimation.discretize.cells import StateLabels
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.intervals import clopper_pearson
from robomdp.estimation.provenance import NO_IDS, Provenance
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.estimation.step_motion import StepMotion
from robomdp.files import PathLike, load_archive, save_archive
from robomdp.mdp import FiniteMDP, MarkovChain, MarkovRewardProcess
from robomdp.mdp.solvers.rows import SparseRows, as_matrix, divided, listed_rows
from robomdp.mdp.trajectories import Seed, Trajectory

if TYPE_CHECKING:
    import pyarrow as pa

    from robomdp.estimation.data import PreparedData
    from robomdp.mdp.safe.evidence import Evidence

FORMAT_VERSION = 2  # of a model that is smooth or has motion. Others are still written as version 1
_PSEUDO_COUNT_PREFIX = "guess_"  # of their arrays' names in a file
_MAX_LISTED_NAMES = 8


class EstimatedModel(FiniteMDP):
    """A finite MDP that was estimated from logged transitions, with its counts.

    `estimate` and `load_model` return one. A pair that was never tried is unavailable. A state
    that was never left is terminal if every step into it terminated, and otherwise unknown.
    Methods take labels. Sparse matrices have the row `s * n_actions + a` and the column `s'`.

    Args:
        transition_counts: The counts and reward sums of the data.
        discretizer: The bins that the data was counted in.
        provenance: Where the data came from, and the options that it was read with.
        user_functions: The options `reward` and `features`, if they were functions.
        min_count: As for `cautious`.
        guesses: See the attribute.
        motion: See the attribute. With it, cells that were never visited are states too.

    Attributes:
        states: The labels of the states that were visited, in ascending order.
        visits: `[s, a]`: how often each pair was tried.
        n_transitions: How many steps were counted.
        is_known: `[s, a]`: whether the option `known` gave the pair's outcomes.
        discretizer: Bins further data as this model's was.
        guesses: Pseudo-counts, such as those of `learn`, or None. They go into `P` and `R` and
            make their pairs available, but are in no count, variance or interval.
        is_smooth: Whether `estimate(smooth=True)` made it. Its `P` and `R` then come from
            `guesses` alone, and its counts are those of the steps nearest to each point.
        motion: The body's velocity during each step, if `learn` made the model on a tuned config.

    Example:
        >>> model = robomdp.estimate({"state": ["sun", "sun", "rain", "sun", "sun"]})
        >>> model.count("sun"), model.count("sun", next_state="rain")
        (3, 1)
        >>> model.to_arrow().select(["state", "next_state", "count"]).to_pylist()[0]
        {'state': 'rain', 'next_state': 'sun', 'count': 1}
    """

    states: StateLabels

    def __init__(
        self,
        transition_counts: TransitionCounts,
        discretizer: Discretizer,
        provenance: Provenance,
        user_functions: Mapping[str, Any] | None = None,
        min_count: int = 1,
        guesses: WeightedOutcomes | None = None,
        motion: StepMotion | None = None,
    ) -> None:
        self.transition_counts = transition_counts
        self.discretizer = discretizer
        self.provenance = provenance
        self.guesses = guesses
        self.is_smooth = provenance.bandwidths is not None
        self.motion = motion
        self.meaning = provenance.header.meaning
        self.discount = provenance.header.discount
        self._user_functions = user_functions or {}  # kept for `updated`, and never saved

        keeps_unvisited = self.is_smooth or motion is not None
        numbering = Numbering(
            transition_counts, discretizer, self.meaning, provenance.known, keeps_unvisited
        )
        self.cells = numbering.states.cells
        self.action_cells = numbering.action_cells
        self._n_pairs = numbering.n_pairs
        self._shape = (numbering.n_pairs, len(self.cells))
        self._logged = numbering.outcomes
        self.visits = self._sum_by_pair(self._logged, self._logged.count).astype(np.int64)
        self.n_transitions = int(self._logged.count.sum())
        self.is_known = np.zeros(self.visits.shape, bool)
        self._evidence = self._with_known_rows(numbering) if provenance.known else self._logged

        outcomes = self._evidence
        if guesses:
            outcomes = guesses if self.is_smooth else outcomes.plus(guesses)
        weight = self._sum_by_pair(outcomes, outcomes.weight)
        available = weight > 0
        reward_sum = self._sum_by_pair(outcomes, outcomes.weight * outcomes.reward)
        R = reward_sum / np.where(available, weight, 1)

        was_left = available.any(axis=1)
        is_unknown = np.zeros(len(self.cells), bool)
        is_unknown[outcomes.next_state[~outcomes.terminated]] = True
        is_unknown &= ~was_left
        is_terminal = ~was_left & ~is_unknown
        if provenance.prior:
            pairs = np.flatnonzero(available & ~self.is_known)
            prior = prior_outcomes(provenance.prior, pairs, is_terminal, R.ravel())
            outcomes = outcomes.plus(prior)
            weight = self._sum_by_pair(outcomes, outcomes.weight)
        self._modelled = outcomes
        if min_count > 1:
            support = weight.round() if self.is_smooth else self.visits
            needed = np.minimum(min_count, support.max(axis=1, keepdims=True))
            available &= (support >= needed) | self.is_known

        start = numbering.start_count * was_left
        start = start if start.any() else self.visits.sum(axis=1)
        super().__init__(
            self._probabilities(outcomes, weight),
            R if provenance.has_reward else None,
            states=numbering.states,
            actions=numbering.actions,
            terminal=is_terminal,
            available=available,
            start=start / start.sum(),
            ending=self._probabilities(outcomes.where(outcomes.terminated), weight),
            unknown=is_unknown,
        )

    @classmethod
    def from_data(cls, data: PreparedData) -> Self:
        """Count `data`, a source that is open already. `estimate` opens one and calls this."""
        if data.options.smooth:
            from robomdp.estimation.smooth.fit import fit_smooth  # loads SciPy's k-d trees

            parts = fit_smooth(data)
            if parts:
                bandwidths = {
                    name: tuple(each) for name, each in parts.bandwidths._asdict().items()
                }
                provenance = data.provenance().model_copy(update={"bandwidths": bandwidths})
                return cls(parts.counts, parts.discretizer, provenance, guesses=parts.outcomes)
        counts, discretizer = data.count()
        return cls(counts, discretizer, data.provenance(), data.user_functions)

    @cached_property
    def N(self) -> scipy.sparse.csr_array:
        """The counts N(s, a, s')."""
        counts = self._sparse(self._logged, self._logged.count)
        counts.eliminate_zeros()
        return counts

    @cached_property
    def R_next(self) -> scipy.sparse.csr_array:
        """The mean reward R̂(s, a, s') of each transition that was seen or is known."""
        self._require_rewards()
        outcomes = self._evidence
        means = self._sparse(outcomes, outcomes.weight * outcomes.reward)
        means.data /= self._sparse(outcomes, outcomes.weight).data
        return means

    @cached_property
    def R_variance(self) -> np.ndarray:
        """`[s, a]`: the reward's sample variance; NaN where a pair has fewer than two visits."""
        self._require_rewards()
        _, variance = self._evidence.reward_moments(self._n_pairs)
        correction = np.where(self.visits > 1, self.visits / np.maximum(self.visits - 1, 1), np.nan)
        return variance.reshape(self.visits.shape) * np.where(self.is_known, 1, correction)

    @property
    def left_out(self) -> dict[str, int]:
        """What the sources held that is in no count, by cause."""
        late = int(self.transition_counts.count[self.transition_counts.late].sum())
        return self.provenance.left_out | ({"late steps": late} if late else {})

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings that some data may have been counted twice."""
        return self.provenance.notes

    @property
    def n_episodes(self) -> int:
        """How many episodes began in the data. It is 0 if the source does not mark them."""
        return int(self.transition_counts.start_count.sum())

    @property
    def n_states_without_choice(self) -> int:
        """How many states offer only one of the model's several actions."""
        return int((self.available.sum(axis=1) == 1).sum()) if self.n_actions > 1 else 0

    def state_index(self, state: Hashable) -> int:
        """Find a state by its label."""
        try:
            return self.states.index(state)
        except ValueError:
            raise ModelError(
                f"State {state!r} was not visited. The model's states are {self.states!r}."
            ) from None

    def action_index(self, action: Hashable) -> int:
        """Find an action by its label. A log's named actions can also be given by number."""
        is_named = self.meaning.finite_actions and isinstance(self.actions[0], str)
        if is_named and isinstance(action, int | np.integer) and 0 <= action < len(self.actions):
            return int(action)
        if isinstance(action, tuple) and len(action) == 1:
            (action,) = action
        return super().action_index(action)

    def count(self, state: Hashable, action: Hashable = 0, next_state: Hashable = None) -> int:
        """How often `action` was tried in `state` or, with `next_state`, how often it led there.

        These are N(s, a) and N(s, a, s'). A Markov chain's one action is 0.
        """
        if next_state is None:
            return int(self.visits.flat[self._pair(state, action)])
        return int(self.N[self._pair(state, action), self.state_index(next_state)])

    def successors(self, state: Hashable, action: Hashable = 0) -> dict[Hashable, float]:
        """P̂(s' | s, a) by next state. It is empty if `action` was never tried in `state`."""
        return super().successors(state, action)

    def reward(self, state: Hashable, action: Hashable = 0, next_state: Hashable = None) -> float:
        """The mean reward of `action` in `state`: R̂(s, a) or, with `next_state`, R̂(s, a, s')."""
        R = self._require_rewards()
        pair = self._tried_pair(state, action)
        if next_state is None:
            return float(R.flat[pair])
        row = self.R_next[[pair]]
        mean = row.data[row.indices == self.state_index(next_state)]
        if not len(mean):
            raise ModelError(f"{action!r} in {state!r} was never seen to lead to {next_state!r}.")
        return float(mean[0])

    def reward_variance(self, state: Hashable, action: Hashable = 0) -> float:
        """The sample variance of the reward of `action` in `state`; NaN if it was tried once."""
        return float(self.R_variance.flat[self._tried_pair(state, action)])

    def interval(
        self, state: Hashable, action: Hashable, next_state: Hashable, level: float = 0.95
    ) -> tuple[float, float]:
        """The Clopper-Pearson interval of P(s' | s, a), even if that transition was never seen.

        Args:
            state: The label of s.
            action: The label of a.
            next_state: The label of s'.
            level: The confidence level, between 0 and 1.
        """
        pair = self._pair(state, action)
        proportion = self._proportions[pair, self.state_index(next_state)]
        low, high = self._limits(np.array([pair]), np.array([proportion]), level)
        return float(low[0]), float(high[0])

    def intervals(
        self, level: float = 0.95
    ) -> tuple[scipy.sparse.csr_array, scipy.sparse.csr_array]:
        """The lower and upper limits of `interval` for every transition seen, laid out like `P`.

        Args:
            level: The confidence level, between 0 and 1.
        """
        low = self._proportions.copy()
        high = self._proportions.copy()
        pairs = np.repeat(np.arange(self._n_pairs), np.diff(low.indptr))
        low.data, high.data = self._limits(pairs, low.data, level)
        return low, high

    def ranges(self, state: Hashable) -> Mapping[str, str | float | tuple[float, float]]:
        """Each feature's text, value or (low, high) range in a state, in the data's own units."""
        return self.discretizer.ranges(self.cells[self.state_index(state)].tolist())

    @cached_property
    def chain(self) -> MarkovChain:
        """A model with no actions as a `MarkovChain`, or with rewards a `MarkovRewardProcess`."""
        if self.n_actions > 1:
            raise ModelError(
                f"This model has {self.n_actions:,} actions, so where it goes depends on a policy. "
                'Use MarkovChain.under(model, policy), or estimate it with action="".'
            )
        return (MarkovChain if self.R is None else MarkovRewardProcess).under(self)

    def stationary_distribution(self, *, start: Hashable = None) -> np.ndarray:
        """The long-run share of time in each state, for a model with no actions.

        Args:
            start: The first state's label. By default the data's start distribution is used.
        """
        distribution = self.chain.stationary_distribution(start=self._chain_label(start))
        stuck = np.where(self.unknown, distribution, 0)
        if stuck.any():
            warnings.warn(
                f"{stuck.sum():.0%} of this distribution lies in states that the data never left, "
                f"such as {self.states[int(stuck.argmax())]!r}, where the chain stays. Collect "
                "more data, or cut the log before its last steps into such states.",
                stacklevel=2,
            )
        return distribution

    def distribution(self, steps: int, *, start: Hashable = None) -> np.ndarray:
        """The probability of each state after some steps, for a model with no actions.

        Args:
            steps: The number of steps.
            start: The first state's label. By default the data's start distribution is used.
        """
        return self.chain.distribution(steps, start=self._chain_label(start))

    def sample(self, steps: int, *, start: Hashable = None, seed: Seed = None) -> Trajectory:
        """Sample a trajectory of a model with no actions.

        Args:
            steps: The most steps to take. It stops earlier if the episode ends.
            start: The first state's label. By default it is drawn as the data's were.
            seed: An integer or a NumPy generator, to make the result repeatable.
        """
        return self.chain.sample(steps, start=self._chain_label(start), seed=seed)

    def probability(self, states: Sequence[Hashable]) -> float:
        """The probability of passing through these `states`, given the first, with no actions."""
        return self.chain.probability([self._chain_label(state) for state in states])

    def cautious(self, min_count: int = 10) -> Self:
        """The same model, offering only the actions tried `min_count` times in their state.

        A state that has no such action keeps its most tried ones.
        """
        return type(self)(
            self.transition_counts,
            self.discretizer,
            self.provenance,
            self._user_functions,
            min_count,
            self.guesses,
            self.motion,
        )

    @lists_options
    def updated(
        self, source: TransitionSource, **keywords: Unpack[EstimateKeywords]
    ) -> EstimatedModel:
        """A new model with more data, binned the same way. This one stays as it is.

        Episodes that it holds already are skipped, so the source may be a log that has grown.
        `guesses` and `motion` are not carried over.

        Args:
            source: Anything that `estimate` takes.
            **keywords: The options of `estimate`, where they differ from this model's. The bins
                cannot change. A model from a file needs its `reward` function and `features`
                again, since files hold no code.
        """
        from robomdp.estimation.data import prepare_data  # loading a model needs no importer

        if self.is_smooth or keywords.get("smooth"):
            raise ConfigError(
                "Smoothing needs every step, which a model does not keep, so it cannot be updated. "
                "Estimate anew from all the sources."
            )
        earlier = self.provenance
        kept = earlier.layout.given() | {"prior": earlier.prior, "known": earlier.known}
        options = {**kept, **self._user_functions, **keywords, "discretizer": self.discretizer}
        data = prepare_data(source, options, earlier=earlier)
        if data.dataset.has_reward != earlier.has_reward:
            raise MismatchError(
                "Only one of the model and the new data has rewards. Give both a reward."
            )
        counts = self.transition_counts
        discretizer = self.discretizer
        if data.files.new_items:
            counts, discretizer = data.count(counts)
        provenance = data.provenance(earlier, int(self.transition_counts.count.sum()))
        if NO_IDS in provenance.notes:
            warnings.warn(NO_IDS, stacklevel=2)
        return EstimatedModel(counts, discretizer, provenance, data.user_functions)

    def overview(self) -> dict[str, object]:
        """The data, the states and the actions in brief, as they are printed."""
        transitions = f"{self.n_transitions:,}"
        if self.n_episodes:
            noun = "episode" if self.n_episodes == 1 else "episodes"
            transitions += f" in {self.n_episodes:,} {noun}"
        left_out = "; ".join(f"{cause}: {count:,}" for cause, count in self.left_out.items())
        action_names = self.discretizer.actions.describe()
        actions = _number_from(self.n_actions, action_names, "action")
        history = self.discretizer.history
        tried = self.available if self.is_smooth else self.visits  # near a point, or in a cell
        return {
            "Transitions": transitions,
            "Robot": short_list(self.provenance.robot_names, _MAX_LISTED_NAMES) or None,
            "Left out": left_out or None,
            "Period": self.meaning.period_s,
            "States": _number_from(self.n_states, self.discretizer.states.describe(), "state"),
            "Smoothing": _smoothing_text(self.provenance.bandwidths),
            "History": f"{history} {'step' if history == 1 else 'steps'}" if history else None,
            "Never left": None if self.is_smooth else int(self.unknown.sum()) or None,
            "Actions": actions if action_names else "none, so this is a Markov chain",
            "Pairs tried": f"{np.count_nonzero(tried):,} of {tried.size:,}",
            "Rewards": "none; add some with reward= (--reward)" if self.R is None else None,
        }

    def outcome_columns(self) -> dict[str, np.ndarray]:
        """The columns of `to_arrow` as NumPy arrays, with indices in place of labels."""
        outcomes = self.outcomes
        pair = outcomes.pairs
        next_state = outcomes.successors
        n_terminated = self._termination_counts()[pair, next_state]
        n_continued = self.N[pair, next_state] - n_terminated
        columns = {
            "state": pair // self.n_actions,
            "action": pair % self.n_actions,
            "next_state": next_state,
            "probability": outcomes.probabilities,
            "count": np.where(outcomes.terminated, n_terminated, n_continued),
            "terminated": outcomes.terminated,
        }
        if self.R is not None:
            # Pseudo-counts add transitions that were never seen, which only R̂(s, a) covers.
            by_pair = self.provenance.prior or self.guesses
            columns["reward"] = self.R.flat[pair] if by_pair else self.R_next[pair, next_state]
        return columns

    def to_arrow(self) -> pa.Table:
        """One row for each transition (s, a, s'), or two if it sometimes terminates.

        Returns:
            The columns `state`, `action`, `next_state`, `probability`, `count`, `terminated` and
            `reward`. The reward is R̂(s, a, s'), or R̂(s, a) if the model has pseudo-counts, or null
            if it has no rewards. Labels other than numbers become text.
        """
        import pyarrow as pa

        columns: dict[str, Any] = self.outcome_columns()
        columns.setdefault("reward", pa.nulls(len(columns["state"]), pa.float64()))
        columns["state"] = self.state_labels.column(columns["state"])
        columns["action"] = self.action_labels.column(columns["action"])
        columns["next_state"] = self.state_labels.column(columns["next_state"])
        return pa.table(columns)

    def save(self, path: PathLike) -> None:
        """Write the model to the npz file `path`, for `load_model`."""
        save_archive(path, "model", self.format_version, *self.to_record())

    @property
    def format_version(self) -> int:
        """The oldest version of the file format that can hold this model."""
        return 1 if self.motion is None and not self.is_smooth else FORMAT_VERSION

    def to_record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All that a model file holds: metadata that is fit for JSON, and arrays."""
        episodes = self.provenance.episodes
        optional = {} if episodes is None else {"episodes": episodes}
        unused = None if self.is_smooth else {"bandwidths"}
        metadata = {
            "optional_arrays": list(optional),
            "origin": self.provenance.model_dump(mode="json", exclude=unused),
            "discretizer": self.discretizer.to_dict(),
        }
        arrays = dict(vars(self.transition_counts))
        if self.guesses:
            for name, array in vars(self.guesses).items():
                arrays[_PSEUDO_COUNT_PREFIX + name] = array
        if self.motion:
            arrays |= vars(self.motion)
        return metadata, arrays | optional

    @classmethod
    def from_record(cls, metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        """Rebuild a model from the `metadata` and `arrays` that `to_record` returned."""
        names = [field.name for field in fields(TransitionCounts)]
        guesses = {
            name.removeprefix(_PSEUDO_COUNT_PREFIX): array
            for name, array in arrays.items()
            if name.startswith(_PSEUDO_COUNT_PREFIX)
        }
        motion = {
            item.name: arrays[item.name] for item in fields(StepMotion) if item.name in arrays
        }
        return cls(
            TransitionCounts(**{name: arrays[name] for name in names}),
            Discretizer.from_dict(metadata["discretizer"]),
            Provenance.model_validate(metadata["origin"] | {"episodes": arrays.get("episodes")}),
            guesses=WeightedOutcomes(**guesses) if guesses else None,
            motion=StepMotion(**motion) if motion else None,
        )

    def _data_behind(self) -> Evidence:
        from robomdp.estimation.model_evidence import counted_evidence, smooth_evidence

        observed = self._evidence
        states = self.discretizer.states
        n_starts = self.n_episodes or self.n_transitions
        if self.is_smooth and isinstance(states, Clusters):
            return smooth_evidence(observed, self._modelled, states, self.n_actions, n_starts)
        return counted_evidence(observed, self._modelled, self.visits, self.is_known, n_starts)

    def _with_known_rows(self, numbering: Numbering) -> WeightedOutcomes:
        """The logged outcomes, with known ones in their pairs' place. Fills in `is_known`."""
        logged_reward, _ = self._logged.reward_moments(self._n_pairs)
        if self.provenance.has_reward:
            logged_reward[self.visits.ravel() == 0] = np.nan
        known = numbering.known_outcomes(self.provenance.known, logged_reward)
        self.is_known.flat[known.pair] = True
        return self._logged.where(~self.is_known.flat[self._logged.pair]).plus(known)

    def _termination_counts(self) -> scipy.sparse.csr_array:
        """The part of N that terminated."""
        terminations = self._logged.where(self._logged.terminated)
        return self._sparse(terminations, terminations.count)

    def _sum_by_pair(self, outcomes: WeightedOutcomes, values: np.ndarray) -> np.ndarray:
        return np.bincount(outcomes.pair, values, self._n_pairs).reshape(len(self.cells), -1)

    def _sparse(self, outcomes: WeightedOutcomes, values: np.ndarray) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array((values, (outcomes.pair, outcomes.next_state)), self._shape)

    def _probabilities(self, outcomes: WeightedOutcomes, pair_weight: np.ndarray) -> SparseRows:
        weights = listed_rows(outcomes.pair, outcomes.next_state, outcomes.weight, self._shape)
        return divided(weights, pair_weight.ravel())

    @cached_property
    def _proportions(self) -> scipy.sparse.csr_array:
        """P̂ without pseudo-counts."""
        pair_weight = self._sum_by_pair(self._evidence, self._evidence.weight)
        return as_matrix(self._probabilities(self._evidence, pair_weight), self.n_states)

    def _limits(
        self, pairs: np.ndarray, proportions: np.ndarray, level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        low, high = clopper_pearson(proportions, self.visits.flat[pairs], level)
        is_known = self.is_known.flat[pairs]
        return np.where(is_known, proportions, low), np.where(is_known, proportions, high)

    def _chain_label(self, state: Hashable) -> Hashable:
        """The chain takes only exact labels, and this model also 2 for the bin (2,)."""
        return None if state is None else self.states[self.state_index(state)]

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


def _number_from(count: int, columns: list[str], role: str) -> str:
    """Such as "12 from x (4 bins), v (3 bins)". One column that is named `role` is not listed."""
    if columns == [role]:
        return f"{count:,}"
    return f"{count:,} from {short_list(columns, _MAX_LISTED_NAMES)}"


def _smoothing_text(bandwidths: Mapping[str, tuple[int, float]] | None) -> str | None:
    if bandwidths is None:
        return None
    neighbours, _ = bandwidths["next_point"]
    return f"next states from the {neighbours} nearest steps, chosen on held-out episodes"


def load_model(path: PathLike) -> EstimatedModel:
    """Load a model that `EstimatedModel.save` or `robomdp estimate` wrote. It runs no code.

    Args:
        path: The model's npz file.

    Returns:
        The model, with its counts and bins.

    Example:
        >>> robomdp.estimate({"state": ["sun", "rain", "sun"]}).save("weather.npz")
        >>> robomdp.load_model("weather.npz").successors("sun")
        {'rain': 1.0}
    """
    record = load_archive(path, "model", FORMAT_VERSION)
    try:
        return EstimatedModel.from_record(*record)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise FileError(f"{path} is not a whole model ({error!r}). Estimate it again.") from error
