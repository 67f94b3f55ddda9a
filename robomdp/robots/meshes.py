"""Finding the mesh files that a URDF names."""

from pathlib import Path


def find_mesh(urdf: Path, name: str) -> Path | None:
    """Look beside the URDF and then in the folders above it, where a ROS package has its root."""
    relative = name.rpartition("://")[2]
    candidates = (folder / relative for folder in urdf.absolute().parents)
    return next(filter(Path.is_file, candidates), None)
