"""Finding a ROS package without ROS, in the folders around a robot's file."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

PACKAGE_SCHEME = "package://"
_MANIFEST = "package.xml"
# A workspace holds repositories, and a repository holds packages.
_FOLDERS_ABOVE_PACKAGE = 2


class PackageFinder:
    """Finds the packages that the file at `path` names. `given` holds folders by package name."""

    def __init__(self, path: Path, given: Mapping[str, Path]) -> None:
        self.path = path.resolve()
        self.given = {name: folder.resolve() for name, folder in given.items()}
        self._found: dict[str, Path | None] = dict(self.given)

    def folder(self, package: str) -> Path | None:
        """The nearest folder whose package.xml, or else whose own name, says it is this package."""
        if package not in self._found:
            matches = (folder for folder in self._candidates(package) if _name(folder) == package)
            self._found[package] = next(matches, None)
        return self._found[package]

    def file(self, address: str) -> Path | None:
        """The file at a `package://NAME/PATH` address. None if it is missing."""
        if not address.startswith(PACKAGE_SCHEME):
            return None
        package, _, inside = address.removeprefix(PACKAGE_SCHEME).partition("/")
        folder = self.folder(package)
        # Unlike Path.is_file, this does not raise on a name that is too long.
        return folder / inside if folder and os.path.isfile(folder / inside) else None  # noqa: PTH113

    def _candidates(self, package: str) -> Iterator[Path]:
        above = list(self.path.parents)
        yield from above
        own_package = next((i for i, folder in enumerate(above) if _declared_name(folder)), 1)
        for folder in above[: own_package + _FOLDERS_ABOVE_PACKAGE + 1]:
            yield folder / package
            if len(folder.parts) > 2:  # the root and the folders in it hold unrelated things
                yield from _packages_below(folder)
        for prefix in _listed_folders("AMENT_PREFIX_PATH"):  # ROS 2
            yield prefix / "share" / package
        for folder in _listed_folders("ROS_PACKAGE_PATH"):  # ROS 1
            yield from (folder, folder / package)
            yield from _packages_below(folder)


def _packages_below(folder: Path) -> Iterator[Path]:
    for pattern in (f"*/{_MANIFEST}", f"*/*/{_MANIFEST}"):
        with suppress(OSError):
            yield from (manifest.parent for manifest in sorted(folder.glob(pattern)))


def _listed_folders(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _name(folder: Path) -> str | None:
    if not os.path.isdir(folder):  # noqa: PTH112
        return None
    return _declared_name(folder) or folder.name


def _declared_name(folder: Path) -> str | None:
    try:
        return ElementTree.parse(folder / _MANIFEST).findtext("name", "").strip()
    except (OSError, ValueError, LookupError, ElementTree.ParseError):
        return None
