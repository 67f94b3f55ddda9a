"""`fit`: replay a log in simulation, and write the config whose physics matches it."""

import importlib.util
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from robomdp.config import load_config
from robomdp.config.loading import ConfigLike, bundled_names
from robomdp.errors import ConfigError, unknown
from robomdp.files import PathLike
from robomdp.learning.config_file import check_output, write_config
from robomdp.learning.fitting.parameters import ZERO, ParameterSpace
from robomdp.learning.fitting.replay import typical
from robomdp.learning.fitting.residuals import errors, simulate
from robomdp.learning.fitting.result import ERROR_UNITS, FitResult, FittedValue, HeldOutTraces
from robomdp.learning.fitting.search import ParameterSearch
from robomdp.learning.fitting.values import fitted_tables, fitted_values
from robomdp.learning.fitting.windows import read_windows
from robomdp.logs.reader import LogFile, open_log
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, default_engine, require_engine
from robomdp.task.excitation import EXCITE

_COMMENT = "Made by `robomdp fit`. Each range is a 95% interval. Fit again if the robot changes."
# Errors above these remain only if something else is wrong.
_POOR_ERRORS = {"angles": 0.03, "contacts": 0.1, "tilt": 0.03, "pose": 0.015}
_ENOUGH_S = 30  # of a minute, after holding some out
_WORSE = 1.1  # times the error before


def fit(
    log: PathLike | Sequence[PathLike],
    config: ConfigLike = None,
    *,
    out: PathLike,
    engine: str | None = None,
    force: bool = False,
    progress: Callable[[], None] | None = None,
) -> FitResult:
    """Replay a robot's log in simulation, and write a config whose physics matches it.

    It fits the servos' lag, speed, torque, stiffness, backlash, friction and inertia, the latency,
    the mass, the floor's friction, a zero for each leg, and one joint that stands out. Only
    `[simulation]` changes, so the robot's logs and policies stay valid. No real robot is moved.

    Args:
        log: A log folder, one file of it, a folder that `learn` made, or a list of these. A minute
            of the policy "excite" tells the most.
        config: The config to correct: a bundled name, a TOML file, a dict or a `Config`. It can be
            left out if the log was made with a bundled one.
        out: The TOML file to write. It extends `config`.
        engine: "mujoco" or "pybullet". By default MuJoCo, which is several times quicker.
        force: Replace `out` if it exists.
        progress: Called after each of the search's six stages.

    Returns:
        Each value with its interval, and the error on held-out steps before and after.

    Raises:
        DataError: The log is too short, or holds no measurement.
        MismatchError: The log is of other joints, ticks or actions, or of several robots.

    Example:
        >>> late = {"simulation": {"latency_s": 0.04}, "log": {"channels": ["angles"]}}
        >>> _ = robomdp.run("excite", robot="mujoco", config=late, steps=40, seed=0, log="late")
        >>> result = robomdp.fit("late", config="hexapod", out="late.toml")
        >>> round(result.values["latency_s"].value, 2)
        0.04
    """
    out = Path(out)
    paths = log if isinstance(log, list | tuple) else [log]
    logs = [file for path in paths for file in open_log(path)]  # type: ignore[arg-type]
    if not logs:
        raise ConfigError("No log was given. Give its path, or a list of paths.")
    config = _bundled_config(logs[0]) if config is None else config
    source = load_config(config)
    engine = _checked_engine(engine)
    body = Body(source.body)
    training, held_out = read_windows(logs, source, body).split()
    check_output(out, config, force)
    with threadpool_limits(1):  # on small matrices, threads only spin
        space = ParameterSpace(source, body)
        search = ParameterSearch(space, body, engine, progress or (lambda: None))
        fitted = search.run(training)
        before = simulate(typical(source), body, engine, held_out)
        after = search.simulate(fitted.point, held_out)
    values = fitted_values(source, space, fitted)
    write_config(out, config, source, fitted_tables(source, space, fitted, values), _COMMENT)
    odd_joints = [
        parameter.joint
        for parameter, value in zip(space.parameters, values, strict=True)
        if parameter.joint and parameter.key != ZERO and _differs(value)
    ]
    odd_joint = odd_joints[0] if odd_joints else None
    errors_before = errors(held_out, before, body)
    errors_after = errors(held_out, after, body)
    is_excited = any(file.header.policy == EXCITE for file in logs)
    is_informative = is_excited and training.duration_s > _ENOUGH_S
    return FitResult(
        config=out,
        values={value.key: value for value in values},
        errors_before=errors_before,
        errors_after=errors_after,
        odd_joint=odd_joint,
        fitted_s=training.duration_s,
        held_out_s=held_out.duration_s,
        engine=engine,
        notes=tuple(_notes(values, odd_joint, errors_before, errors_after, is_informative)),
        traces=HeldOutTraces(held_out, before, after, body.joint_names, body.leg_names),
    )


def _bundled_config(log: LogFile) -> str:
    for name in bundled_names():
        if load_config(name).portable() == log.header.config:
            return name
    raise ConfigError(
        f"{log.path} was not made with a bundled config. Name the config to correct with --config."
    )


def _checked_engine(engine: str | None) -> str:
    if engine is None:
        engine = "mujoco" if importlib.util.find_spec("mujoco") else default_engine()
    if engine not in ENGINES:
        raise ConfigError(unknown("engine", engine, ENGINES))
    require_engine(engine)
    return engine


def _differs(value: FittedValue) -> bool:
    return value.interval is not None and not value.interval[0] <= 1 <= value.interval[1]


def _notes(
    values: Sequence[FittedValue],
    odd_joint: str | None,
    before: Mapping[str, float],
    after: Mapping[str, float],
    is_informative: bool,
) -> Iterator[str]:
    if odd_joint:
        yield f"{odd_joint} stands out. Check its servo, its cable and whether it binds."
    for name, error in after.items():
        title = ERROR_UNITS[name][0]
        if error > _POOR_ERRORS.get(name, float("inf")):
            yield (
                f"The error in {title} is still large, so do not rely on these values. Check the "
                "URDF, the calibration, the sensors and the floor."
            )
        elif error > _WORSE * before[name]:
            yield f"The error in {title} has grown. The config that you gave may be as good."
    undetermined = {value.key for value in values if value.interval is None}
    if "mass_scale" in undetermined:
        yield "The servos' strength is relative to the config's mass, so weigh the robot."
    if undetermined - {"mass_scale"} and not is_informative:
        yield "A minute of `robomdp run --policy excite` may determine more."
