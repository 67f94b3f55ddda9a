"""Reading other people's tables as a data set."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from robomdp.errors import ConfigError, DataError, MismatchError, UserCodeError, unknown
from robomdp.logs.dataset import Columns, Dataset, Rows
from robomdp.logs.flatten import normalized_name
from robomdp.logs.header import Header, Meaning, require_poolable
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.clocks import find_clocks
from robomdp.logs.tables.period import common_period
from robomdp.logs.tables.reader import Pass, TableReader, Vocabulary
from robomdp.logs.tables.roles import find_roles
from robomdp.user_code import NamedArrays, UserFunction, user_reward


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
        self._tables, self._layout, self._features, self._reward = tables, layout, features, reward
        binned = [name for name in binned if name not in features]
        self._roles = [find_roles(table, layout, binned) for table in tables]
        self._clocks = [find_clocks(t, r, layout) for t, r in zip(tables, self._roles, strict=True)]
        self._require_same_columns()
        roles = self._roles[0]
        self._binned = self._entries([name for name in binned if name != "*"])
        self._angles = self._entries(angles)
        names = [*roles.state, *roles.action]
        if strange := [name for name in layout.labels if not self._entries([name])]:
            raise ConfigError(unknown("column of labels", strange[0], names))
        if labels is None:
            texts = self._entries(layout.labels)
            labels = {name: [] for name in names if name in texts or self._holds_text(name)}
        self.labels = {name: list(texts) for name, texts in labels.items()}
        self.has_reward = bool(reward) or "reward" in roles.single
        meaning = Meaning(
            state_names=tuple(roles.state),
            state_units=("",) * len(roles.state),
            action_names=tuple(roles.action),
            finite_actions=False,
            period_s=common_period(tables, self._clocks, layout.period),
        )
        self.header = Header(
            meaning=meaning.with_features(features),
            robot="unknown",
            reward=reward.signature if reward else "logged" if self.has_reward else "none",
        )

    def require_poolable_with(self, other: Header, subject: str) -> None:
        meaning = self.header.meaning.with_period_of(other.meaning)
        require_poolable(other, self.header.model_copy(update={"meaning": meaning}), subject)

    def _read(self, others: bool) -> Iterator[Rows]:
        labels = {name: Vocabulary(texts) for name, texts in self.labels.items()}
        if others:
            self._require_steps()
        spare = self._spare_columns() if others else []
        shared = Pass(self._layout, self._binned, self._angles, labels, spare, self.left_out)
        for table, roles, clocks in zip(self._tables, self._roles, self._clocks, strict=True):
            for rows in filter(len, TableReader(table, roles, clocks, shared)):
                yield self._rewarded(self._featured(rows))
        for name in sorted(self.labels.keys() - self._entries(self._layout.labels)):
            _require_one_spelling(name, self.labels[name])

    def _require_steps(self) -> None:
        for table, roles in zip(self._tables, self._roles, strict=True):
            if "count" in roles.single:
                raise DataError(
                    f"{table.source} holds counts, and checks and comparisons need single steps "
                    "in their order. Give the log that was counted."
                )

    def _require_same_columns(self) -> None:
        first, *rest = ({*r.state, *r.action, *r.single.keys() & {"reward"}} for r in self._roles)
        for table, names in zip(self._tables[1:], rest, strict=True):
            if names != first:
                raise MismatchError(
                    f"Only one of {self._tables[0].source} and {table.source} has a column "
                    f"'{min(names ^ first)}'. Name the columns that they share."
                )

    def _entries(self, patterns: Sequence[str]) -> set[str]:
        """The state's and the action's entries that names, vectors or patterns stand for."""
        columns = {
            normalized_name(own) for name in patterns for own in self._tables[0].expand(name)
        }
        roles = self._roles[0]
        return {name for name in (*roles.state, *roles.action) if normalized_name(name) in columns}

    def _holds_text(self, name: str) -> bool:
        return name not in self._binned and any(
            table.holds_text(group[name])
            for table, roles in zip(self._tables, self._roles, strict=True)
            for group in (roles.state, roles.action, roles.next_state)
            if name in group
        )

    def _spare_columns(self) -> list[str]:
        """Columns that all tables have, and that neither play a role nor tell the future."""
        spare = []
        for table, roles, clocks in zip(self._tables, self._roles, self._clocks, strict=True):
            names = Counter(map(normalized_name, table.names))
            used = {normalized_name(name) for name in roles.columns()}
            used |= {
                normalized_name(n) for own in clocks if own.kind != "suspected" for n in own.columns
            }
            used |= {form for name in names for form in (f"next_{name}", f"{name}_next")}
            spare.append([name for name in names if name not in used and names[name] == 1])
        return [name for name in spare[0] if all(name in names for names in spare)]

    def _featured(self, rows: Rows) -> Rows:
        def featured(state: Columns) -> Columns:
            names = list(self._roles[0].state)
            named = NamedArrays(names, self._matrix(state, names))
            return {**state, **{n: f.per_row(len(rows), named) for n, f in self._features.items()}}

        if not self._features:
            return rows
        return replace(rows, state=featured(rows.state), next_state=featured(rows.next_state))

    def _rewarded(self, rows: Rows) -> Rows:
        if not self._reward:
            return rows
        names = self.header.meaning.state_names
        state, next_state = self._matrix(rows.state, names), self._matrix(rows.next_state, names)
        action = np.zeros((len(rows), 1), int)
        if rows.action:
            action = self._matrix(rows.action, self.action_columns)
        action = action[:, 0] if action.shape[1] == 1 else action
        reward = user_reward(self._reward, names, (), state, action, next_state, None)
        if (ended := rows.next_missing).any():
            state, action, reward = state[ended], action[ended], reward.copy()
            nowhere = np.full(state.shape, np.nan)
            try:
                reward[ended] = user_reward(self._reward, names, (), state, action, nowhere, None)
            except UserCodeError as error:
                raise DataError(
                    "The reward function needs the next state, and the table does not say where "
                    "its terminated steps led. Add each final state as a row with no action, or "
                    "let the function handle a next state of NaN."
                ) from error
        return replace(rows, reward=reward)

    def _matrix(self, columns: Columns, names: Sequence[str]) -> np.ndarray:
        """What the user's functions see: `[row, entry]`, with texts as texts."""
        texts = {name: np.array(texts, object) for name, texts in self.labels.items()}
        return np.column_stack([texts[n][columns[n]] if n in texts else columns[n] for n in names])


def _require_one_spelling(column: str, labels: Sequence[str]) -> None:
    """A label that is typed in two ways would split its counts."""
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
