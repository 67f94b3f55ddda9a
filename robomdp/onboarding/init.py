"""`init`: read a robot, repair it, find a stance and a gait, and write its config."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from robomdp.config import Config, load_config
from robomdp.config.loading import DEFAULT
from robomdp.config.schema import BodyConfig
from robomdp.errors import ConfigError, FileError
from robomdp.files import PathLike, atomic_write, path_from
from robomdp.onboarding.config_writer import config_text, merge_tables
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.morphology import Hints, Morphology, find_morphology
from robomdp.onboarding.packages import PackageFinder
from robomdp.onboarding.parts import Part
from robomdp.onboarding.repair import repair_limits, repair_links
from robomdp.onboarding.result import InitResult
from robomdp.onboarding.scaling import GaitScale, body_tables, gait_tables, voltage_table
from robomdp.onboarding.sources import RobotSource, base_config, board_tables, open_source
from robomdp.onboarding.stance import Stance, find_stance
from robomdp.onboarding.urdf_export import link_name, urdf_text
from robomdp.onboarding.urdf_import import open_urdf, read_robot
from robomdp.onboarding.walk_trial import WalkTrial, run_walk_trials
from robomdp.robots.blueprint import Blueprint
from robomdp.robots.body.kinematics import Body
from robomdp.runtime.world import checked_seed

# These are tried in order. Quick steps come late, because momentum then carries over from step to
# step. The grid does not show momentum, so learning suffers.
_GAITS = (
    GaitScale(),
    GaitScale(stride=0.6, lift=0.6),
    GaitScale(stride=0.6, lift=0.4, duration=0.5),
    GaitScale(duration=2),
)
# A body that rests on two feet at a time tips less if its steps are short and low.
_QUADRUPED_GAITS = (
    GaitScale(stride=0.6, lift=0.4),
    GaitScale(stride=0.5, lift=0.25),
    GaitScale(stride=0.6, lift=0.4, duration=0.5),
)
_GOOD_SPEED = 0.6  # a gait above this fraction of its ideal speed is taken without trying the rest


def init(
    robot: PathLike | Blueprint | None = None,
    *,
    out: PathLike,
    hardware: str | None = None,
    mass_kg: float | None = None,
    forward: str | None = None,
    up: str | None = None,
    foot_m: Sequence[float] | None = None,
    ignore: Sequence[str] = (),
    xacro_args: Mapping[str, object] | None = None,
    packages: Mapping[str, PathLike] | None = None,
    force: bool = False,
    seed: int = 0,
) -> InitResult:
    """Write a config for your robot, and check in simulation that it stands and walks.

    The config is written even if the robot does not walk, so look at the result's `walks`.

    Args:
        robot: A URDF, xacro or Chica file, or a `Blueprint`. By default, the bundled hexapod.
            A xacro file can run Python code, so give only one that you trust.
        out: The TOML file to write. If a new URDF is needed, it is written beside this file.
        hardware: The bundled config whose driver, servos and sensors the robot has: "servo2040",
            "chica", "feetech", "dynamixel-ax" or "dynamixel-x".
        mass_kg: The mass of the whole robot in kg, in place of what the input says.
        forward: The axis of the URDF's root link that points forward, such as "y" or "-x".
        up: The axis of the URDF's root link that points up.
        foot_m: The tip of every foot as x, y and z in m, in the frame of its leg's last joint.
        ignore: Joints to hold at zero, together with all joints below them.
        xacro_args: Values for the arguments of a xacro file, by name.
        packages: The folders of ROS packages that are not near the file, by package name.
        force: Replace `out` and the URDF beside it, if they exist. The input is never replaced.
        seed: The random seed of the simulations.

    Returns:
        The files, what was assumed, and how the robot walked on each installed engine.

    Example:
        >>> import robomdp
        >>> hips = tuple(robomdp.outward_hip(x_m, 0.06) for x_m in (0.1, 0, -0.1))
        >>> blueprint = robomdp.Blueprint(0.04, 0.06, 0.09, hips)
        >>> result = robomdp.init(blueprint, mass_kg=1.5, out="my.toml", force=True)
        >>> result.urdf.name, result.joints, result.walks
        ('my.urdf', 18, True)
    """
    out = Path(out)
    input_file = None if robot is None or isinstance(robot, Blueprint) else Path(robot)
    _check_arguments(out, mass_kg, foot_m)
    checked_seed(seed)
    _check_output(out, input_file, force)
    diagnostics = Diagnostics()
    hints = Hints(forward, up, foot_m, ignore)
    source = None if robot is None else open_source(robot, hardware, mass_kg, diagnostics)
    has_urdf = source is not None and source.urdf is not None
    describes_urdf = not hints.is_empty or xacro_args or packages
    if (describes_urdf and not has_urdf) or (mass_kg and source is None):
        raise ConfigError("These options describe a URDF of your own. Give that too.")
    if source is None:
        return _init_bundled_body(out, hardware, seed)

    base = base_config(source.hardware)
    with tempfile.TemporaryDirectory() as scratch:
        draft_urdf = Path(scratch, "draft.urdf")
        draft_config = Path(scratch, "draft.toml")
        if isinstance(source.body, Blueprint):
            _write(draft_urdf, source.body.urdf())
            hints = Hints(keep_frame=True)
        root = _read(source.urdf or draft_urdf, xacro_args or {}, packages or {}, diagnostics)
        morphology = repair_links(find_morphology(root, hints, diagnostics), mass_kg, diagnostics)
        morphology, stance, body = _stand(morphology, source, draft_urdf, diagnostics)
        tables = merge_tables(
            {"body.legs": _legs_table(morphology, stance.angles_rad)},
            body_tables(morphology, body, stance, base, diagnostics),
            board_tables(base, len(body.joint_names), len(body.leg_names), diagnostics),
            source.tables,
        )
        usable_urdf = None if diagnostics.needs_repaired_urdf else source.urdf
        urdf = usable_urdf or out.with_suffix(".mended.urdf" if has_urdf else ".urdf")
        if not usable_urdf:
            _check_output(urdf, input_file, force)
        header = [f"Made by `robomdp init` from {source.label}."]
        header += [f"- {text}" for text in (*diagnostics.warnings, *diagnostics.assumptions)]

        def write_config(path: Path, gait: GaitScale, urdf_name: str) -> None:
            gait_settings = gait_tables(stance, gait, tables["reward"]["min_feet_down"], base)
            settings = merge_tables({"body": {"urdf": urdf_name}}, tables, gait_settings)
            _write(path, config_text(header, source.hardware or DEFAULT, base, settings))

        def config_for(gait: GaitScale) -> Config:
            write_config(draft_config, gait, str((usable_urdf or draft_urdf).resolve()))
            return load_config(draft_config)

        gaits = _QUADRUPED_GAITS if len(morphology.legs) == 4 else _GAITS
        gait, trials = _choose_gait(gaits, config_for, seed)

    if isinstance(source.body, Blueprint) and not diagnostics.needs_repaired_urdf:
        _write(urdf, source.body.urdf())
    elif not usable_urdf:
        _write(urdf, urdf_text(morphology, urdf.parent))
    write_config(out, gait, path_from(out.parent, urdf))
    return InitResult(
        config=out,
        urdf=urdf,
        hardware=source.hardware,
        legs=body.leg_names,
        joints=len(body.joint_names),
        assumptions=tuple(diagnostics.assumptions),
        warnings=tuple(diagnostics.warnings),
        trials=trials,
        chica_file=source.chica_file,
    )


def _init_bundled_body(out: Path, hardware: str | None, seed: int) -> InitResult:
    base = base_config(hardware)
    body = Body(base.body)
    trials = run_walk_trials(base, seed)
    header = [
        f"Made by `robomdp init` for the bundled body, {base.body.urdf.name}.",
        "Add the sections and keys that you want to change.",
    ]
    positions = base.actions.model_dump(exclude_defaults=True)["positions"]
    tables = {"hardware": voltage_table(base), "actions.positions": positions}
    _write(out, config_text(header, hardware or DEFAULT, base, tables))
    assumption = "The body is the bundled one. For your own, give a URDF, or --links and --hip."
    return InitResult(
        config=out,
        urdf=base.body.urdf,
        hardware=hardware,
        legs=body.leg_names,
        joints=len(body.joint_names),
        assumptions=(assumption,),
        warnings=(),
        trials=trials,
    )


def _read(
    path: Path,
    xacro_args: Mapping[str, object],
    packages: Mapping[str, PathLike],
    diagnostics: Diagnostics,
) -> Part:
    folders = {name: Path(folder).expanduser() for name, folder in packages.items()}
    for name, folder in folders.items():
        if not folder.is_dir():
            raise FileError(f"--package {name} is {folder}, which is not a folder. Check the path.")
    finder = PackageFinder(path, folders)
    texts = {name: str(value) for name, value in xacro_args.items()}
    return read_robot(open_urdf(path, finder, texts, diagnostics), finder, diagnostics)


def _stand(
    morphology: Morphology, source: RobotSource, draft: Path, diagnostics: Diagnostics
) -> tuple[Morphology, Stance, Body]:
    """Find the robot's stance, and repair its limits. The repaired URDF is left in `draft`."""
    neutral_rad = {name: leg.neutral_rad for name, leg in morphology.legs.items()}
    neutral_body = _write_body(draft, morphology, neutral_rad)
    stance = find_stance(morphology, neutral_body, source.centred_rad, diagnostics)
    morphology = repair_limits(morphology, stance.angles_rad, diagnostics)
    return morphology, stance, _write_body(draft, morphology, stance.angles_rad)


