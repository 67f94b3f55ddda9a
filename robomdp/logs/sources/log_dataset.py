"""Reading robomdp's own logs as a `Dataset`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.dataset import Dataset, Rows, batch_rows, by_name
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.header import require_poolable
from robomdp.logs.pooling.duplicates import DistinctEpisodes
from robomdp.logs.pooling.robots import choose_robots
from robomdp.logs.reader import Log
from robomdp.logs.threads import prefetched
from robomdp.logs.transitions import Transitions
from robomdp.terms.rewards import VELOCITY_TERMS, command_reward
from robomdp.user_code import UserFunction, append_features, user_reward


class LogDataset(Dataset):
    """Log files of one meaning, with the user's features appended and reward applied."""

    def __init__(
        self,
        logs: Sequence[Log],
        features: Mapping[str, UserFunction],
        reward: UserFunction | None,
        any_settings: bool = False,
        robots: Sequence[str] = (),
        episodes_in_model: np.ndarray | None = None,
    ) -> None:
        """With `any_settings`, a Gymnasium environment's arguments may differ between the logs."""
        super().__init__()
        logs, self._of_other_robots = choose_robots(logs, robots)
        self.logs = logs
        self._features = features
        self._reward = reward
        self._episodes_in_model = episodes_in_model
        override = {"reward": reward.signature} if reward else {}
        headers = [log.header.model_copy(update=override) for log in logs]
        if any_settings:
            headers = [
                header.model_copy(update={"meaning": header.meaning.without_settings()})
                for header in headers
            ]
        first, *rest = headers
        for log, header in zip(logs[1:], rest, strict=True):
            require_poolable(first, header, f"{logs[0].path} and {log.path}")
        self.header = first.model_copy(update={"meaning": first.meaning.with_features(features)})

    @cached_property
    def distinct(self) -> DistinctEpisodes:
        return DistinctEpisodes(self.logs, self._episodes_in_model)

    def _read(self, others: bool) -> Iterator[Rows]:
        self.left_out += self._of_other_robots + self.distinct.left_out
        counter = EpisodeCounter()
        size = batch_rows(4 * len(self.header.meaning.state_names))
        for number, log in enumerate(self.logs):
            batches = self.distinct.batches(number, size, channels=["command"])
            for batch, in_model in prefetched(batches):
                extra = {"action_probability": batch.action_probability} if others else {}
                yield replace(self._rows(log, batch, counter), others=extra, in_model=in_model)
            self.left_out += log.left_out

    def _rows(self, log: Log, batch: Transitions, counter: EpisodeCounter) -> Rows:
        for name in ("state", "action", "reward", "next_state"):
            column = getattr(batch, name)
            if not np.isfinite(column).all():
                row = np.argwhere(~np.isfinite(column))[0, 0]
                raise DataError(
                    f"{log.path}: the {name} of episode {batch.episode[row]}, step "
                    f"{batch.step[row]} is not finite. Fix the environment and record it again."
                )
        names = self.header.meaning.state_names
        logged_names = log.header.meaning.state_names
        state = append_features(logged_names, batch.state, self._features)
        next_state = append_features(logged_names, batch.next_state, self._features)
        if not self._reward:
            reward = _reward_for(self.header.default_command, log, batch)
        else:
            reward = user_reward(
                self._reward,
                names,
                log.header.term_names,
                state,
                batch.action,
                next_state,
                batch.reward_terms,
            )
        episode, _ = counter.number(batch.episode, batch.terminated | batch.truncated)
        return Rows(
            episode=episode,
            step=batch.step,
            state=by_name(names, state),
            action=by_name(self.action_columns, batch.action.reshape(len(batch), -1)),
            reward=np.asarray(reward, np.float64),
            next_state=by_name(names, next_state),
            terminated=batch.terminated,
            truncated=batch.truncated,
            late=batch.late,
            next_missing=np.zeros(len(batch), bool),
        )


def _reward_for(command: tuple[float, ...], log: Log, batch: Transitions) -> np.ndarray:
    """What each step would have earned under one command. A mean over commands would fit none."""
    given = batch.channels.get("command")
    if given is None or (given == command).all():
        return batch.reward
    weights = log.header.config["reward"]
    if weights.get("function"):
        other = given[(given != command).any(axis=1)][0]
        raise DataError(
            f"{log.path} has steps that your function rewarded for the command {other.tolist()}, "
            f"and not for its config's {list(command)}. Give one reward for all of them, with "
            "reward= (--reward). It can use the terms forward, sideways and turn."
        )
    assert batch.reward_terms is not None
    columns = [log.header.term_names.index(name) for name in VELOCITY_TERMS]
    velocities = batch.reward_terms[:, columns]
    for_this = command_reward(weights, velocities, np.array(command))
    return batch.reward + (for_this - command_reward(weights, velocities, given))
