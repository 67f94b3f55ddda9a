"""Reading robomdp's own logs as a data set."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.header import Header
from robomdp.logs.identity import Identity
from robomdp.logs.pooling import choose_robots, require_one_robot
from robomdp.logs.reader import LogFile
from robomdp.logs.rewards import user_reward
from robomdp.logs.rows import Dataset, Rows, batch_rows, by_name, require_poolable
from robomdp.logs.transitions import Transitions, recut
from robomdp.user_code import UserFunction, append_features


class LogInMemory:
    """A header and its rows, standing in for a `LogFile`."""

    path = "the transitions in memory"

    def __init__(self, header: Header, transitions: Transitions) -> None:
        self.header = header
        self.left_out: Counter[str] = Counter()
        self._transitions = transitions

    def __iter__(self) -> Iterator[Transitions]:
        yield self._transitions


class OwnLogs(Dataset):
    """Log files of one meaning, with the user's features appended and reward applied."""

    def __init__(
        self,
        logs: Sequence[LogFile | LogInMemory],
        features: Mapping[str, UserFunction],
        reward: UserFunction | None,
        any_settings: bool = False,
        robots: Sequence[str] = (),
    ) -> None:
        super().__init__()
        logs, self._of_other_robots = choose_robots(logs, robots)
        self.robots = tuple(
            {log.header.robot_identity.name: log.header.robot_identity for log in logs}.values()
        )
        self._logs, self._features, self._reward = logs, features, reward
        override = {"reward": reward.signature} if reward else {}
        headers = [log.header.model_copy(update=override) for log in logs]
        if any_settings:
            headers = [
                h.model_copy(update={"meaning": h.meaning.without_settings()}) for h in headers
            ]
        first, *rest = headers
        for log, header in zip(logs[1:], rest, strict=True):
            require_poolable(first, header, f"{logs[0].path} and {log.path}")
        self.header = first.model_copy(update={"meaning": first.meaning.with_features(features)})

    def require_one_robot(self, in_model: Sequence[Identity] = ()) -> None:
        require_one_robot(self._logs, in_model)

    def _read(self, others: bool) -> Iterator[Rows]:
        self.left_out += self._of_other_robots
        counter = EpisodeCounter()
        size = batch_rows(4 * len(self.header.meaning.state_names))
        for log in self._logs:
            for batch in recut(log, size):
                yield self._rows(log, batch, counter)
            self.left_out += log.left_out

    def _rows(
        self, log: LogFile | LogInMemory, batch: Transitions, counter: EpisodeCounter
    ) -> Rows:
        for name in ("state", "action", "reward", "next_state"):
            if not np.isfinite(column := getattr(batch, name)).all():
                row = np.argwhere(~np.isfinite(column))[0, 0]
                raise DataError(
                    f"{log.path}: the {name} of episode {batch.episode[row]}, step "
                    f"{batch.step[row]} is not finite. Mend the environment and record it again."
                )
        names, logged_names = self.header.meaning.state_names, log.header.meaning.state_names
        state = append_features(logged_names, batch.state, self._features)
        next_state = append_features(logged_names, batch.next_state, self._features)
        reward = batch.reward
        if self._reward:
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
