"""How fast and how steadily do other bodies walk, after `init` and then `learn`?

python -m benchmarks.bodies [FILE ...] [--released ../released] [--seeds N] [--engine mujoco]

Each FILE is a URDF or a xacro file. Without any, the bodies are generated ones of many conventions.
Speeds are the true ones, when the robot is asked for top speed forward. Support and falls are those
of the learned policy. `init` runs once for each body, and `learn` once for each seed.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from xml.etree import ElementTree

import numpy as np

import robomdp
from benchmarks.released import in_checkout

ENGINES = ["mujoco", "pybullet"]
COLUMNS = (
    *("Body", "Slowest servo, rad/s", "Engine", "Tuned, m/s", "Learned, m/s", "Supported", "Falls"),
    *("Released, m/s", "Ratio"),
)
TRIAL_STEPS = 100
RUN_STEPS = 100
Vector = tuple[float, float, float]
X = (1, 0, 0)
Y = (0, 1, 0)
Z = (0, 0, 1)


@dataclass(frozen=True)
class Walker:
    """A generated robot.

    A left leg is drawn along its own x axis. Each item of `leg` holds the axis of a joint, and the
    vector to the end of the link that the joint turns.
    """

    hips: tuple[Vector, ...]  # x and y in m, and yaw in degrees
    leg: tuple[tuple[Vector, Vector], ...]
    mass_kg: float = 2.0
    limit: str = 'lower="-1.4" upper="1.4" effort="0" velocity="0"'  # if empty, it is continuous
    metre: float = 1.0  # the length of a metre in the file's unit
    root_rpy: str = ""  # if given, the torso has this orientation on a root link without mass
    others: tuple[tuple[Vector, tuple[tuple[Vector, Vector], ...]], ...] = ()  # (hip, limb) pairs
    has_placeholders: bool = False  # every mass and moment is 1, and the meshes are missing

    def urdf(self) -> str:
        x, y, _ = np.abs(self.hips).max(axis=0)
        parts = [self._link("trunk", self.mass_kg / 2, (0, 0, 0), (2 * x, 2 * y, 0.4 * y))]
        if self.root_rpy:
            parts += ['<link name="base_footprint"/>']
            parts += [self._joint("base_footprint", "trunk", (0, 0, 0.15), self.root_rpy)]
        limbs = [(hip, self.leg) for hip in self.hips] + list(self.others)
        link_kg = self.mass_kg / 2 / len(self.hips) / len(self.leg)
        for number, ((x, y, yaw), limb) in enumerate(limbs):
            parent = f"mount{number}"
            mirror = np.array([1, -1 if y < 0 else 1, 1])
            parts += [f'<link name="{parent}"/>']
            parts += [self._joint("trunk", parent, (x, y, 0), f"0 0 {math.radians(yaw)}")]
            link_end = np.zeros(3)
            for depth, (axis, end) in enumerate(limb):
                name = f"limb{number}_{depth}"
                parts += [self._joint(parent, name, link_end, "0 0 0", axis)]
                link_end = mirror * end
                sides = np.abs(end) + 0.08 * np.linalg.norm(end)
                parts += [self._link(name, link_kg, link_end / 2, sides)]
                parent = name
            parts += [f'<link name="tip{number}"/>']
            parts += [self._joint(parent, f"tip{number}", link_end, "0 0 0")]
        return "\n".join(['<robot name="walker">', *parts, "</robot>"])

    def _link(self, name: str, kg: float, centre: object, sides: object) -> str:
        squares = np.square(sides) * self.metre**2 * kg / 12
        ixx, iyy, izz = (1, 1, 1) if self.has_placeholders else squares.sum() - squares
        origin = f'<origin xyz="{self._text(centre)}"/>'
        solid = f'<box size="{self._text(sides)}"/>'
        if self.has_placeholders:
            kg = 1
            solid = f'<mesh filename="package://lost/meshes/{name}.dae"/>'
        return (
            f'<link name="{name}"><inertial>{origin}<mass value="{kg}"/>'
            f'<inertia ixx="{ixx}" iyy="{iyy}" izz="{izz}" ixy="0" ixz="0" iyz="0"/></inertial>'
            f"<visual>{origin}<geometry>{solid}</geometry></visual></link>"
        )

    def _joint(
        self, parent: str, child: str, at: object, rpy: str, axis: Vector | None = None
    ) -> str:
        kind = "fixed" if axis is None else "revolute" if self.limit else "continuous"
        turning = f'<axis xyz="{" ".join(map(str, axis))}"/><limit {self.limit}/>' if axis else ""
        return (
            f'<joint name="to_{child}" type="{kind}"><parent link="{parent}"/>'
            f'<child link="{child}"/><origin xyz="{self._text(at)}" rpy="{rpy}"/>{turning}</joint>'
        )

    def _text(self, lengths_m: object) -> str:
        return " ".join(f"{length:.6g}" for length in np.multiply(lengths_m, self.metre))


def mirrored(*left: Vector) -> tuple[Vector, ...]:
    return (*left, *((x, -y, -yaw) for x, y, yaw in left))


def radial(legs: int, radius_m: float) -> tuple[Vector, ...]:
    angles = np.arange(legs) * 2 * np.pi / legs
    return tuple((radius_m * np.cos(a), radius_m * np.sin(a), np.degrees(a)) for a in angles)


STRAIGHT = (Z, (0.04, 0, 0)), (Y, (0.08, 0, 0)), (Y, (0.12, 0, 0))
BENT = (Z, (0.04, 0.01, -0.01)), (Y, (0.06, 0, 0.02)), (Y, (0.02, -0.01, -0.12))
UPRIGHT = (X, (0, 0.04, 0)), (Y, (0, 0, -0.11)), (Y, (0, 0, -0.12))
HEAD = (0.14, 0, 0), ((Z, (0.01, 0, 0.02)), (Y, (0.03, 0, 0)))
TAIL = (-0.13, 0, 180), ((Z, (0.08, 0, 0)), (Y, (0.08, 0, 0)), (Y, (0.07, 0, 0.02)))
JAWS = [(hip, ((Y, (0.02, 0, 0)), (Z, (0.04, 0, 0)))) for hip in mirrored((0.13, 0.02, 0))]
SIX = mirrored((0.11, 0.05, 50), (0, 0.07, 90), (-0.11, 0.05, 130))
ANT = Walker(SIX, BENT, others=(HEAD, TAIL, *JAWS), root_rpy="0 0 1.570796")

BODIES = {
    "ant: head, jaws and tail, y forward": ANT,
    "CAD export: mm, y up, placeholders": Walker(
        SIX, STRAIGHT, limit="", metre=1000, root_rpy="-1.570796 0 0", has_placeholders=True
    ),
    "a middle leg missing": Walker(SIX[:1] + SIX[2:], BENT),
    "a front leg missing": Walker(SIX[1:], BENT),
    "two joints a leg": Walker(
        mirrored((0.08, 0.04, 90), (0, 0.04, 90), (-0.08, 0.04, 90)),
        ((Z, (0.03, 0, 0)), (Y, (0.05, 0, -0.06))),
        mass_kg=0.5,
    ),
    "spider: eight legs of four joints": Walker(
        mirrored((0.15, 0.08, 40), (0.05, 0.1, 75), (-0.05, 0.1, 105), (-0.15, 0.08, 140)),
        (*STRAIGHT, (Y, (0.09, 0, 0))),
        mass_kg=5,
    ),
    "radial, six legs": Walker(radial(6, 0.08), STRAIGHT, limit='lower="-2" upper="2"'),
    "radial, five legs": Walker(radial(5, 0.08), BENT),
    "crawler: four legs": Walker(mirrored((0.06, 0.06, 45), (-0.06, 0.06, 135)), BENT, mass_kg=1),
    "dog": Walker(mirrored((0.12, 0.05, 0), (-0.12, 0.05, 0)), UPRIGHT, limit=""),
    "dog, two joints a leg": Walker(
        mirrored((0.12, 0.08, 0), (-0.12, 0.08, 0)), UPRIGHT[1:], limit=""
    ),
}
BODIES["a quarter the size"] = replace(ANT, metre=0.25, mass_kg=0.04, others=())
BODIES["five times the size"] = replace(ANT, metre=5, mass_kg=150, others=())


def learned_speeds(urdf: str, engines: list[str], steps: int, seeds: int) -> dict[str, float]:
    """The mean speed in m/s that `init` and `learn` give on each engine. It runs in the release."""
    with tempfile.TemporaryDirectory() as scratch:
        config = robomdp.init(urdf, out=Path(scratch, "robot.toml")).config
        return {
            engine: fmean(trial.speed for trial in learned_trials(config, engine, steps, seeds))
            for engine in engines
        }


def learned_trials(config: Path, engine: str, steps: int, seeds: int) -> list:
    """A run of the learned policy for each seed."""
    trials = []
    for seed in range(seeds):
        out = config.with_name(f"{engine}-{seed}")
        robomdp.learn(out, steps, robot=engine, config=config, trial_steps=TRIAL_STEPS, seed=seed)
        policy = out / "policy.npz"
        trials.append(robomdp.run(policy, robot=engine, config=config, steps=RUN_STEPS, seed=seed))
    return trials


def plain_urdf(path: Path, folder: Path) -> Path:
    """A copy with any xacro expanded and every mesh's full path, which the release can read."""
    from robomdp.onboarding.diagnostics import Diagnostics
    from robomdp.onboarding.ros.packages import PackageFinder
    from robomdp.onboarding.urdf_import import open_urdf

    packages = PackageFinder(path, {})
    urdf = open_urdf(path, packages, {}, Diagnostics())
    for mesh in urdf.robot.iter("mesh"):
        name = mesh.get("filename", "")
        mesh.set("filename", str(packages.file(name) or urdf.mesh_path(name) or name))
    ElementTree.indent(urdf.robot)
    copy = folder / "plain.urdf"
    copy.write_text(urdf.to_xml(), encoding="utf-8")
    return copy