def _write_body(urdf: Path, morphology: Morphology, stand_rad: dict[str, np.ndarray]) -> Body:
    """Write the URDF, and load it as the simulators will."""
    _write(urdf, urdf_text(morphology, urdf.parent))
    legs = _legs_table(morphology, stand_rad)
    return Body(BodyConfig.model_validate({"urdf": urdf, "legs": legs}))


def _legs_table(morphology: Morphology, stand_rad: dict[str, np.ndarray]) -> dict[str, object]:
    return {
        name: {
            "link": link_name(leg.parts[-1]),
            "foot_m": leg.foot.centre_m.round(5).tolist(),
            "stand_rad": stand_rad[name].tolist(),
        }
        for name, leg in morphology.legs.items()
    }


def _choose_gait(
    gaits: Sequence[GaitScale], config_for: Callable[[GaitScale], Config], seed: int
) -> tuple[GaitScale, tuple[WalkTrial, ...]]:
    """The first gait that walks well on every engine, or else the one whose worst trial is best."""
    tried = {}
    for gait in gaits:
        trials = run_walk_trials(config_for(gait), seed)
        if all(trial.walks and trial.speed_m_s > _GOOD_SPEED * trial.ideal_m_s for trial in trials):
            return gait, trials
        tried[gait] = trials
        if not all(trial.stands for trial in trials):
            break  # another gait will not make it stand
    best = max(tried, key=lambda gait: min((trial.walks, trial.speed_m_s) for trial in tried[gait]))
    return best, tried[best]


def _check_arguments(out: Path, mass_kg: float | None, foot_m: Sequence[float] | None) -> None:
    if out.suffix.lower() != ".toml":
        raise ConfigError(f"--out is {out}. Give the name of a TOML file, such as my.toml.")
    if mass_kg is not None and not 0.01 <= mass_kg <= 500:
        raise ConfigError(f"--mass is {mass_kg:g} kg. Give one from 0.01 to 500 kg.")
    if foot_m is not None and not (len(foot_m) == 3 and 0.001 < np.linalg.norm(foot_m) < 2):
        raise ConfigError(f"--foot is {list(foot_m)}. Give X,Y,Z in m, within 2 m of the joint.")


def _check_output(path: Path, input_file: Path | None, force: bool) -> None:
    if path.is_dir() or (input_file and path.resolve() == input_file.resolve()):
        raise FileError(f"{path} is the input or a folder. Give --out another name.")
    if path.exists() and not force:
        raise FileError(f"{path} exists. Give --out another name, or --force to replace it.")


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")
