"""Expanding a xacro template to a URDF, with the `xacro` library and without ROS.

The library runs in a process of its own. It keeps global state and prints, and a template can
expand without end.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from xml.parsers.expat import ExpatError

from robomdp.errors import ConfigError
from robomdp.onboarding.ros.packages import PACKAGE_SCHEME, PackageFinder

MAX_SECONDS = 30


def expand_xacro(packages: PackageFinder, arguments: Mapping[str, str]) -> tuple[bytes, list[str]]:
    """The URDF for the file at `packages.path`, and the names of all arguments that it has."""
    path = packages.path
    request = {"path": path, "arguments": dict(arguments), "packages": packages.given}
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(request, default=str).encode(),
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            timeout=MAX_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        raise ConfigError(
            f"{path} takes longer to expand than the limit of {MAX_SECONDS} s. "
            "Look for a macro that calls itself."
        ) from None
    except subprocess.CalledProcessError as error:
        last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ConfigError(f"{path} cannot be expanded, since xacro crashed. {last_line}") from None
    reply = json.loads(done.stdout.splitlines()[-1])
    if "problem" in reply:
        raise ConfigError(f"{path} cannot be expanded: {reply['problem']}")
    return reply["urdf"].encode(), reply["arguments"]


class _Arguments(dict[str, str]):
    """Notes each name that xacro looks up, so that a misspelt argument can be reported."""

    def __init__(self, values: Mapping[str, str]) -> None:
        super().__init__(values)
        self.looked_up: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.looked_up.add(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self.looked_up.add(name)
        return super().__getitem__(name)


def _expand_here(packages: PackageFinder, arguments: _Arguments) -> dict[str, Any]:
    import xacro

    missing: set[str] = set()

    def find(package: str) -> str:
        # A missing package matters only if a file is read from it. Most only serve Gazebo.
        folder = packages.folder(package)
        if folder is None:
            missing.add(package)
        return folder.as_posix() if folder else f"{PACKAGE_SCHEME}{package}"

    # This is the module of ROS that xacro asks for `$(find package)`.
    index: Any = SimpleNamespace(get_package_share_directory=find)
    sys.modules["ament_index_python"] = sys.modules["ament_index_python.packages"] = index
    # From bytes, the XML parser takes the encoding that a file declares, and not the locale's.
    xacro.open = partial(open, mode="rb")
    try:
        document = xacro.process_file(str(packages.path), mappings=arguments)
    except Exception as error:  # an expression in the template can raise anything
        files = [file for file in xacro.filestack if file != str(packages.path)]
        where = f"in {files[-1]}, " if files else ""
        return {"problem": where + _explain(error, missing)}
    return {"urdf": document.documentElement.toxml(), "arguments": sorted(arguments.looked_up)}


def _explain(error: Exception, missing_packages: set[str]) -> str:
    from xacro.substitution_args import ArgException

    text = " ".join(str(error).split())
    for package in missing_packages:
        if f"{PACKAGE_SCHEME}{package}/" in text:
            return (
                f"it needs the package '{package}', which is not in the folders around it. "
                f"Put that beside the file's own package, or give --package {package}=FOLDER."
            )
    cause = error
    while getattr(cause, "exc", None):  # xacro wraps one error in another
        cause = cause.exc  # type: ignore[attr-defined]
    if isinstance(cause, ArgException):
        return f"its argument '{cause}' has no default. Give --arg {cause}=VALUE."
    if isinstance(cause, RecursionError):
        return "a macro or an include repeats itself without end. Correct the file."
    if isinstance(cause, ExpatError) and "unbound prefix" in text:
        return f'{text}. Add xmlns:xacro="http://www.ros.org/wiki/xacro" to <robot>.'
    return f"{text.rstrip('.')}. Correct the file."


def _main() -> None:
    request = json.load(sys.stdin)
    given = {name: Path(folder) for name, folder in request["packages"].items()}
    packages = PackageFinder(Path(request["path"]), given)
    reply = _expand_here(packages, _Arguments(request["arguments"]))
    print(f"\n{json.dumps(reply)}")  # on a line of its own, after whatever the template printed


if __name__ == "__main__":
    _main()
