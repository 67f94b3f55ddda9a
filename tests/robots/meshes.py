"""The bundled hexapod, as a CAD exporter might have written it."""

import itertools

from robomdp.files import configs_folder

_FACES = "1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"
_EXTRAS = """
  <link name="base_link"/>
  <joint name="base" type="fixed"><parent link="base_link"/><child link="torso"/></joint>
  <joint name="neck" type="continuous"><parent link="torso"/><child link="head"/></joint>
  <link name="head">
    <inertial>
      <mass value="1e-4"/><inertia ixx="1e-8" iyy="1e-8" izz="9e-8" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><mesh filename="package://bug/meshes/head.dae"/></geometry></visual>
  </link>
</robot>
"""


def write_meshed_urdf(folder):
    """Its feet are meshes in a ROS package, its root has no mass, and its head is not a leg."""
    meshes = folder / "bug" / "meshes"
    urdf = folder / "bug" / "urdf" / "bug.urdf"
    meshes.mkdir(parents=True)
    urdf.parent.mkdir()
    corners = [f"v {x} {y} {z}" for x, y, z in itertools.product((-5, 5), repeat=3)]
    (meshes / "foot.obj").write_text(
        "\n".join([*corners, *(f"f {face}" for face in _FACES)]), newline="\n"
    )
    foot = '<mesh filename="package://bug/meshes/foot.obj" scale="0.001 0.001 0.001"/>'
    text = (configs_folder() / "hexapod.urdf").read_text()
    urdf.write_text(text.replace('<sphere radius="0.005"/>', foot).replace("</robot>", _EXTRAS))
    return urdf
