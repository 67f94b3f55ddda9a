"""Finding the mesh files that a URDF names."""

import os
from pathlib import Path

_MAX_STL_FACES = 200_000  # MuJoCo's limit
_NEAR_FOLDERS = 3


def find_mesh(urdf: Path, name: str) -> Path | None:
    """Look beside the URDF and then in the folders above it, where a ROS package has its root.

    A package is often unpacked under another name, so near the URDF any tail of the path will do.
    """
    relative = Path(name.rpartition("://")[2].replace("\\", "/"))
    folders = urdf.absolute().parents
    tails = [Path(*relative.parts[start:]) for start in range(1, len(relative.parts))]
    candidates = [folder / relative for folder in folders]
    candidates += [folder / tail for tail in tails for folder in folders[:_NEAR_FOLDERS]]
    return next(filter(os.path.isfile, candidates), None)


def is_drawable(mesh: Path) -> bool:
    """Both engines read OBJ and binary STL, whose header counts its faces of 50 bytes."""
    if mesh.suffix.lower() != ".stl":
        return mesh.suffix.lower() == ".obj"
    with mesh.open("rb") as file:
        faces = int.from_bytes(file.read(84)[80:], "little")
    return 0 < faces <= _MAX_STL_FACES and mesh.stat().st_size == 84 + 50 * faces
