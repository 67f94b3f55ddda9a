"""Finding the mesh files that a URDF names."""

import os
from pathlib import Path

_MAX_STL_FACES = 200_000  # MuJoCo's limit
_STL_COMMENT_BYTES = 80  # a binary STL file has a comment, the number of faces, and the faces
_STL_HEADER_BYTES = 84
_STL_FACE_BYTES = 50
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
