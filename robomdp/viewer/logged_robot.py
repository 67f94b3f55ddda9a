"""A log together with the body that made it."""

from pathlib import Path

from robomdp.config import ConfigLike, load_config
from robomdp.config.schema import urdf_label
from robomdp.errors import ConfigError
from robomdp.logs.header import Header
from robomdp.logs.reader import open_log
from robomdp.runtime.viewers.logged_body import drawn_config, find_logged_urdf, logged_urdf_label
from robomdp.runtime.viewers.poses import PoseBuilder, StepPoses
from robomdp.viewer.log_index import EpisodeOrder, IndexedLog


class LoggedRobot:
    """`config` names the URDF, in case it cannot be found near the log."""

    def __init__(self, path: Path, config: ConfigLike = None) -> None:
        files = open_log(path)
        header = files[0].header
        label = logged_urdf_label(header)
        urdf = _urdf_for(header, path, config)
        self.path = path
        self.builder = PoseBuilder(header, drawn_config(header, urdf))
        self.log = IndexedLog(files)
        self.notes = []
        if urdf_label(urdf).partition("#")[2] != label.partition("#")[2]:
            self.notes.append(f"{urdf.name} is not the very URDF that this log was made with.")
        if len({file.header.robot for file in files}) > 1:
            self.notes.append("The log holds several robots. All are drawn as the first.")

    def poses(self, order: EpisodeOrder, episode: int, index: int) -> StepPoses:
        """Those of one of the episode's steps, counted among the ones that the log holds."""
        rows = self.log.rows(order, order.places(episode)[max(index - 1, 0) : index + 1])
        before = rows[:1] if index else None
        return self.builder.poses(rows[-1:], before, order.path(episode)[index : index + 2])


def _urdf_for(header: Header, path: Path, config: ConfigLike) -> Path:
    if config is not None:
        return load_config(config).body.urdf
    urdf = find_logged_urdf(header, path)
    if urdf is None:
        name, _, _ = logged_urdf_label(header).rpartition("#")
        raise ConfigError(
            f"The log is of the body in {name!r}, which is not near it or has changed since. "
            "Give the robot's --config."
        )
    return urdf
