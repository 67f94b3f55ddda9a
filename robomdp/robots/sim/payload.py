"""The payload, as one more link of the URDF, which every engine and renderer then loads."""

from xml.etree.ElementTree import SubElement

from robomdp.config.simulation import SimulationConfig
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.urdf import Urdf

_NAME = "robomdp payload"
_DENSITY_KG_M3 = 3000  # about that of a battery
_COLOUR = "0.2 0.6 0.3 1"


def loaded_urdf(body: Body, simulation: SimulationConfig) -> Urdf:
    """The body's URDF with any payload, and with mesh paths that are valid from any folder."""
    urdf = Urdf(body.urdf)
    for mesh in urdf.robot.iter("mesh"):
        name = mesh.get("filename", "")
        path = urdf.mesh_path(name)
        mesh.set("filename", str(path.absolute() if path else name))
    if simulation.payload_kg:
        _add_payload(urdf, simulation.payload_kg, simulation.payload_offset_m)
    return urdf


def _add_payload(urdf: Urdf, mass_kg: float, offset_m: tuple[float, float, float]) -> None:
    """Fix a solid cube to the root link. It collides with nothing."""
    children = {joint.child for joint in urdf.joints}
    torso = next(name for name in urdf.link_names if name not in children)
    joint = SubElement(urdf.robot, "joint", name=_NAME, type="fixed")
    SubElement(joint, "parent", link=torso)
    SubElement(joint, "child", link=_NAME)
    SubElement(joint, "origin", xyz=" ".join(map(str, offset_m)))

    side_m = (mass_kg / _DENSITY_KG_M3) ** (1 / 3)
    moment = str(mass_kg * side_m**2 / 6)
    link = SubElement(urdf.robot, "link", name=_NAME)
    inertial = SubElement(link, "inertial")
    SubElement(inertial, "mass", value=str(mass_kg))
    SubElement(inertial, "inertia", ixx=moment, iyy=moment, izz=moment, ixy="0", ixz="0", iyz="0")
    visual = SubElement(link, "visual")
    SubElement(SubElement(visual, "geometry"), "box", size=f"{side_m} {side_m} {side_m}")
    SubElement(SubElement(visual, "material", name=_NAME), "color", rgba=_COLOUR)
