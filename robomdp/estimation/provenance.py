"""Where a model's data came from."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field, field_serializer

from robomdp.estimation.validation import KnownRow
from robomdp.logs.header import Header
from robomdp.logs.identity import Identity, group_by_robot
from robomdp.logs.importers.layout import Layout
from robomdp.logs.sources.table_files import FileRecord

NO_IDS = (
    "The model holds steps with no episode ids, so it cannot tell whether they were given again. "
    "If they may have been, estimate anew from all the logs."
)
TABLES_HAVE_NO_IDS = (
    "Tables hold no ids that are unique across files, so the model cannot tell whether it has "
    "counted the same rows before, from another file or a data frame."
)


class Provenance(BaseModel, frozen=True, arbitrary_types_allowed=True):
    """A model's sources, and the options that an update must repeat. Its file's key is `origin`."""

    header: Header
    layout: Layout = Layout()
    has_reward: bool = True
    left_out: dict[str, int] = {}
    prior: float = 0.0
    known: tuple[KnownRow, ...] = ()
    robots: tuple[Identity, ...] = ()  # that made the logs
    episodes: np.ndarray | None = Field(None, exclude=True, repr=False)  # of the logs
    files: tuple[FileRecord, ...] = ()  # of tables
    notes: tuple[str, ...] = ()
    # Of a smooth model: the neighbours and the ridge of each regression, by what it predicts.
    bandwidths: dict[str, tuple[int, float]] | None = None

    @field_serializer("layout")
    def _given_keys(self, layout: Layout) -> dict[str, Any]:
        """An older release refuses any key that it does not know, even at its default."""
        return layout.given()

    @property
    def all_robots(self) -> tuple[Identity, ...]:
        """An older model knows only the robot of its first log."""
        return self.robots or (self.header.robot_identity,)

    @property
    def robot_names(self) -> list[str]:
        return [group[0].name for group in group_by_robot(self.robots)]

    @property
    def steps_with_ids(self) -> int:
        if self.episodes is None:
            return 0
        return int((self.episodes["stop"] - self.episodes["start"]).sum())
