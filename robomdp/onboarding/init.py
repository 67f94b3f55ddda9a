"""`init`: read a robot, repair it, find a stance and a gait, and write its config."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robomdp.config import Config, load_config
from robomdp.config.loading import DEFAULT
from robomdp.config.schema import BodyConfig
from robomdp.errors import ConfigError, FileError
from robomdp.files import PathLike, atomic_write, path_from
from robomdp.onboarding.config_writer import ConfigTables, config_text, merge_tables
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.gait_choice import (
    QUADRUPED_SCALES,
    SCALES,
    Progress,
    TriedGait,
    first_good_gait,
    report_rocking,
    tuned_gait,
)
from robomdp.onboarding.morphology import Hints, Morphology, find_morphology
from robomdp.onboarding.parts import Part
from robomdp.onboarding.repair import repair_limits, repair_links
from robomdp.onboarding.result import InitResult
from robomdp.onboarding.ros.packages import PackageFinder
from robomdp.onboarding.scaling import body_tables, gait_tables, voltage_table
from robomdp.onboarding.servos import ServoLimits, motor_table, report_overload
from robomdp.onboarding.sources import RobotSource, base_config, board_tables, open_source
from robomdp.onboarding.stance import Stance, find_stance
from robomdp.onboarding.urdf_export import link_name, urdf_text
from robomdp.onboarding.urdf_import import open_urdf, read_robot
from robomdp.robots.blueprint import Blueprint
from robomdp.robots.body.kinematics import Body
from robomdp.runtime.world import checked_seed


@dataclass(frozen=True)
class _Draft:
    """A robot's settings, before its gait is chosen."""

    body: Body
    tables: ConfigTables
    position_gaits: list[ConfigTables]  # gaits of foot positions, in order of preference
    urdf: Path  # the file that the config will name
    urdf_text: str | None = None  # what is still to be written there
    mass_kg: float | None = None  # None for the bundled body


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
    tune: bool = True,
    force: bool = False,
    seed: int = 0,
    progress: Progress | None = None,
) -> InitResult:
    """Write a config for your robot, tune its gait, and check in simulation that it walks.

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
        tune: End with a short search for a steady gait, so that the robot can be steered. Without
            it, or if it finds none, the config has foot positions and walks only forward.
        force: Replace `out` and the URDF beside it, if they exist. The input is never replaced.
        seed: The random seed of the simulations.
        progress: Called during the search with the number of gaits just tried, and a note.

    Returns:
        The files, what was assumed, and how the robot walked on each installed engine.

    Example:
        >>> import robomdp
        >>> hips = tuple(robomdp.outward_hip(x_m, 0.06) for x_m in (0.1, 0, -0.1))
        >>> blueprint = robomdp.Blueprint(0.04, 0.06, 0.09, hips)
        >>> result = robomdp.init(blueprint, mass_kg=1.5, out="my.toml", tune=False, force=True)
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
    hardware = source.hardware if source else hardware
    base = base_config(hardware)

    with tempfile.TemporaryDirectory() as scratch:
        if source is None:
            draft = _bundled_draft(base, diagnostics)
        else:
            draft_urdf = Path(scratch, "draft.urdf")
            if isinstance(source.body, Blueprint):
                _write(draft_urdf, source.body.urdf())
                hints = Hints(keep_frame=True)
            root = _read(source.urdf or draft_urdf, xacro_args or {}, packages or {}, diagnostics)
            found = find_morphology(root, hints, diagnostics)
            morphology = repair_links(found, mass_kg, diagnostics)
            draft = _own_draft(source, morphology, base, draft_urdf, out, diagnostics)
        if draft.urdf_text:
            _check_output(draft.urdf, input_file, force)

        def load(gait_settings: ConfigTables) -> Config:
            urdf = draft.body.urdf if draft.urdf_text else draft.urdf
            tables = merge_tables(
                {"body": {"urdf": str(urdf.resolve())}}, draft.tables, gait_settings
            )
            _write(Path(scratch, "draft.toml"), config_text([], hardware or DEFAULT, base, tables))
            return load_config(Path(scratch, "draft.toml"))

        gait: TriedGait | None = None
        if tune:
            gait = tuned_gait(draft.position_gaits[0], load, seed, progress, diagnostics)
        gait = gait or first_good_gait(draft.position_gaits, load, seed)
        config = load(gait.tables)
        if draft.mass_kg:
            report_overload(config, draft.mass_kg, diagnostics)
        report_rocking(gait, config, diagnostics)

    if draft.urdf_text:
        _write(draft.urdf, draft.urdf_text)
    body_table = {"body": {"urdf": path_from(out.parent, draft.urdf)}} if source else {}
    tables = merge_tables(body_table, draft.tables, gait.tables)
    header = [f"Made by `robomdp init` from {source.label if source else 'the bundled body'}."]
    header += [f"- {text}" for text in (*diagnostics.warnings, *diagnostics.assumptions)]
    _write(out, config_text(header, hardware or DEFAULT, base, tables))
    return InitResult(
        config=out,
        urdf=draft.urdf,
        hardware=hardware,
        legs=draft.body.leg_names,
        joints=len(draft.body.joint_names),
        assumptions=tuple(diagnostics.assumptions),
        warnings=tuple(diagnostics.warnings),
        trials=gait.trials,
        chica_file=source.chica_file if source else None,
        tuned="steps" in gait.tables,
    )


def _bundled_draft(base: Config, diagnostics: Diagnostics) -> _Draft:
    diagnostics.add_assumption(
        "The body is the bundled one. For your own, give a URDF, or --links and --hip."
    )
    tables = {"hardware": voltage_table(base)}
    if base.hardware is None:
        limits = ServoLimits(base.servo.max_torque_nm, base.servo.max_speed_rad_s)
        tables["servo"] = motor_table(limits, base.servo.lag_s)
    positions = base.actions.model_dump(exclude_defaults=True)["positions"]
    return _Draft(Body(base.body), tables, [{"actions.positions": positions}], base.body.urdf)


def _own_draft(
    source: RobotSource,
    morphology: Morphology,
    base: Config,
    draft_urdf: Path,
    out: Path,
    diagnostics: Diagnostics,
) -> _Draft:
    morphology, stance, body = _stand(morphology, source, draft_urdf, diagnostics)
    tables = merge_tables(
        {"body.legs": _legs_table(morphology, stance.angles_rad)},
        body_tables(morphology, body, stance, base, diagnostics),
        board_tables(base, len(body.joint_names), len(body.leg_names), diagnostics),
        source.tables,
    )
    scales = QUADRUPED_SCALES if len(morphology.legs) == 4 else SCALES
    gaits = [gait_tables(body, stance, scale, tables, base) for scale in scales]
    if diagnostics.needs_repaired_urdf:
        urdf = out.with_suffix(".mended.urdf" if source.urdf else ".urdf")
        text = urdf_text(morphology, urdf.parent)
    elif isinstance(source.body, Blueprint):
        urdf = out.with_suffix(".urdf")
        text = source.body.urdf()
    else:
        urdf = source.body
        text = None
    return _Draft(body, tables, gaits, urdf, text, morphology.mass_kg)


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
