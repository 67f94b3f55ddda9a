"""A log's header: what the numbers in its rows mean, and what made them."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from robomdp.channels import Channel
from robomdp.errors import ConfigError, MismatchError
from robomdp.logs.identity import Identity
from robomdp.user_code import UserFunction

SETTING_PREFIX = "setting "  # begins the details that hold a Gymnasium environment's arguments
PERIOD_TOLERANCE = 0.05  # periods that differ by less than this fraction count as equal


class Meaning(BaseModel, frozen=True):
    """What states and actions stand for.

    Logs, models and policies can be used together only if their meanings are equal.
    """

    state_names: tuple[str, ...]
    state_units: tuple[str, ...]
    action_names: tuple[str, ...]  # one per action if finite, otherwise one per component
    finite_actions: bool
    period_s: float | None = None
    details: dict[str, str] = {}  # whatever else changes the meaning, such as sensing

    @property
    def fingerprint(self) -> str:
        text = json.dumps(self.model_dump(), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def with_features(self, features: Mapping[str, UserFunction]) -> "Meaning":
        """The meaning once the user's features are appended to the state."""
        taken = sorted(set(features) & set(self.state_names))
        if taken:
            raise ConfigError(f"The state already has an entry '{taken[0]}'. Rename the feature.")
        code = {f"feature '{name}'": feature.signature for name, feature in features.items()}
        return self.model_copy(
            update={
                "state_names": (*self.state_names, *features),
                "state_units": self.state_units + ("",) * len(features),
                "details": self.details | code,
            }
        )

    def without_settings(self) -> "Meaning":
        """The meaning without the arguments that a Gymnasium environment was made with."""
        kept = {
            key: text for key, text in self.details.items() if not key.startswith(SETTING_PREFIX)
        }
        return self.model_copy(update={"details": kept})

    def with_period_of(self, other: "Meaning") -> "Meaning":
        """Take the other's period if it is close to ours. Measured periods are never equal."""
        if self.period_s and other.period_s and same_period(self.period_s, other.period_s):
            return self.model_copy(update={"period_s": other.period_s})
        return self

    def difference(self, other: "Meaning") -> str | None:
        """Name the first thing in which the two differ, if there is one."""
        ours = self._aspects()
        theirs = other._aspects()
        for aspect in ours | theirs:
            our_value = ours.get(aspect)
            their_value = theirs.get(aspect)
            if our_value == their_value:
                continue
            if isinstance(our_value, tuple) and isinstance(their_value, tuple):
                return f"{aspect} ({_first_difference(our_value, their_value)})"
            return f"{aspect} ({our_value} against {their_value})"
        return None

    def require_same(self, other: "Meaning", subject: str, remedy: str) -> None:
        """Refuse a different meaning. `subject` names both sides: "The policy and the task"."""
        difference = self.difference(other)
        if difference:
            raise MismatchError(f"{subject} differ in {difference}. {remedy}")

    def _aspects(self) -> dict[str, object]:
        return {
            "kind of action": "finite" if self.finite_actions else "continuous",
            "state entries": self.state_names,
            "state units": self.state_units,
            "actions": self.action_names,
            "seconds per step": self.period_s,
            **self.details,
        }


def same_period(first: float, second: float) -> bool:
    return abs(first - second) <= PERIOD_TOLERANCE * max(first, second)


def _first_difference(ours: tuple[str, ...], theirs: tuple[str, ...]) -> str:
    if len(ours) != len(theirs):
        lengths = f"{len(ours)} against {len(theirs)}"
        unshared = [name for name in ours + theirs if name not in ours or name not in theirs]
        return f"{lengths}; only one has '{unshared[0]}'" if unshared else lengths
    return next(f"'{a}' against '{b}'" for a, b in zip(ours, theirs, strict=True) if a != b)


class Header(BaseModel, frozen=True):
    """What every log file says about its rows."""

    meaning: Meaning
    robot: str
    policy: str = "unknown"
    seed: int | None = None
    reward: str = ""  # how the reward was computed; logs that differ pool only under a new one
    term_names: tuple[str, ...] = ()  # the columns of `reward_terms`
    foot_names: tuple[str, ...] = ()  # the last axis of `contacts`
    channels: tuple[Channel, ...] = ()  # the further columns; version 1 did not describe them
    discount: float | None = None
    summaries: dict[str, dict[str, float]] = {}  # features that are weighted sums of state entries
    grid: dict[str, list[float]] = {}  # the default bins: inner edges by entry or summary
    config: dict[str, Any] = {}  # nothing named in it is ever run
    identity: Identity | None = None  # older logs store none, so read `robot_identity`
    command: tuple[float, ...] | None = None  # with steps: the config's command, within their reach

    @property
    def default_command(self) -> tuple[float, ...]:
        return self.command or tuple(self.config.get("episode", {}).get("command", (0.0, 0.0, 0.0)))

    @property
    def robot_identity(self) -> Identity:
        return self.identity or Identity.inferred(self.robot, self.config)


def require_poolable(first: Header, second: Header, subject: str, remedy: str = "") -> None:
    """Refuse rows of different meanings or rewards. `subject` names both sides, as in "A and B"."""
    first.meaning.require_same(
        second.meaning, subject, remedy or "Record both in the same way, or use each by itself."
    )
    if first.reward != second.reward:
        raise MismatchError(
            f"{subject} differ in reward ({first.reward} against {second.reward}). "
            + (remedy or "Give one reward function for both, or use each by itself.")
        )
