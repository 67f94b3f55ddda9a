"""A log as one flat table, with a whole transition in each row."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa

from robomdp.exporting.csv_files import write_csv
from robomdp.exporting.exported_log import ExportedLog
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.layout import USUAL_NAMES
from robomdp.logs.transitions import UNKNOWN_SEED, Transitions
from robomdp.robots.channels import POSE_COMPONENTS

_COMMAND = ("forward_m_s", "left_m_s", "turn_rad_s")
_EXTRA_COLUMNS = ("action_name", "action_probability", "duration_s", "seed")


class LogTable:
    """Iterating gives the rows as Arrow record batches.

    The entries of the state keep their names, unless one could be mistaken for another column.
    """

    def __init__(self, log: ExportedLog) -> None:
        self._log = log
        meaning = log.header.meaning
        self._state = log.state_names
        self._action = ["action"] if meaning.finite_actions else list(meaning.action_names)
        names = [*self._state, *(f"next_{name}" for name in self._state), *self._action]
        names += _EXTRA_COLUMNS
        for role, usual_names in USUAL_NAMES.items():
            if role not in ("state", "action"):
                names += usual_names
        has_clash = len(set(map(normalized_name, names))) < len(names)
        if has_clash:
            self._state = [f"state.{name}" for name in self._state]
            if not meaning.finite_actions:
                self._action = [f"action.{name}" for name in self._action]

    def recipe(self) -> str:
        return self._log.recipe(self._state, self._action)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for batch in self._log.batches(channels=["pose"]):
            columns = self._columns(batch)
            # With `from_pandas`, NaN becomes null.
            yield pa.record_batch(
                {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
            )

    def _columns(self, batch: Transitions) -> dict[str, np.ndarray]:
        log = self._log
        header = log.header
        rows = len(batch)
        columns = {"episode": batch.episode, "step": batch.step}

        def add(prefix: str, names: Sequence[str], values: Iterable[np.ndarray]) -> None:
            for name, column in zip(names, values, strict=True):
                columns[prefix + name] = column

        def add_optional(prefix: str, names: Sequence[str], array: np.ndarray | None) -> None:
            if array is None:
                add(prefix, names, np.full((len(names), rows), np.nan))
            else:
                add(prefix, names, array.reshape(rows, -1).T.astype(float))

        add("", self._state, log.state_columns(batch.state))
        add("", self._action, batch.action.reshape(rows, -1).T)
        columns["reward"] = batch.reward
        add("next_", self._state, log.state_columns(batch.next_state))
        for name in ("terminated", "truncated", "late", "duration_s", "action_probability"):
            columns[name] = getattr(batch, name)
        columns["seed"] = np.ma.masked_equal(batch.seed, UNKNOWN_SEED)
        if header.meaning.finite_actions:
            columns["action_name"] = np.array(header.meaning.action_names, object)[batch.action]
        # These describe the step's end. The prefix keeps `check` from suggesting them as state.
        add_optional("next.term.", header.term_names, batch.reward_terms)
        if header.foot_names:
            add_optional("next.", ["speed_m_s"], batch.speed_m_s)
            add_optional("next.pose.", POSE_COMPONENTS, batch.channels.get("pose"))
        if any(channel.name == "command" for channel in header.channels):
            add_optional("next.command.", _COMMAND, batch.channels.get("command"))
        return columns


def write_log_csv(path: Path, log: ExportedLog) -> str:
    table = LogTable(log)
    write_csv(path, table)
    return table.recipe()


def write_parquet(path: Path, log: ExportedLog) -> str:
    from pyarrow.parquet import ParquetWriter  # loads cloud file systems, so only when needed

    table = LogTable(log)
    metadata = {"robomdp.header": log.header.model_dump_json()}
    with ExitStack() as stack:
        file = stack.enter_context(pa.OSFile(str(path), "wb"))
        writer = None
        for batch in table:
            if writer is None:
                schema = batch.schema.with_metadata(metadata)
                writer = ParquetWriter(file, schema, compression="zstd", write_page_checksum=True)
                stack.enter_context(writer)
            writer.write_table(pa.table(batch).cast(writer.schema))
    return table.recipe()
