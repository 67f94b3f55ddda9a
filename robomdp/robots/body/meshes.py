"""Finding and reading the mesh files that a URDF names."""

import os
from pathlib import Path

import numpy as np

MAX_MESH_BYTES = 100_000_000
_MAX_STL_FACES = 200_000  # MuJoCo's limit
_STL_COMMENT_BYTES = 80  # a binary STL file has a comment, the number of faces, and the faces
_STL_HEADER_BYTES = 84
_STL_FACE_BYTES = 50
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_NEAR_FOLDERS = 3


def find_mesh(urdf: Path, name: str) -> Path | None:
    """Look beside the URDF and then in the folders above it, where a ROS package has its root.

    A package is often unpacked under another name. So in the folders nearest to the URDF, the
    path is also tried without its leading parts.
    """
    relative = Path(name.rpartition("://")[2].replace("\\", "/"))
    folders = urdf.absolute().parents
    shortened = [Path(*relative.parts[start:]) for start in range(1, len(relative.parts))]
    candidates = [folder / relative for folder in folders]
    candidates += [folder / path for path in shortened for folder in folders[:_NEAR_FOLDERS]]
    return next(filter(os.path.isfile, candidates), None)


def is_drawable(mesh: Path) -> bool:
    """Whether both engines can read the mesh: it is an OBJ or a binary STL file."""
    if mesh.suffix.lower() != ".stl":
        return mesh.suffix.lower() == ".obj"
    with mesh.open("rb") as file:
        header = file.read(_STL_HEADER_BYTES)
    faces = int.from_bytes(header[_STL_COMMENT_BYTES:], "little")
    is_binary = mesh.stat().st_size == _STL_HEADER_BYTES + _STL_FACE_BYTES * faces
    return is_binary and 0 < faces <= _MAX_STL_FACES


def load_triangles(mesh: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """`[vertex, 3]` and `[face, 3]`. Empty if the file is missing, too large or unreadable."""
    nothing = np.empty((0, 3)), np.empty((0, 3), int)
    if mesh is None or mesh.stat().st_size > MAX_MESH_BYTES:
        return nothing
    import trimesh

    try:
        scene = trimesh.load_scene(mesh, skip_materials=True)
        whole = (scene.convert_units("meters") if scene.units else scene).to_mesh()
    except Exception:  # each format's parser has errors of its own
        return nothing
    return np.array(whole.vertices).reshape(-1, 3), np.array(whole.faces).reshape(-1, 3)


def load_vertices(mesh: Path | None) -> np.ndarray:
    """The finite vertices of `load_triangles`."""
    vertices, _ = load_triangles(mesh)
    return vertices[np.isfinite(vertices).all(axis=1)]


def load_points(mesh: Path | None) -> np.ndarray:
    """As `load_vertices`, but points may repeat, and a binary STL file needs no slow import."""
    if mesh is None or mesh.suffix.lower() != ".stl" or not is_drawable(mesh):
        return load_vertices(mesh)
    corners = np.fromfile(mesh, _STL_FACE, offset=_STL_HEADER_BYTES)["corners"].reshape(-1, 3)
    return corners[np.isfinite(corners).all(axis=1)].astype(float)
