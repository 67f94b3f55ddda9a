"""A URDF and its meshes as messages. Neither side lets the other learn or choose a path."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from robomdp.errors import ServiceError
from robomdp.robots.body.urdf import Urdf
from robomdp.service.limits import MAX_BODY_BYTES
from robomdp.service.v1 import robomdp_pb2 as pb

_URDF_NAME = "robot.urdf"
_MESH_NAME = re.compile(r"mesh-\d{1,5}\.(stl|obj|dae|ply|glb)")
_PIECE_BYTES = 1 << 20


def write_body(path: Path) -> Iterator[pb.BodyFile]:
    """Meshes that are missing, or past the limit of size, are left out."""
    urdf = Urdf(path)
    names: dict[Path | None, str] = {}
    size = len(urdf.data)
    for mesh in urdf.robot.iter("mesh"):
        file = urdf.mesh_path(mesh.get("filename", ""))
        if file and file not in names:
            name = f"mesh-{len(names)}{file.suffix.lower()}"
            if _MESH_NAME.fullmatch(name) and size + file.stat().st_size < MAX_BODY_BYTES:
                names[file] = name
                size += file.stat().st_size
        mesh.set("filename", names.get(file, ""))
    yield from _pieces(_URDF_NAME, urdf.to_xml().encode())
    for file, name in names.items():
        assert file
        yield from _pieces(name, file.read_bytes())


def _pieces(name: str, content: bytes) -> Iterator[pb.BodyFile]:
    for start in range(0, len(content), _PIECE_BYTES):
        yield pb.BodyFile(name=name, piece=content[start : start + _PIECE_BYTES])


def read_body(pieces: Iterable[pb.BodyFile], folder: Path) -> Path:
    """Write the files into an empty folder, and return the URDF's path."""
    size = 0
    for piece in pieces:
        size += len(piece.piece)
        if size > MAX_BODY_BYTES or not (
            piece.name == _URDF_NAME or _MESH_NAME.fullmatch(piece.name)
        ):
            raise ServiceError("The server's body is too large or malformed. Give its --config.")
        with (folder / piece.name).open("ab") as file:
            file.write(piece.piece)
    urdf = Urdf(folder / _URDF_NAME)
    for mesh in urdf.robot.iter("mesh"):
        if not _MESH_NAME.fullmatch(mesh.get("filename", "")):
            mesh.set("filename", "")
    urdf.path.write_text(urdf.to_xml(), encoding="utf-8")
    return urdf.path
