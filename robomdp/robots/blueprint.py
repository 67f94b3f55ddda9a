"""A URDF from a few measurements, with the conventions and names of configs/hexapod.urdf."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from robomdp.display import Displayable
from robomdp.errors import ConfigError

JOINTS = ("hip", "knee", "ankle")
_TORSO_MASS_FRACTION = 0.5  # of the robot's mass
_LINK_MASS_FRACTIONS = {"coxa": 0.375, "femur": 0.375, "tibia": 0.25}  # of a leg's mass
_HEADER = """<?xml version="1.0"?>
<!--
  Built by robomdp from link lengths and hip positions. x is forward, y left, z up; units are m, kg
  and rad. With every joint at zero, femurs are level and tibias upright. Positive angles swing a
  leg forward (hip), raise it (knee) and move the foot outward (ankle).
-->
<robot name="walker">
  <material name="shell"><color rgba="0.95 0.55 0.1 1"/></material>
  <material name="servo"><color rgba="0.22 0.24 0.28 1"/></material>
  <material name="strut"><color rgba="0.25 0.5 0.8 1"/></material>
"""


@dataclass(frozen=True, repr=False)
class Hip(Displayable):
    """Where a leg is mounted on the torso, and which way it points.

    Attributes:
        x_m: The distance forward of the torso's centre, in m.
        y_m: The distance to the left of the torso's centre, in m.
        yaw_rad: The direction of the leg, in rad: 0 is forward and π/2 is left.
        z_m: The height above the torso's centre, in m.

    Example:
        >>> import math
        >>> import robomdp
        >>> robomdp.Hip(0.1, 0.06, math.radians(60))
        Hip
        position   0.1 m forward, 0.06 m left, 0 m up
        direction  60° left of forward
    """

    x_m: float
    y_m: float
    yaw_rad: float
    z_m: float = 0.0

    def overview(self) -> dict[str, object]:
        """The position in m, and the direction in degrees."""
        return {
            "position": f"{self.x_m:g} m forward, {self.y_m:g} m left, {self.z_m:g} m up",
            "direction": f"{math.degrees(self.yaw_rad):.4g}° left of forward",
        }


@dataclass(frozen=True, repr=False)
class Blueprint(Displayable):
    """The measurements of a robot whose legs each have a coxa, a femur and a tibia.

    Pass it to `init` in place of a URDF. The right side is the mirror image of the left.

    Attributes:
        coxa_m: The distance from the hip's axis to the knee's axis, in m.
        femur_m: The distance from the knee's axis to the ankle's axis, in m.
        tibia_m: The distance from the ankle's axis to the foot, in m.
        left_hips: The 2 to 6 hips of the left side, in any order.
        mass_kg: The mass of the whole robot, in kg.
        limits_rad: The lower and upper limit of the hip, the knee and the ankle, in rad.

    Example:
        >>> import robomdp
        >>> hips = robomdp.outward_hip(0.1, 0.06), robomdp.outward_hip(-0.1, 0.06)
        >>> blueprint = robomdp.Blueprint(0.04, 0.06, 0.09, hips)
        >>> list(blueprint.hips)
        ['left_front', 'left_rear', 'right_front', 'right_rear']
    """

    coxa_m: float
    femur_m: float
    tibia_m: float
    left_hips: tuple[Hip, ...]
    mass_kg: float = 2.0
    limits_rad: tuple[tuple[float, float], ...] = ((-1, 1),) * 3

    def __post_init__(self) -> None:
        sizes = [("coxa", self.coxa_m), ("femur", self.femur_m), ("tibia", self.tibia_m)]
        sizes += [("y of a left hip", hip.y_m) for hip in self.left_hips]
        for name, size_m in sizes:
            if not 0.001 <= size_m <= 2:
                raise ConfigError(f"The {name} is {size_m:g} m. Give one from 0.001 to 2 m.")
        if not 0.01 <= self.mass_kg <= 500:
            raise ConfigError(f"The mass is {self.mass_kg:g} kg. Give one from 0.01 to 500 kg.")
        if not 2 <= len(self.left_hips) <= 6:
            raise ConfigError(f"There are {len(self.left_hips)} hips on a side. Give 2 to 6.")

    @property
    def hips(self) -> dict[str, Hip]:
        """Every hip by the name of its leg: the left side from the front, and then the right."""
        left = sorted(self.left_hips, key=lambda hip: -hip.x_m)
        right = [Hip(hip.x_m, -hip.y_m, -hip.yaw_rad, hip.z_m) for hip in left]
        return {
            f"{side}_{row}": hip
            for side, hips in (("left", left), ("right", right))
            for row, hip in zip(row_names(len(hips)), hips, strict=True)
        }

    def overview(self) -> dict[str, object]:
        """The lengths of the links, the mass, and the hips of the left side."""
        rows: dict[str, object] = {
            "links": f"coxa {self.coxa_m:g} m, femur {self.femur_m:g} m, tibia {self.tibia_m:g} m",
            "mass": f"{self.mass_kg:g} kg",
        }
        for leg, hip in self.hips.items():
            if leg.startswith("left"):
                rows[leg] = "; ".join(map(str, hip.overview().values()))
        return rows

    def urdf(self) -> str:
        """The text of a URDF file for this robot. Its links are boxes, and its feet are spheres."""
        legs = [self._leg_xml(name, hip) for name, hip in self.hips.items()]
        return "\n".join([_HEADER, self._torso_xml(), *legs, "</robot>\n"])

    @property
    def _thickness_m(self) -> float:
        """The width of a femur. The widths of the other links are multiples of it."""
        return (self.femur_m + self.tibia_m) / 8

    def _torso_xml(self) -> str:
        front_m = max(hip.x_m for hip in self.left_hips)
        rear_m = min(hip.x_m for hip in self.left_hips)
        width_m = 2 * max(hip.y_m for hip in self.left_hips)
        centre_m = ((front_m + rear_m) / 2, 0, 0)
        box_m = (front_m - rear_m + self._thickness_m / 2, width_m, 2 * self._thickness_m)
        mass_kg = self.mass_kg * _TORSO_MASS_FRACTION
        return _link_xml("torso", mass_kg, centre_m, box_m, "shell", _box_xml(centre_m, box_m))

    def _leg_xml(self, leg: str, hip: Hip) -> str:
        width_m = self._thickness_m
        leg_kg = self.mass_kg * (1 - _TORSO_MASS_FRACTION) / len(self.hips)

        def joint(
            index: int,
            parent: str,
            child: str,
            origin_m: Sequence[float],
            yaw_rad: float,
            axis: str,
        ) -> str:
            lower, upper = self.limits_rad[index]
            return (
                f'  <joint name="{leg}_{JOINTS[index]}" type="revolute">\n'
                f'    <parent link="{parent}"/><child link="{child}"/>\n'
                f'    <origin xyz="{_text(origin_m)}" rpy="0 0 {yaw_rad:.7g}"/>'
                f'<axis xyz="{axis}"/>\n'
                f'    <limit lower="{lower:.6g}" upper="{upper:.6g}" effort="0" velocity="0"/>\n'
                "  </joint>\n"
            )

        coxa = _link_xml(
            f"{leg}_coxa",
            leg_kg * _LINK_MASS_FRACTIONS["coxa"],
            centre_m=(self.coxa_m / 2, 0, 0),
            box_m=(self.coxa_m, 1.4 * width_m, 1.6 * width_m),
            material="servo",
        )
        femur = _link_xml(
            f"{leg}_femur",
            leg_kg * _LINK_MASS_FRACTIONS["femur"],
            centre_m=(self.femur_m / 2, 0, 0),
            box_m=(self.femur_m, width_m, width_m),
            material="strut",
        )
        tibia = _link_xml(
            f"{leg}_tibia",
            leg_kg * _LINK_MASS_FRACTIONS["tibia"],
            centre_m=(0, 0, -self.tibia_m / 2),
            box_m=(0.6 * width_m, 0.6 * width_m, self.tibia_m),
            material="servo",
            collision=_shape_xml((0, 0, -self.tibia_m), f'<sphere radius="{width_m / 4:.6g}"/>'),
        )
        # On both sides, a positive hip angle swings the leg forward.
        hip_axis = "0 0 -1" if hip.y_m > 0 else "0 0 1"
        elements = [
            joint(0, "torso", f"{leg}_coxa", (hip.x_m, hip.y_m, hip.z_m), hip.yaw_rad, hip_axis),
            coxa,
            joint(1, f"{leg}_coxa", f"{leg}_femur", (self.coxa_m, 0, 0), 0, "0 -1 0"),
            femur,
            joint(2, f"{leg}_femur", f"{leg}_tibia", (self.femur_m, 0, 0), 0, "0 -1 0"),
            tibia,
        ]
        return "".join(elements)


def row_names(count: int) -> tuple[str, ...]:
    """The names of the legs on one side, from the front."""
    names = {1: ("middle",), 2: ("front", "rear"), 3: ("front", "middle", "rear")}
    return names.get(count) or tuple(str(row + 1) for row in range(count))


def outward_hip(x_m: float, y_m: float) -> Hip:
    """A left hip whose leg points away from the torso's centre.

    Args:
        x_m: The distance forward of the torso's centre, in m.
        y_m: The distance to the left of the torso's centre, in m.

    Returns:
        The hip. Its direction is kept between 45° and 135° from straight ahead.

    Example:
        >>> import math
        >>> import robomdp
        >>> math.degrees(robomdp.outward_hip(0, 0.08).yaw_rad)
        90.0
    """
    return Hip(x_m, y_m, min(max(math.atan2(y_m, x_m), math.pi / 4), 3 * math.pi / 4))


def _link_xml(
    name: str,
    mass_kg: float,
    centre_m: Sequence[float],
    box_m: Sequence[float],
    material: str,
    collision: str = "",
) -> str:
    """A link that looks like a box, and has the inertia of a uniform one."""
    x, y, z = (mass_kg * side**2 / 12 for side in box_m)
    return (
        f'  <link name="{name}">\n'
        "    <inertial>\n"
        f'      <origin xyz="{_text(centre_m)}"/><mass value="{mass_kg:.6g}"/>\n'
        f'      <inertia ixx="{y + z:.3e}" iyy="{x + z:.3e}" izz="{x + y:.3e}"'
        ' ixy="0" ixz="0" iyz="0"/>\n'
        "    </inertial>\n"
        f'    <visual>{_box_xml(centre_m, box_m)}<material name="{material}"/></visual>\n'
        + (f"    <collision>{collision}</collision>\n" if collision else "")
        + "  </link>\n"
    )


def _box_xml(centre_m: Sequence[float], box_m: Sequence[float]) -> str:
    return _shape_xml(centre_m, f'<box size="{_text(box_m)}"/>')


def _shape_xml(centre_m: Sequence[float], geometry: str) -> str:
    return f'<origin xyz="{_text(centre_m)}"/><geometry>{geometry}</geometry>'


def _text(numbers: Sequence[float]) -> str:
    return " ".join(f"{number:.6g}" for number in numbers)
