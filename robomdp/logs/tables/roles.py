"""Which columns of a table mean what."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from robomdp.errors import ConfigError, DataError
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.layout import USUAL_NAMES, Layout
from robomdp.logs.importers.table import Table

_ENDINGS = ("terminated", "truncated", "done")
_COUNTS = ("count", "counts")
_POSSIBLE_COUNTS = (
    *("n", "cnt", "num", "n_obs", "n_transitions", "num_transitions", "transition_count"),
    *("weight", "freq", "frequency", "visits", "occurrences", "times", "total", "size"),
)
_NOT_ACTIONS = ("action_probability", "action_prob")


@dataclass(frozen=True)
class Roles:
    """One table's columns by role. The first three map the model's names to the table's."""

    state: Mapping[str, str]
    action: Mapping[str, str]
    next_state: Mapping[str, str]  # empty for a time series
    single: Mapping[str, str]  # by role: reward, episode, the flags, time, step and count

    def columns(self) -> list[str]:
        groups = (self.state, self.action, self.next_state, self.single)
        return list(dict.fromkeys(column for group in groups for column in group.values()))


def find_roles(table: Table, layout: Layout, binned: Sequence[str]) -> Roles:
    """`binned` names the columns that have bins; they are the state if nothing else is."""
    action = _find_columns(table, "action", layout.action)
    state = _find_columns(table, "state", layout.state)
    if not state and layout.state is None:
        named = _find_columns(table, "state", [name for name in binned if name != "*"])
        state = {name: column for name, column in named.items() if column not in action.values()}
    if not state:
        raise ConfigError(
            f"{table.source} has no column 'state'. Name the state's columns with state=[...] "
            f"(--state), from: {', '.join(table.names[:30])}."
        )
    in_both = state.keys() & action.keys()
    if in_both:
        raise ConfigError(f"'{in_both.pop()}' is in both the state and the action. Choose one.")
    next_state = _next_state(table, layout, state)
    roles = Roles(
        state, action, next_state, _single_columns(table, layout, state, action, next_state)
    )
    count = _count_column(table, layout, roles)
    if count:
        return replace(roles, single={**roles.single, "count": count})
    probability = table.find("probability") if next_state and layout.state is None else None
    if probability:
        raise DataError(
            f"{table.source} has a column '{probability}', so its rows look like outcomes and not "
            "steps. Give it to `robomdp solve` or, if they are steps, name the state (--state)."
        )
    return roles


def _single_columns(
    table: Table,
    layout: Layout,
    state: Mapping[str, str],
    action: Mapping[str, str],
    next_state: Mapping[str, str],
) -> dict[str, str]:
    """The roles that have one column each: as the user named them, or else by their usual names."""
    taken = {*state.values(), *action.values(), *next_state.values()}
    given = {role: getattr(layout, role, None) for role in USUAL_NAMES if role != "done"}
    single = {
        role: table.require(name) for role, name in given.items() if name and isinstance(name, str)
    }
    taken |= set(single.values())
    for role, names in USUAL_NAMES.items():
        if role not in ("state", "action") and given.get(role) is None:
            # A flag that is part of the state still ends episodes. Other columns have one role.
            excluded = taken - set(state.values()) if role in _ENDINGS else taken
            found = [name for name in map(table.find, names) if name and name not in excluded]
            if found:
                single[role] = found[0]
    if "done" in single and not single.keys() & {"terminated", "truncated"}:
        if layout.done is None:
            raise DataError(
                f"{table.source}: does '{single['done']}' mean that the episode really ended, or "
                "that it was cut off? Say done='terminated' (--done terminated) for an ending "
                "such as a fall or a goal, or done='truncated' (--done truncated) for a time limit."
            )
        single[layout.done] = single.pop("done")
    return single


def _count_column(table: Table, layout: Layout, roles: Roles) -> str | None:
    if layout.count and not roles.next_state:
        raise ConfigError(
            f"A count needs the next state in its own row, and {table.source} is a time series. "
            "Name the next state with next_state=[...] (--next-state), or leave out the count."
        )
    if layout.count:
        return table.require(layout.count)
    if layout.count == "" or not roles.next_state:
        return None
    # In a log of steps, `count` may be a row number, and `weight` the robot's weight.
    is_log = bool(roles.single.keys() & {"episode", "time", "step"})
    names = _COUNTS if is_log else _COUNTS + _POSSIBLE_COUNTS
    found = [name for name in map(table.find, names) if name and name not in roles.columns()]
    if found and (is_log or normalized_name(found[0]) not in _COUNTS):
        raise DataError(
            f"{table.source}: does '{found[0]}' say how many transitions each row stands for? "
            f"If so, say count='{found[0]}' (--count {found[0]}). If each row is one step, say "
            "count='' (--count '')."
        )
    return found[0] if found else None


def _find_columns(table: Table, role: str, names: Sequence[str] | None) -> dict[str, str]:
    """The columns that `names` stand for, or else those with the role's usual names."""
    if names is None:
        for usual in USUAL_NAMES[role]:
            found = [name for name in table.expand(usual) if name not in _NOT_ACTIONS]
            if found:
                return {name: table.require(name) for name in found if not name.endswith("_next")}
        return {}
    expanded = (column for name in names for column in table.expand(name) or [name])
    return {column: table.require(column) for column in expanded}


def _next_state(table: Table, layout: Layout, state: Mapping[str, str]) -> dict[str, str]:
    if layout.next_state is not None:
        columns = list(_find_columns(table, "next_state", layout.next_state).values())
        if columns and len(columns) != len(state):
            raise ConfigError(
                f"The state has {len(state)} columns and the next state {len(columns)}. Name one "
                "for each, in the same order."
            )
        return dict(zip(state, columns, strict=False))
    found = {
        name: table.find(f"next_{name}") or table.find(f"{name}_next") or table.find(f"next{name}")
        for name in state
    }
    lacking = [name for name, column in found.items() if not column]
    if lacking:
        if len(lacking) < len(found):
            raise ConfigError(
                f"{table.source} has next values for only part of the state, and none for "
                f"'{lacking[0]}'. Name them with next_state=[...] (--next-state), or give "
                "next_state='' to read a time series."
            )
        unmatched = [name for name in table.names if normalized_name(name).startswith("next_state")]
        if unmatched:
            raise ConfigError(
                f"{table.source} has a column '{unmatched[0]}' that matches no state column. "
                "Name the next state with next_state=[...] (--next-state), or give next_state='' "
                "to read a time series."
            )
    return {name: column for name, column in found.items() if column}
