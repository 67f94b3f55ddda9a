"""The shapes of data on which `benchmarks.estimation` is run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from robomdp.logs.header import Header, Meaning
from robomdp.logs.recorder import Recorder
from robomdp.logs.transitions import Transitions

SPACING_S = 0.01
EPISODE_ROWS = 500
ACTIONS = 4
EDGES = [-1.0, -0.5, 0.0, 0.5, 1.0]
PIECE_ROWS = 1_000_000
FILE_ROWS = 1000
PLACES = np.array([f"room {number}" for number in range(40)])
MOVES = np.array(["north", "east", "south", "west"])
WIDE = tuple(f"q{number}" for number in range(100))

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Shape:
    name: str
    rows: int
    storage: Literal["csv", "parquet", "files", "frame", "log"]
    make: Callable[[int, np.random.Generator], Columns]  # every column but those below
    state: tuple[str, ...] = ("state",)
    order: Literal["time", "date", "episode", "whole"] = "time"  # what joins a row to the next
    binned: tuple[str, ...] = ()
    bins: int | list[float] = 10  # a count, or evenly spaced edges
    values: int = 0  # that a state of whole numbers can take
    period: float | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        bins = dict.fromkeys(self.binned, self.bins) or None
        return {"state": self.state, "bins": bins, "period": self.period}

    def write(self, folder: Path, rows: int, random: np.random.Generator) -> Any:
        """Give the source: a file, a folder or a data frame."""
        pieces = self._pieces(rows, random)
        if self.storage == "frame":
            return pl.concat(pieces, rechunk=True)
        if self.storage == "files":
            for number, piece in enumerate(pieces):
                piece.write_csv(folder / f"{number:05}.csv")
            return folder
        if self.storage == "log":
            return _write_log(folder, self.state, pieces)
        path = folder / f"table.{self.storage}"
        if self.storage == "csv":
            with path.open("wb") as file:
                for number, piece in enumerate(pieces):
                    piece.write_csv(file, include_header=number == 0)
            return path
        first = next(pieces).to_arrow()
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for piece in pieces:
                writer.write_table(piece.to_arrow())
        return path

    def _pieces(self, rows: int, random: np.random.Generator) -> Iterator[pl.DataFrame]:
        size = FILE_ROWS if self.storage == "files" else PIECE_ROWS
        for start in range(0, rows, size):
            row = np.arange(min(size, rows - start)) + (0 if self.storage == "files" else start)
            columns = {}
            if self.order == "time":
                columns["time"] = (row * SPACING_S).round(2)
            elif self.order == "date":
                columns["time"] = np.datetime64("2024-05-17", "ms") + row * int(1000 * SPACING_S)
            elif self.order == "episode":
                columns["episode"] = row // EPISODE_ROWS
            reward = random.normal(size=len(row)).round(4)
            yield pl.DataFrame(columns | self.make(len(row), random) | {"reward": reward})


def _write_log(folder: Path, state: tuple[str, ...], pieces: Iterator[pl.DataFrame]) -> Path:
    meaning = Meaning(
        state_names=state,
        state_units=("",) * len(state),
        action_names=tuple(MOVES),
        finite_actions=True,
    )
    with Recorder(folder, Header(meaning=meaning, robot="cart", reward="noise")) as recorder:
        for number, piece in enumerate(pieces):
            rows = len(piece)
            episode, step = np.divmod(np.arange(rows) + number * PIECE_ROWS, EPISODE_ROWS)
            transitions = Transitions(
                episode=episode,
                step=step.astype(np.int32),
                seed=np.full(rows, -1),
                state=piece.select(state).to_numpy(order="c"),
                action=piece["action"].to_numpy().astype(np.int32),
                action_probability=np.full(rows, 1 / ACTIONS),
                reward=piece["reward"].to_numpy(),
                next_state=piece.select(f"next_{name}" for name in state).to_numpy(order="c"),
                terminated=np.zeros(rows, bool),
                truncated=step == EPISODE_ROWS - 1,
                duration_s=np.full(rows, SPACING_S),
                late=np.zeros(rows, bool),
            )
            recorder.record(transitions)
            recorder.flush()
    return recorder.path


def swings(names: tuple[str, ...], rows: int, random: np.random.Generator) -> Columns:
    """Noisy oscillations, and a continuous action."""
    columns = {}
    for name in names:
        phase = random.normal(0.05, 0.2, rows).cumsum()
        columns[name] = (2 * np.sin(phase) + random.normal(0, 0.05, rows)).round(5)
    # The last digit keeps means off the edges, where rounding would decide their bin.
    return columns | {"action": (random.uniform(-2, 2, rows).round(5) + 1e-6).round(6)}


def walk(states: int, successors: int, rows: int, random: np.random.Generator) -> Columns:
    action = random.integers(ACTIONS, size=rows)
    moves = 97 * action + random.integers(successors, size=rows)
    return {"state": (moves.cumsum() - moves) % states, "action": action}


def named_walk(rows: int, random: np.random.Generator) -> Columns:
    columns = walk(len(PLACES), 5, rows, random)
    return {"state": PLACES[columns["state"]], "action": MOVES[columns["action"]]}


def whole_walk(rows: int, random: np.random.Generator) -> Columns:
    columns = walk(1000, 10, rows + 1, random)
    return {name: column[:-1] for name, column in columns.items()} | {
        "next_state": columns["state"][1:]
    }


def whole_drift(rows: int, random: np.random.Generator) -> Columns:
    columns = {"action": random.integers(ACTIONS, size=rows)}
    for name in PLANAR:
        columns[name] = random.standard_normal(rows, np.float32)
        columns[f"next_{name}"] = columns[name] + random.standard_normal(rows, np.float32) / 10
    return columns


PLANAR = ("x", "y", "vx", "vy")
SWING: dict[str, Any] = {
    "make": partial(swings, ("x", "v")),
    "state": ("x", "v"),
    "binned": ("x", "v", "action"),
}
FEW: dict[str, Any] = {"make": partial(walk, 1000, 30), "order": "episode", "values": 1000}
MANY: dict[str, Any] = {"make": partial(walk, 50_000, 10), "order": "episode", "values": 50_000}
DRIFT: dict[str, Any] = {
    "make": whole_drift,
    "state": PLANAR,
    "binned": PLANAR,
    "bins": EDGES,
    "order": "whole",
}
SHAPES = [
    Shape("CSV series of numbers", 2_000_000, "csv", **SWING),
    Shape("CSV series of labels", 2_000_000, "csv", named_walk),
    Shape("Parquet series, few transitions", 5_000_000, "parquet", **FEW),
    Shape("Parquet series, many transitions", 5_000_000, "parquet", **MANY),
    Shape("Parquet series of numbers", 5_000_000, "parquet", **SWING),
    Shape("CSV with dated rows", 2_000_000, "csv", **SWING, order="date"),
    Shape("CSV resampled", 2_000_000, "csv", **SWING, bins=EDGES, period=5 * SPACING_S),
    Shape(
        "CSV of 100 columns, 4 in the state",
        200_000,
        "csv",
        partial(swings, WIDE),
        state=WIDE[:4],
        binned=(*WIDE[:4], "action"),
        bins=4,
    ),
    Shape(
        "Parquet of 100 columns, all in the state",
        200_000,
        "parquet",
        partial(swings, WIDE),
        state=WIDE,
        binned=(*WIDE, "action"),
        bins=2,
    ),
    Shape("A thousand small CSV files", 1_000_000, "files", **SWING),
    Shape("Polars data frame", 5_000_000, "frame", **SWING),
    Shape("robomdp log", 3_000_000, "log", **DRIFT),
    Shape("Parquet transitions", 10_000_000, "parquet", whole_walk, order="whole", values=1000),
    Shape("Parquet transitions of numbers", 10_000_000, "parquet", **DRIFT),
]
