"""Reading imported tables as a `Dataset`."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from robomdp.errors import ConfigError, DataError, MismatchError, UserCodeError, unknown
from robomdp.logs.dataset import Columns, Dataset, Rows
from robomdp.logs.flatten import normalized_name
from robomdp.logs.header import Header, Meaning, require_poolable, same_period
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.clocks import find_clocks
from robomdp.logs.tables.period import common_period
from robomdp.logs.tables.reader import NamedTable, ReadContext, Vocabulary, read_rows
from robomdp.logs.tables.roles import Roles, find_roles
from robomdp.logs.tables.series import TimeSeries
from robomdp.logs.tables.transitions import whole_transitions
from robomdp.user_code import NamedArrays, UserFunction, user_reward

MAX_KEPT_BYTES = 350_000_000  # up to this size, the first pass keeps its rows for the second
MAX_KEPT_HEADS = 1000  # of later tables, the first rows are read again, so that memory is bounded
_MIN_BATCH_VALUES = 1 << 19


class TableDataset(Dataset):
    """Tables of whole transitions, or time series. No row is ever joined to another table's."""

    has_selectable_state = False

    def __init__(
        self,
        tables: Sequence[Table],
        layout: Layout,
        binned: Sequence[str],
        angles: Sequence[str],
        labels: Mapping[str, Sequence[str]] | None,
        features: Mapping[str, UserFunction],
        reward: UserFunction | None,
    ) -> None:
        """`binned` names columns that hold numbers. `labels` are those of an earlier model."""
        super().__init__()
        layout = replace(layout, reward="") if reward else layout
        self._layout = layout
        self._features = features
        self._reward = reward
        binned = [name for name in binned if name not in features]
        self._tables = _name_columns(tables, layout, binned)
        self._kept: tuple[list[Rows], Counter[str]] | None = None
        self._require_same_columns()
        roles = self._tables[0].roles
        self._binned = self._entries([name for name in binned if name != "*"])
        self._angles = self._entries(angles)
        names = [*roles.state, *roles.action]
        not_found = [name for name in layout.labels if not self._entries([name])]
        if not_found:
            raise ConfigError(unknown("column of labels", not_found[0], names))
        if labels is None:
            texts = self._entries(layout.labels)
            labels = {name: [] for name in names if name in texts or self._holds_text(name)}
        self.labels = {name: list(texts) for name, texts in labels.items()}
        self.has_reward = bool(reward) or "reward" in roles.single
        if reward:
            reward_source = reward.signature
        elif self.has_reward:
            reward_source = "logged"
        else:
            reward_source = "none"
        meaning = Meaning(
            state_names=tuple(roles.state),
            state_units=("",) * len(roles.state),
            action_names=tuple(roles.action),
            finite_actions=False,
            period_s=common_period(
                tables, [named.clocks for named in self._tables], layout.period_length
            ),
        )
        self.header = Header(
            meaning=meaning.with_features(features),
            robot="unknown",
            reward=reward_source,
        )

    def require_poolable_with(self, other: Header, subject: str) -> None:
        meaning = self.header.meaning.with_period_of(other.meaning)
        require_poolable(other, self.header.model_copy(update={"meaning": meaning}), subject)

    def read_first_pass(self) -> Iterator[Rows]:
        kept = []
        size = 0
        for rows in self.read():
            size += _size_bytes(rows)
            kept.append(rows)
            if size > MAX_KEPT_BYTES:
                kept.clear()
            yield rows
        self._kept = (kept, self.left_out.copy()) if kept else None

    def _read(self, others: bool) -> Iterator[Rows]:
        if self._kept and not others:
            batches, left_out = self._kept
            self._kept = None
            self.left_out += left_out
            while batches:
                yield batches.pop(0)
            return
        if others:
            self._require_steps()
        labels = {name: Vocabulary(texts) for name, texts in self.labels.items()}
        other_columns = self._other_columns() if others else []
        context = ReadContext(
            self._layout, self._binned, self._angles, labels, other_columns, self.left_out
        )
        batches_by_table = (_transitions(named, context) for named in self._tables)
        for rows in _in_large_batches(chain.from_iterable(batches_by_table)):
            yield self._with_user_reward(self._with_features(rows))
        for name in sorted(self.labels.keys() - self._entries(self._layout.labels)):
            _require_one_spelling(name, self.labels[name])

    def _require_steps(self) -> None:
        for named in self._tables:
            if "count" in named.roles.single:
                raise DataError(
                    f"{named.table.source} holds counts, and checks and comparisons need "
                    "single steps in their order. Give the log that was counted."
                )

    def _require_same_columns(self) -> None:
        first, *rest = (
            {*roles.state, *roles.action, *roles.single.keys() & {"reward"}}
            for roles in (named.roles for named in self._tables)
        )
        for named, names in zip(self._tables[1:], rest, strict=True):
            if names != first:
                raise MismatchError(
                    f"Only one of {self._tables[0].table.source} and {named.table.source} "
                    f"has a column '{min(names ^ first)}'. Name the columns that they share."
                )

    def _entries(self, patterns: Sequence[str]) -> set[str]:
        """The state's and the action's entries that names, vectors or patterns stand for."""
        table = self._tables[0].table
        roles = self._tables[0].roles
        columns = {normalized_name(column) for name in patterns for column in table.expand(name)}
        return {name for name in (*roles.state, *roles.action) if normalized_name(name) in columns}

    def _holds_text(self, name: str) -> bool:
        is_text = any(name in named.text_entries for named in self._tables)
        return is_text and name not in self._binned

    def _other_columns(self) -> list[str]:
        """The columns that all tables have, that have no role, and that hold no next value."""
        per_table = []
        for named in self._tables:
            names = Counter(map(normalized_name, named.table.names))
            used = set(map(normalized_name, named.roles.columns()))
            for clock in named.clocks:
                if clock.kind != "suspected":
                    used.update(map(normalized_name, clock.columns))
            used |= {form for name in names for form in (f"next_{name}", f"{name}_next")}
            per_table.append([name for name in names if name not in used and names[name] == 1])
        return [name for name in per_table[0] if all(name in names for names in per_table)]

    def _with_features(self, rows: Rows) -> Rows:
        def extended(state: Columns) -> Columns:
            names = list(self._tables[0].roles.state)
            named = NamedArrays(names, self._matrix(state, names))
            features = {
                name: feature.per_row(len(rows), named) for name, feature in self._features.items()
            }
            return {**state, **features}

        if not self._features:
            return rows
        return replace(rows, state=extended(rows.state), next_state=extended(rows.next_state))

    def _with_user_reward(self, rows: Rows) -> Rows:
        if not self._reward:
            return rows
        names = self.header.meaning.state_names
        state = self._matrix(rows.state, names)
        next_state = self._matrix(rows.next_state, names)
        action = np.zeros((len(rows), 1), int)
        if rows.action:
            action = self._matrix(rows.action, self.action_columns)
        action = action[:, 0] if action.shape[1] == 1 else action
        reward = user_reward(self._reward, names, (), state, action, next_state, None)
        ended = rows.next_missing
        if ended.any():  # call it again for these, with NaN as the state that was not logged
            reward = reward.copy()
            unlogged = np.full(state[ended].shape, np.nan)
            try:
                reward[ended] = user_reward(
                    self._reward, names, (), state[ended], action[ended], unlogged, None
                )
            except UserCodeError as error:
                raise DataError(
                    "The reward function needs the next state, and the table does not say where "
                    "its terminated steps led. Add each final state as a row with no action, or "
                    "let the function handle a next state of NaN."
                ) from error
        return replace(rows, reward=reward)

    def _matrix(self, columns: Columns, names: Sequence[str]) -> np.ndarray:
        """What the user's functions see: `[row, entry]`, with labels as strings."""
        texts = {name: np.array(texts, object) for name, texts in self.labels.items()}
        return np.column_stack(
            [texts[name][columns[name]] if name in texts else columns[name] for name in names]
        )


