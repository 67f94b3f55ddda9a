"""A log as a writer sees it: its rows, and the recipe that bins them as the log itself does."""

from collections import Counter
from collections.abc import Iterator, Sequence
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
from robomdp.logs.sources.export_recipes import recipe_text
from robomdp.logs.transitions import Transitions


class ExportedLog:
    """The distinct episodes of the chosen robots."""

    def __init__(
        self, path: Path, destination: Path, robots: Sequence[str] = (), pool: bool = False
    ) -> None:
        self._path = path
        self.destination = destination  # where the finished export will be
        self._files, self._of_other_robots = choose_robots(open_log(path), robots)
        self.header = self._files[0].header
        for file in self._files[1:]:
            require_poolable(self.header, file.header, f"{self._files[0].path} and {file.path}")
        if not pool:  # an export has no column that tells robots apart
            require_one_robot(self._files)
        self._distinct = DistinctEpisodes(self._files)
        entries = self.header.meaning.state_names
        # Other formats cannot define summaries, so those that the grid bins are written as values.
        summaries = [name for name in self.header.grid if name in self.header.summaries]
        self._summaries = Features(entries, summaries, self.header.summaries)
        self.state_names = list(dict.fromkeys([*entries, *summaries]))
        # These are known after reading.
        self.n_rows = 0
        self._has_other_commands = False

    def batches(self, channels: Sequence[str] = ()) -> Iterator[Transitions]:
        """Large batches, with episodes numbered from 0 in order of appearance.

        A batch has those of the named `channels` that its file has, and the command if any.
        """
        counter = EpisodeCounter()
        size = batch_rows(4 * len(self.state_names))
        self.n_rows = 0
        # File by file, since files may differ in their optional columns.
        for number, file in enumerate(self._files):
            for batch, _ in self._distinct.batches(number, size, [*channels, "command"]):
                commands = batch.channels.get("command")
                if commands is not None and (commands != file.header.default_command).any():
                    self._has_other_commands = True
                episode, _ = counter.number(batch.episode, batch.terminated | batch.truncated)
                self.n_rows += len(batch)
                yield replace(batch, episode=episode)
        if not self.n_rows:
            raise DataError(f"{self._path} holds no transition, so there is nothing to export.")

    @property
    def left_out(self) -> Counter[str]:
        skipped = self._of_other_robots + self._distinct.left_out
        return sum((file.left_out for file in self._files), skipped)

    def state_columns(self, states: np.ndarray) -> list[np.ndarray]:
        """Split `states[row, entry]` into a column for each of `state_names`."""
        entries = by_name(self.header.meaning.state_names, states)
        return list((entries | self._summaries.values(entries)).values())

    def recipe(
        self, state_columns: Sequence[str], action_columns: Sequence[str], **options: object
    ) -> str:
        """The recipe's text, given the export's names for `state_names` and for the action."""
        column_of = dict(zip(self.state_names, state_columns, strict=True))
        bins = {column_of[name]: edges for name, edges in self.header.grid.items()}
        state = list(bins or state_columns)
        return recipe_text(
            self.header.robot_identity,
            state,
            action_columns,
            bins,
            self._has_other_commands,
            options,
        )
