"""Finding a body's channels among the signals of a bag."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from robomdp.errors import DataError, MismatchError, short_list
from robomdp.logs.signals.alignment import held_values
from robomdp.logs.signals.runs import Run
from robomdp.logs.signals.series import Series
from robomdp.robots.body.kinematics import Body

_POSITIONS = ("position", "translation")  # in a Pose, and in a Transform
_ORIENTATIONS = ("orientation", "rotation")
_MAX_OVERSHOOT_RAD = 1.0  # beyond a joint's limit. More is no angle in radians


class BagChannels:
    """`patterns` names the signals of each channel."""

    def __init__(self, run: Run, body: Body, patterns: Mapping[str, str]) -> None:
        self._body = body
        self._source = run.source
        self.signals: dict[str, list[Series]] = {}
        self.notes: list[str] = []
        for channel, pattern in patterns.items():
            found = run.named([pattern])
            if channel == "tilt":
                signals = _vector(pattern, found, _ORIENTATIONS, "xyzw")
            elif channel == "true_pose":
                signals = _vector(pattern, found, _POSITIONS, "xyz")
                signals += _vector(pattern, found, _ORIENTATIONS, "xyzw")
            elif channel == "contacts":
                signals = self._one_each(pattern, found, body.leg_names, "leg")
            else:
                signals = self._one_each(pattern, found, body.joint_names, "joint")
            self.signals[channel] = signals

    def read(self, channel: str, times_ns: np.ndarray) -> np.ndarray:
        """`[time, component]`: the latest values at or before each time."""
        signals = self.signals[channel]
        values = np.column_stack(held_values(signals, times_ns)).astype(np.float64)
        if channel == "tilt":
            return _roll_pitch_yaw(signals[0], values)[:, :2]
        if channel == "true_pose":
            return np.column_stack([values[:, :3], _roll_pitch_yaw(signals[3], values[:, 3:])])
        if channel == "contacts":
            return values != 0
        if channel in ("angles", "targets"):
            self._require_radians(signals, values)
        return values

    def _one_each(
        self, pattern: str, found: Sequence[Series], names: Sequence[str], kind: str
    ) -> list[Series]:
        """The signal of each joint or leg: by its name or, in a plain array, by its place."""
        found = [series for series in found if series.texts is None]
        by_name = {
            name: [item for item in found if f"/{name}/" in f"/{item.name}/"] for name in names
        }
        if all(len(matches) == 1 for matches in by_name.values()):
            return [matches[0] for matches in by_name.values()]
        entries = [series for series in found if series.name.endswith("]")]
        if len(entries) == len(names):
            order = short_list(list(names), 3)
            self.notes.append(f"{pattern} names no {kind}s, so its order is taken to be {order}.")
            return entries
        name = next(name for name, matches in by_name.items() if len(matches) != 1)
        listed = short_list([series.name for series in by_name[name] or found], 4) or "only text"
        raise MismatchError(
            f"{pattern} must give one number for the config's {kind} '{name}', and it gives "
            f"{listed}. Name a field with the config's {kind} names, or an array of {len(names)}."
        )

    def _require_radians(self, signals: Sequence[Series], angles_rad: np.ndarray) -> None:
        body = self._body
        overshoot_rad = np.abs(angles_rad - angles_rad.clip(body.lower_rad, body.upper_rad))
        row, joint = np.unravel_index(overshoot_rad.argmax(), overshoot_rad.shape)
        if overshoot_rad[row, joint] > _MAX_OVERSHOOT_RAD:
            raise DataError(
                f"{signals[joint].name} of {self._source} reaches {angles_rad[row, joint]:g}, and "
                f"{body.joint_names[joint]} turns from {body.lower_rad[joint]:g} to "
                f"{body.upper_rad[joint]:g} rad. Give angles in radians, with the URDF's zeros."
            )


def _vector(
    pattern: str, found: Sequence[Series], fields: Sequence[str], axes: str
) -> list[Series]:
    endings = [tuple(f"/{field}/{axis}" for field in fields) for axis in axes]
    matches = [[item for item in found if item.name.endswith(ending)] for ending in endings]
    if any(len(match) != 1 for match in matches):
        raise DataError(
            f"{pattern} must hold one {' or '.join(fields)} with {', '.join(axes)}, and it holds "
            f"{short_list([series.name for series in found], 4)}. Name a message such as an Imu "
            "or a PoseStamped, or one frame of /tf, as in /tf/transforms/base_link."
        )
    return [match[0] for match in matches]


def _roll_pitch_yaw(first: Series, quaternions: np.ndarray) -> np.ndarray:
    if not np.linalg.norm(quaternions, axis=1).all():
        raise DataError(f"The quaternion of {first.name} is all zeros. Leave that topic out.")
    return Rotation.from_quat(quaternions).as_euler("xyz")