def _name_columns(
    tables: Sequence[Table], layout: Layout, binned: Sequence[str]
) -> list[NamedTable]:
    roles_by_header: dict[tuple[str, ...], Roles] = {}
    named = []
    for table in tables:
        header = tuple(table.names)
        if header not in roles_by_header:
            roles_by_header[header] = find_roles(table, layout, binned)
        roles = roles_by_header[header]
        clocks = find_clocks(table, roles, layout)
        period = layout.period_length
        if period and clocks and same_period(period, clocks[0].spacing or 0):
            period = None
        entries = [*roles.state.items(), *roles.action.items(), *roles.next_state.items()]
        texts = {name for name, column in entries if table.holds_text(column)}
        named.append(NamedTable(table, roles, clocks, period, texts))
        if len(named) > MAX_KEPT_HEADS:
            table.forget_head()
    return named


def _transitions(named: NamedTable, context: ReadContext) -> Iterator[Rows]:
    context.episodes.close_episodes()
    rows = read_rows(named, context)
    if named.roles.next_state:
        yield from whole_transitions(rows, named, context)
    else:
        yield from TimeSeries(named, context).transitions(rows)
    named.table.forget_head()


def _in_large_batches(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Join the rows of small files, since binning and counting have a cost for each batch."""
    gathered = []
    n_values = 0
    for rows in filter(len, batches):
        gathered.append(rows)
        n_values += len(rows) * (2 * len(rows.state) + 8)
        if n_values >= _MIN_BATCH_VALUES:
            yield Rows.join(gathered)
            gathered = []
            n_values = 0
    if gathered:
        yield Rows.join(gathered)


def _size_bytes(rows: Rows) -> int:
    """A state and its next state may be views of one array."""
    columns = [*rows.state.values(), *rows.next_state.values(), *rows.action.values()]
    arrays = [column.base if isinstance(column.base, np.ndarray) else column for column in columns]
    other_bytes = 20  # the episode, the step, the reward and the flags
    return sum({id(array): array.nbytes for array in arrays}.values()) + other_bytes * len(rows)


def _require_one_spelling(column: str, labels: Sequence[str]) -> None:
    """A label that is spelled in two ways would split its counts."""
    spellings: dict[str, str] = {}
    for label in labels:
        other = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if other != label:
            looks_same = unicodedata.normalize("NFC", other) == unicodedata.normalize("NFC", label)
            both = " and ".join(map(ascii if looks_same else repr, (other, label)))
            raise DataError(
                f"Column '{column}' holds both {both}. Spell them alike or, if they mean "
                f"different things, say labels=['{column}'] (--labels {column})."
            )
