"""Keeping the logs of different robots apart."""

from collections import Counter
from collections.abc import Sequence

from robomdp.errors import ConfigError, MismatchError, short_list
from robomdp.files import PathLike
from robomdp.logs.identity import Identity, group_by_robot
from robomdp.logs.reader import Log, LogFile, log_paths

_MAX_LISTED = 10


def robots_of(logs: Sequence[Log], in_model: Sequence[Identity] = ()) -> tuple[Identity, ...]:
    """The distinct identities of a model and of some logs."""
    identities = [*in_model, *(log.header.robot_identity for log in logs)]
    return tuple({identity.name: identity for identity in identities}.values())


def choose_robots(logs: Sequence[Log], names: Sequence[str]) -> tuple[list[Log], Counter[str]]:
    """The logs of the robots whose names begin with one of `names`, and a count of the others."""
    if not names:
        return list(logs), Counter()
    groups = group_by_robot(robots_of(logs))
    prefixes = tuple(names)
    named = [group for group in groups if any(robot.name.startswith(prefixes) for robot in group)]
    if not named:
        raise ConfigError(
            f"No robot's name begins with {' or '.join(map(repr, names))}. Choose from:\n"
            + _listing(groups, logs)
        )
    identities = [identity for group in named for identity in group]
    chosen = [log for log in logs if log.header.robot_identity in identities]
    return chosen, +Counter({"files of other robots": len(logs) - len(chosen)})


def require_one_robot(logs: Sequence[Log], in_model: Sequence[Identity] = ()) -> None:
    """Refuse several robots, unless the model that is being updated has pooled them already."""
    groups = group_by_robot(robots_of(logs, in_model))
    are_known = [any(identity in in_model for identity in group) for group in groups]
    if len(groups) == 1 or all(are_known):
        return
    example = groups[0][0].name
    raise MismatchError(
        f"The {'model and the ' if in_model else ''}logs come from {len(groups)} robots:\n"
        f"{_listing(groups, logs, in_model)}\n"
        f"Choose one, as in --robot {example} (robot={example!r}), or count them together with "
        "--pool (pool=True)."
    )


def files_of_robot(folder: PathLike, robot: Identity) -> list[PathLike]:
    """The files in a log that this robot made."""
    logs = [LogFile(path) for path in log_paths(folder)]
    groups = group_by_robot(robots_of(logs, [robot]))
    same_robot = next(group for group in groups if robot in group)
    return [log.path for log in logs if log.header.robot_identity in same_robot]


def _listing(
    groups: list[list[Identity]], logs: Sequence[Log], in_model: Sequence[Identity] = ()
) -> str:
    """A line for each robot with its files, and another with how it differs from the first."""
    first = groups[0][0]
    lines = []
    for group in groups[:_MAX_LISTED]:
        sources = [str(log.path) for log in logs if log.header.robot_identity in group]
        if any(identity in in_model for identity in group):
            sources.insert(0, "the model")
        lines.append(f"  {group[0].name}: {short_list(sources, 1)}")
        if group is not groups[0]:
            difference = group[0].difference(first) or "what older logs do not record"
            lines.append(f"    differs from the first in {difference}")
    if len(groups) > _MAX_LISTED:
        lines.append(f"  and {len(groups) - _MAX_LISTED} more")
    return "\n".join(lines)
