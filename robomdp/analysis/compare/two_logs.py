"""Two logs with the same discretization, cut into blocks that are assumed to be independent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from robomdp.analysis.steps import Steps, equal_blocks, renumber, sample_steps
from robomdp.errors import ConfigError, MismatchError
from robomdp.estimation.data import BINNING_KEYWORDS, prepare_data
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.indexed import IndexedTransitions, indexed_transitions
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.signatures import TransitionSource

MIN_EPISODES = 5  # five and five can be reassigned in 252 ways, enough for a test at 5%
_BLOCKS_IF_FEW_EPISODES = 10
_MAX_BLOCKS = 50  # for each log


@dataclass(frozen=True)
class TwoLogs:
    """The rows of A, then those of B. Their `columns` also hold "next NAME" and "action NAME"."""

    model: EstimatedModel  # of both logs together
    steps: Steps
    in_b: np.ndarray  # [row]
    block: np.ndarray  # [row]
    has_few_episodes: bool  # so that the blocks of at least one log are parts of episodes
    transitions: tuple[int, int]

    @cached_property
    def pair(self) -> np.ndarray:
        """Each row's state-action pair, numbered consecutively."""
        return np.unique(self.steps.pair, return_inverse=True)[1]

    @classmethod
    def read(
        cls,
        a: TransitionSource,
        b: TransitionSource,
        keywords: Mapping[str, Any],
        cells: Discretizer | None = None,
    ) -> Self:
        """Discretize both logs with `cells`, or else with bins that are fitted to both together."""
        if keywords.get("smooth"):
            raise ConfigError("Logs are compared by their counts. Give bins in place of `smooth`.")
        # A prior or a known row would be the same for both logs, and so only hide differences.
        keywords = {key: value for key, value in keywords.items() if key not in ("prior", "known")}
        layout = {key: value for key, value in keywords.items() if key not in BINNING_KEYWORDS}
        keywords = layout | {"discretizer": cells} if cells else keywords
        both: list[Any] = [a, b]  # each may itself be a list of sources
        try:
            model = EstimatedModel.from_data(prepare_data(both, keywords, any_settings=True))
        except MismatchError as error:
            raise MismatchError(f"These logs cannot be compared. {error}") from error
        random = np.random.default_rng(keywords.get("seed") or 0)
        layout["discretizer"] = model.discretizer

        def read_one(source: TransitionSource) -> tuple[IndexedTransitions, int]:
            source_model, read_batches = indexed_transitions(source, **layout)
            batches = (
                _with_all_columns(rows, model.meaning.state_names)
                for rows in renumber(read_batches(), source_model, model)
            )
            return sample_steps(batches, model, random).rows, source_model.n_transitions

        rows_a, transitions_a = read_one(a)
        rows_b, transitions_b = read_one(b)
        blocks_a, few_in_a = _blocks(rows_a)
        blocks_b, few_in_b = _blocks(rows_b)
        steps = Steps(IndexedTransitions.join([rows_a, rows_b]), model.n_actions, is_complete=False)
        return cls(
            model=model,
            steps=steps,
            in_b=np.arange(len(steps)) >= len(rows_a),
            block=np.concatenate([blocks_a, blocks_a.max() + 1 + blocks_b]),
            has_few_episodes=few_in_a or few_in_b,
            transitions=(transitions_a, transitions_b),
        )


def _blocks(rows: IndexedTransitions) -> tuple[np.ndarray, bool]:
    """Each row's block, and whether there were too few episodes to use whole ones as blocks."""
    episodes, episode = np.unique(rows.episode, return_inverse=True)
    if len(episodes) < MIN_EPISODES:
        return equal_blocks(len(rows), _BLOCKS_IF_FEW_EPISODES), True
    return equal_blocks(len(episodes), _MAX_BLOCKS)[episode], False


def _with_all_columns(rows: IndexedTransitions, state_names: Sequence[str]) -> IndexedTransitions:
    columns = {name: rows.columns[name] for name in state_names}
    columns |= {f"next {name}": rows.next_columns[name] for name in state_names}
    columns |= {f"action {name}": column for name, column in rows.action_columns.items()}
    return replace(rows, columns=columns)
