"""Two logs in the same cells, cut into blocks that are taken to be independent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from robomdp.analysis.steps import Steps, gather, renumbered
from robomdp.errors import MismatchError
from robomdp.estimation.data import BINNING_KEYWORDS, prepare_data
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.indexed import IndexedTransitions, indexed_transitions
from robomdp.estimation.model import EstimatedModel

FEWEST_EPISODES = 5  # five against five can be dealt in 252 ways, enough for a test at 5%
STRETCHES = 10
MOST_BLOCKS = 50


@dataclass(frozen=True)
class TwoLogs:
    """A's rows, then B's. Their `columns` also hold "next NAME" and "action NAME"."""

    model: EstimatedModel  # of both together
    steps: Steps
    in_b: np.ndarray
    block: np.ndarray  # rows of different blocks are taken to be independent
    is_cut: bool  # some blocks are parts of an episode
    transitions: tuple[int, int]

    @cached_property
    def pair(self) -> np.ndarray:
        """Each row's state and action, numbered without gaps."""
        return np.unique(self.steps.pair, return_inverse=True)[1]

    @classmethod
    def read(
        cls, a: Any, b: Any, keywords: Mapping[str, Any], cells: Discretizer | None = None
    ) -> Self:
        """Bin both by `cells`, or else by bins that are fitted to both together."""
        # A prior or a known row would be the same on both sides, and only hide what the data say.
        keywords = {key: value for key, value in keywords.items() if key not in ("prior", "known")}
        layout = {key: value for key, value in keywords.items() if key not in BINNING_KEYWORDS}
        keywords = layout | {"discretizer": cells} if cells else keywords
        try:
            model = EstimatedModel.from_data(prepare_data([a, b], keywords, any_settings=True))
        except MismatchError as error:
            reason = str(error).replace("Estimate them apart", "Record both in the same way")
            raise MismatchError(f"These logs cannot be compared. {reason}") from error
        random = np.random.default_rng(keywords.get("seed") or 0)
        layout["discretizer"] = model.discretizer
        parts, blocks, cut, sizes = [], list[np.ndarray](), False, []
        for source in (a, b):
            own, batches = indexed_transitions(source, **layout)
            names = model.meaning.state_names
            coded = (_with_all_columns(rows, names) for rows in renumbered(batches(), own, model))
            rows = gather(coded, model, random).rows
            episode = np.unique(rows.episode, return_inverse=True)[1]
            if (episodes := episode[-1] + 1) >= FEWEST_EPISODES:
                block = episode * min(episodes, MOST_BLOCKS) // episodes
            else:
                block, cut = np.arange(len(rows)) * min(len(rows), STRETCHES) // len(rows), True
            blocks.append(block + (blocks[0][-1] + 1 if blocks else 0))
            parts.append(rows)
            sizes.append(own.n_transitions)
        steps = Steps(IndexedTransitions.join(parts), model.n_actions, is_whole=False)
        in_b = np.arange(len(steps)) >= len(parts[0])
        return cls(model, steps, in_b, np.concatenate(blocks), cut, (sizes[0], sizes[1]))


def _with_all_columns(rows: IndexedTransitions, state_names: Sequence[str]) -> IndexedTransitions:
    columns = {name: rows.columns[name] for name in state_names}
    columns |= {f"next {name}": rows.next_columns[name] for name in state_names}
    columns |= {f"action {name}": column for name, column in rows.action_columns.items()}
    return replace(rows, columns=columns)