def rows(path: Path, folder: Path, given: argparse.Namespace) -> Iterator[list[object]]:
    """One row for each engine."""
    steps = 30 if given.quick else 500
    engines = [given.engine] if given.engine else ENGINES
    released = {}
    if given.released:
        urdf = str(plain_urdf(path, folder))
        released = in_checkout(given.released, learned_speeds, urdf, engines, steps, given.seeds)
    result = robomdp.init(path, out=folder / "robot.toml")
    for warning in result.warnings:
        print(f"{path.name}: {warning}", file=sys.stderr)
    servo = robomdp.load_config(result.config).servo
    speeds_rad_s = [table.max_speed_rad_s for table in (servo, *servo.joints.values())]
    for engine in engines:
        scripted = next(trial for trial in result.trials if trial.engine == engine)
        learned = learned_trials(result.config, engine, steps, given.seeds)
        learned_m_s = fmean(trial.speed for trial in learned)
        yield [
            f"{min(filter(None, speeds_rad_s)):.3g}",
            engine,
            f"{scripted.speed_m_s:.3f}" + ("" if result.tuned else " (not tuned)"),
            f"{learned_m_s:.3f}",
            f"{fmean(trial.supported for trial in learned):.1%}",
            sum(trial.falls for trial in learned),
            f"{released[engine]:.3f}" if released else "",
            f"{learned_m_s / released[engine]:.2f}" if released else "",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="URDF or xacro files")
    parser.add_argument("--released", type=Path, help="a checkout of the release to compare with")
    parser.add_argument("--engine", choices=ENGINES, help="by default, both")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--quick", action="store_true")
    given = parser.parse_args()
    print("| " + " | ".join(COLUMNS) + " |")
    print("|---" * len(COLUMNS) + "|")
    generated = list(BODIES)[: 1 if given.quick else None]
    for body in given.files or generated:
        with tempfile.TemporaryDirectory() as scratch:
            path = body if given.files else Path(scratch, "generated.urdf")
            if not given.files:
                path.write_text(BODIES[body].urdf())
            for row in rows(path, Path(scratch), given):
                print("| " + " | ".join(map(str, [body, *row])) + " |", flush=True)


if __name__ == "__main__":
    main()
