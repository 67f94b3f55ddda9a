"""A run's settings and the files that they name, packed for workers on other machines."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle

from robomdp.errors import UserCodeError
from robomdp.robots.body.urdf import Urdf
from robomdp.workers.worker import RunSettings


def pickled(settings: RunSettings) -> bytes:
    """cloudpickle can also send a lambda, or a function defined in a notebook."""
    try:
        return cloudpickle.dumps(settings)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        raise UserCodeError(
            f"Your policy cannot be sent to workers ({error}). Give it as file.py:function."
        ) from error


@dataclass(frozen=True)
class JobBundle:
    settings: bytes
    urdf: bytes
    meshes: dict[str, bytes]  # by their file names in `urdf`
    sources: dict[str, bytes]  # by "file.py:function"

    @staticmethod
    def pack(settings: RunSettings) -> "JobBundle":
        assert settings.config
        urdf = Urdf(settings.config.body.urdf)
        robot = urdf.robot
        for link in robot.findall("link"):
            for visual in link.findall("visual"):  # large, and workers draw nothing
                link.remove(visual)
        names: dict[Path, str] = {}
        for mesh in robot.iter("mesh"):
            path = urdf.mesh_path(mesh.get("filename", ""))
            if path:
                mesh.set("filename", names.setdefault(path, f"{len(names)}-{path.name}"))
        return JobBundle(
            pickled(settings),
            urdf.to_xml().encode(),
            {name: path.read_bytes() for path, name in names.items()},
            {code: Path(code.rpartition(":")[0]).read_bytes() for code in settings.user_functions},
        )

    def unpack(self, folder: Path) -> RunSettings:
        """Write the files into the folder, and return settings that refer to them there."""
        settings: RunSettings = pickle.loads(self.settings)
        assert settings.config
        for name, content in {"robot.urdf": self.urdf, **self.meshes}.items():
            (folder / name).write_bytes(content)
        new_names: dict[str | None, str] = {}
        for number, (code, source) in enumerate(self.sources.items()):
            (folder / f"{number}.py").write_bytes(source)
            new_names[code] = f"{folder / str(number)}.py:{code.rpartition(':')[2]}"
        body = settings.config.body
        reward = settings.config.reward
        changes = {
            "body": body.model_copy(update={"urdf": folder / "robot.urdf"}),
            "reward": reward.model_copy(update={"function": new_names.get(reward.function)}),
            "features": {name: new_names[code] for name, code in settings.config.features.items()},
        }
        policy = settings.policy
        if isinstance(policy, str):
            policy = new_names.get(policy, policy)
        return replace(settings, config=settings.config.model_copy(update=changes), policy=policy)
