"""A log on its way out: its rows, and the recipe that bins them as the log itself does."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robomdp.errors import DataError
from robomdp.estimation.discretize.features import Features
from robomdp.logs.dataset import batch_rows, by_name
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.header import require_poolable
from robomdp.logs.pooling.duplicates import DistinctEpisodes
from robomdp.logs.pooling.robots import choose_robots, require_one_robot
from robomdp.logs.reader import open_log
from robomdp.logs.sources.export_recipes import RECIPE_ROBOT, RECIPE_TITLE
from robomdp.logs.transitions import Transitions


class Log:
    def __init__(self, path: Path, robots: Sequence[str] = (), pool: bool = False) -> None:
        self._path = path
        self._files, self._of_other_robots = choose_robots(open_log(path), robots)
        self.header = header = self._files[0].header
        for file in self._files[1:]:
            require_poolable(header, file.header, f"{self._files[0].path} and {file.path}")
        if not pool:  # an export has no column that tells robots apart
            require_one_robot(self._files)
        self._distinct = DistinctEpisodes(self._files)
        entries = header.meaning.state_names
        # Other formats know nothing of summaries, so those that the grid bins go out as values.
        summaries = [name for name in header.grid if name in header.summaries]
        self._summaries = Features(entries, summaries, header.summaries)
        self.state_names = list(dict.fromkeys([*entries, *summaries]))
        self.rows = 0

    def __iter__(self) -> Iterator[Transitions]:
        """Large batches, with episodes numbered from 0 in order of appearance."""
        counter, size = EpisodeCounter(), batch_rows(4 * len(self.state_names))
        # File by file, since files may differ in their optional columns.
        for place in range(len(self._files)):
            for batch, _ in self._distinct.batches(place, size):
                episode, _ = counter.number(batch.episode, batch.terminated | batch.truncated)
                self.rows += len(batch)
                yield replace(batch, episode=episode)
        if not self.rows:
            raise DataError(f"{self._path} holds no transition, so there is nothing to export.")

    @property
    def left_out(self) -> Counter[str]:
        skipped = self._of_other_robots + self._distinct.left_out
        return sum((file.left_out for file in self._files), skipped)

    def state_columns(self, states: np.ndarray) -> list[np.ndarray]:
        """In the order of `state_names`."""
        entries = by_name(self.header.meaning.state_names, states)
        return list((entries | self._summaries.values(entries)).values())

    def recipe(self, state_columns: Sequence[str], action_columns: Sequence[str]) -> str:
        """TOML for `estimate --recipe`, given the export's columns for `state_names`."""

        def toml(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)

        column: Mapping[str, str] = dict(zip(self.state_names, state_columns, strict=True))
        grid = self.header.grid
        lines = [
            RECIPE_TITLE,
            RECIPE_ROBOT + self.header.robot_identity.model_dump_json(exclude_none=True),
            f"state = {toml([column[name] for name in grid or self.state_names])}",
            f"action = {toml(list(action_columns))}",
            'time = ""',
            *(["", "[bins]"] if grid else []),
            *(f"{toml(column[name])} = {toml(edges)}" for name, edges in grid.items()),
        ]
        return "\n".join(lines) + "\n"
