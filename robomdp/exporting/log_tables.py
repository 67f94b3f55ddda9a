"""A log as one flat table, with a whole transition in each row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from robomdp.exporting.log import Log
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.layout import USUAL_NAMES
from robomdp.logs.transitions import UNKNOWN_SEED, Transitions

_POSE = ("x_m", "y_m", "z_m", "roll_rad", "pitch_rad", "yaw_rad")
_OWN = ("action_name", "action_probability", "duration_s", "seed")


class LogTable:
    """Entries keep their names, unless one could be taken for another column."""

    def __init__(self, log: Log) -> None:
        self._log, meaning = log, log.header.meaning
        self.state = log.state_names
        self.action = ["action"] if meaning.finite_actions else list(meaning.action_names)
        roles = (names for role, names in USUAL_NAMES.items() if role not in ("state", "action"))
        taken = [*_OWN, *(name for names in roles for name in names)]
        names = [*self.state, *(f"next_{name}" for name in self.state), *self.action, *taken]
        if len(set(map(normalized_name, names))) < len(names):
            self.state = [f"state.{name}" for name in self.state]
            if not meaning.finite_actions:
                self.action = [f"action.{name}" for name in self.action]

    def __iter__(self) -> Iterator[dict[str, pa.Array]]:
        for batch in self._log:
            columns = self._columns(batch)
            yield {name: pa.array(column, from_pandas=True) for name, column in columns.items()}

    def _columns(self, batch: Transitions) -> dict[str, np.ndarray]:
        log, header, rows = self._log, self._log.header, len(batch)

        def named(form: str, names: Sequence[str], values: Iterable[np.ndarray] | None) -> dict:
            values = np.full((len(names), rows), np.nan) if values is None else values
            return dict(zip(map(form.format, names), values, strict=True))

        def optional(form: str, names: Sequence[str], array: np.ndarray | None) -> dict:
            return named(
                form, names, None if array is None else array.reshape(rows, -1).T.astype(float)
            )

        columns = {"episode": batch.episode, "step": batch.step}
        columns |= named("{}", self.state, log.state_columns(batch.state))
        columns |= named("{}", self.action, batch.action.reshape(rows, -1).T)
        columns |= {"reward": batch.reward}
        columns |= named("next_{}", self.state, log.state_columns(batch.next_state))
        for name in ("terminated", "truncated", "late", "duration_s", "action_probability"):
            columns[name] = getattr(batch, name)
        columns["seed"] = np.ma.masked_equal(batch.seed, UNKNOWN_SEED)
        if header.meaning.finite_actions:
            columns["action_name"] = np.array(header.meaning.action_names, object)[batch.action]
        # These describe the step's end. Their names keep `check` from offering them as state.
        columns |= optional("next.term.{}", header.term_names, batch.reward_terms)
        if header.foot_names:
            columns |= optional("next.{}", ["speed_m_s"], batch.speed_m_s)
            columns |= optional("next.pose.{}", _POSE, batch.channels.get("pose"))
        return columns


def write_parquet(path: Path, parts: Iterable[Mapping[str, pa.Array]], header_json: str) -> None:
    with ExitStack() as stack:
        file, writer = stack.enter_context(pa.OSFile(str(path), "wb")), None
        for columns in parts:
            table = pa.table(dict(columns), metadata={"robomdp.header": header_json})
            writer = writer or stack.enter_context(
                ParquetWriter(file, table.schema, compression="zstd", write_page_checksum=True)
            )
            writer.write_table(table.cast(writer.schema))
