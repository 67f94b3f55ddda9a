"""`init`: read a body, mend it, stand it up, try it out, and write its config."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robomdp.config import Config, load_config
from robomdp.config.schema import BodyConfig
from robomdp.errors import ConfigError, FileError
from robomdp.files import PathLike, atomic_write
from robomdp.onboarding.anatomy import Anatomy, Hints, find_anatomy
from robomdp.onboarding.config_text import config_text
from robomdp.onboarding.mending import mend_body, mend_limits
from robomdp.onboarding.notes import Notes
from robomdp.onboarding.reading import read_robot
from robomdp.onboarding.settings import Pace, Tables, body_tables, pace_tables, supply
from robomdp.onboarding.sources import Source, base_config, board_tables, open_source
from robomdp.onboarding.stance import Stance, find_stance
from robomdp.onboarding.trial import Trial, try_out
from robomdp.onboarding.writing import link_name, path_from, urdf_text
from robomdp.robots.blueprint import Blueprint
from robomdp.robots.body.kinematics import Body
from robomdp.runtime.world import checked_seed

# Tried in turn. A body that rests on two feet at a time tips less if its steps are short and low.
# Quick steps come last: momentum then carries over, unseen by the grid, and learning suffers.
_PACES = Pace(), Pace(0.6, 0.6, 1), Pace(0.6, 0.4, 0.5), Pace(1, 1, 2)
_TROTS = Pace(0.6, 0.4, 1), Pace(0.5, 0.25, 1), Pace(0.6, 0.4, 0.5)
_BRISK = 0.6  # the share of its ideal speed at which a pace is taken without trying the rest


@dataclass(frozen=True)
class Started:
    config: Path
    urdf: Path  # the owner's, or the one written beside the config
    hardware: str | None
    legs: tuple[str, ...]
    joints: int
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    trials: tuple[Trial, ...]
    chica_file: Path | None = None  # whose calibration can be imported

    @property
    def walks(self) -> bool:
        return all(trial.walks for trial in self.trials)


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
    force: bool = False,
    seed: int = 0,
) -> Started:
    """Write a config for a URDF, a Chica file or a blueprint. With none, for the bundled body.

    The config is written even if it does not walk, so look at the result's `walks`.

    Args:
        hardware: The bundled config whose driver, servos and senses the robot has.
        mass_kg: The whole robot's, in place of what the file says.
        forward, up: Axes of the URDF's root link, such as "y" or "-z".
        foot_m: The tip of every foot, in the frame of the link that its last joint turns.
        ignore: Joints to hold at zero, with all that hangs from them.
        force: Replace `out`, and the URDF that goes with it. The input is never replaced.
    """
    out, notes, hints = Path(out), Notes(), Hints(forward, up, foot_m, ignore)
    file = None if robot is None or isinstance(robot, Blueprint) else Path(robot)
    _check_arguments(out, mass_kg, foot_m)
    checked_seed(seed)
    _require_free(out, file, force)
    source = None if robot is None else open_source(robot, hardware, mass_kg, notes)
    has_hints = forward or up or ignore or foot_m is not None
    if (has_hints and not (source and isinstance(source.body, Path))) or (mass_kg and not source):
        raise ConfigError("These options describe a URDF of your own. Give that too.")
    if source is None:
        return _starter(out, hardware, seed)
    base = base_config(source.hardware)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "draft.urdf")
        anatomy, stance, body = _stand_up(source, draft, hints, mass_kg, notes)
        tables = _merged(
            {"body.legs": _legs(anatomy, stance.angles_rad)},
            body_tables(anatomy, body, stance, base, notes),
            board_tables(base, len(body.joint_names), len(body.leg_names), notes),
            source.tables,
        )
        own = source.body if isinstance(source.body, Path) and not notes.is_mended else None
        urdf = own or out.with_suffix(".mended.urdf" if isinstance(source.body, Path) else ".urdf")
        if not own:
            _require_free(urdf, file, force)

        def text(pace: Pace, body_file: str) -> str:
            paced = pace_tables(stance, pace, tables["reward"]["min_feet_down"], base)
            remarks = [f"Made by `robomdp init` from {source.label}."]
            remarks += [f"- {note}" for note in (*notes.warnings, *notes.assumptions)]
            all_tables = _merged({"body": {"urdf": body_file}}, tables, paced)
            return config_text(remarks, source.hardware or "hexapod", base, all_tables)

        def config(pace: Pace) -> Config:
            _write(Path(scratch, "draft.toml"), text(pace, str((own or draft).resolve())))
            return load_config(Path(scratch, "draft.toml"))

        pace, trials = _find_pace(config, _TROTS if len(anatomy.legs) == 4 else _PACES, seed)
    if not own:
        _write(urdf, _body_text(source, anatomy, urdf.parent, notes))
    _write(out, text(pace, path_from(out.parent, urdf)))
    told = tuple(notes.assumptions), tuple(notes.warnings), trials, source.chica_file
    return Started(out, urdf, source.hardware, body.leg_names, len(body.joint_names), *told)


def _starter(out: Path, hardware: str | None, seed: int) -> Started:
    base, name = base_config(hardware), hardware or "hexapod"
    body, trials = Body(base.body), try_out(base, seed)
    remarks = [
        f"Made by `robomdp init` for the bundled body, {base.body.urdf.name}.",
        "Add the sections and keys that you want to change.",
    ]
    positions = base.actions.model_dump(exclude_defaults=True)["positions"]
    tables = {"hardware": supply(base), "actions.positions": positions}
    _write(out, config_text(remarks, name, base, tables))
    assumed = ("The body is the bundled one. For your own, give a URDF, or --links and --hip.",)
    legs, joints = body.leg_names, len(body.joint_names)
    return Started(out, base.body.urdf, hardware, legs, joints, assumed, (), trials)


def _stand_up(
    source: Source, draft: Path, hints: Hints, mass_kg: float | None, notes: Notes
) -> tuple[Anatomy, Stance, Body]:
    """Leave the body in `draft`, as the simulators will have it."""
    if isinstance(source.body, Blueprint):
        _write(draft, source.body.urdf())
        anatomy = find_anatomy(read_robot(draft, notes), Hints(is_built=True), notes)
    else:
        anatomy = find_anatomy(read_robot(source.body, notes), hints, notes)
    anatomy = mend_body(anatomy, mass_kg, notes)

    def body(anatomy: Anatomy, angles_rad: dict[str, np.ndarray]) -> Body:
        _write(draft, urdf_text(anatomy, draft.parent))
        return Body(BodyConfig.model_validate({"urdf": draft, "legs": _legs(anatomy, angles_rad)}))

    neutral = body(anatomy, {name: leg.neutral_rad for name, leg in anatomy.legs.items()})
    stance = find_stance(anatomy, neutral, source.centred_rad, notes)
    anatomy = mend_limits(anatomy, stance.angles_rad, notes)
    return anatomy, stance, body(anatomy, stance.angles_rad)


def _body_text(source: Source, anatomy: Anatomy, folder: Path, notes: Notes) -> str:
    if isinstance(source.body, Blueprint) and not notes.is_mended:
        return source.body.urdf()
    return urdf_text(anatomy, folder)


def _find_pace(
    config: Callable[[Pace], Config], paces: Sequence[Pace], seed: int
) -> tuple[Pace, tuple[Trial, ...]]:
    tried = {}
    for pace in paces:
        tried[pace] = trials = try_out(config(pace), seed)
        if all(trial.walks and trial.speed_m_s > _BRISK * trial.ideal_m_s for trial in trials):
            return pace, trials
        if not all(trial.stands for trial in trials):
            break
    return max(tried.items(), key=lambda item: min((t.walks, t.speed_m_s) for t in item[1]))


def _legs(anatomy: Anatomy, angles_rad: dict[str, np.ndarray]) -> dict[str, dict[str, object]]:
    return {
        name: {
            "link": link_name(leg.parts[-1]),
            "foot_m": leg.foot.centre_m.round(5).tolist(),
            "stand_rad": angles_rad[name].tolist(),
        }
        for name, leg in anatomy.legs.items()
    }


def _merged(*layers: Tables) -> Tables:
    merged: Tables = {}
    for tables in layers:
        for heading, table in tables.items():
            merged[heading] = merged.get(heading, {}) | table
    return merged


def _check_arguments(out: Path, mass_kg: float | None, foot_m: Sequence[float] | None) -> None:
    if out.suffix.lower() != ".toml":
        raise ConfigError(f"--out is {out}. Give the name of a TOML file, such as my.toml.")
    if mass_kg is not None and not 0.01 <= mass_kg <= 500:
        raise ConfigError(f"--mass is {mass_kg:g} kg. Give one from 0.01 to 500 kg.")
    if foot_m is not None and not (len(foot_m) == 3 and 0.001 < np.linalg.norm(foot_m) < 2):
        raise ConfigError(f"--foot is {list(foot_m)}. Give X,Y,Z in m, within 2 m of the joint.")


def _require_free(path: Path, source: Path | None, force: bool) -> None:
    if path.is_dir() or (source and path.resolve() == source.resolve()):
        raise FileError(f"{path} is the input or a folder. Give --out another name.")
    if path.exists() and not force:
        raise FileError(f"{path} exists. Give --out another name, or --force to replace it.")


def _write(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")
