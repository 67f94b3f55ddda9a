"""A plan and the files that it names, packed for machines that share no folder with this one."""

import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle

from robomdp.errors import UserCodeError
from robomdp.robots.body.urdf import Urdf
from robomdp.workers.worker import RunSettings


def pickled(plan: RunSettings) -> bytes:
    """A lambda, or a function typed into a notebook, goes along with what it refers to."""
    try:
        return cloudpickle.dumps(plan)
    except (pickle.PicklingError, TypeError, ValueError) as error:
        raise UserCodeError(
            f"Your policy cannot be sent to workers ({error}). Give it as file.py:function."
        ) from error


def user_code_of(plan: RunSettings) -> list[str]:
    """Every "file.py:function" that the plan names."""
    named: list[object] = [plan.policy]
    if plan.config:
        named += [plan.config.reward.function, *plan.config.features.values()]
    return [code for code in named if isinstance(code, str) and ".py:" in code]


@dataclass(frozen=True)
class JobBundle:
    plan: bytes
    urdf: bytes
    meshes: dict[str, bytes]  # by the names that `urdf` gives them
    sources: dict[str, bytes]  # by "file.py:function"

    @staticmethod
    def pack(plan: RunSettings) -> "JobBundle":
        assert plan.config
        urdf = Urdf(plan.config.body.urdf)
        robot = urdf.robot
        for link in robot.findall("link"):
            for visual in link.findall("visual"):  # large, and nobody watches
                link.remove(visual)
        names: dict[Path, str] = {}
        for mesh in robot.iter("mesh"):
            if path := urdf.mesh_path(mesh.get("filename", "")):
                mesh.set("filename", names.setdefault(path, f"{len(names)}-{path.name}"))
        return JobBundle(
            pickled(plan),
            urdf.to_xml().encode(),
            {name: path.read_bytes() for path, name in names.items()},
            {code: Path(code.rpartition(":")[0]).read_bytes() for code in user_code_of(plan)},
        )

    def unpack(self, folder: Path) -> RunSettings:
        """Write the files into the folder, and return a plan that names them there."""
        plan: RunSettings = pickle.loads(self.plan)
        assert plan.config
        for name, content in {"robot.urdf": self.urdf, **self.meshes}.items():
            (folder / name).write_bytes(content)
        moved: dict[str | None, str] = {}
        for number, (code, source) in enumerate(self.sources.items()):
            (folder / f"{number}.py").write_bytes(source)
            moved[code] = f"{folder / str(number)}.py:{code.rpartition(':')[2]}"
        body, reward = plan.config.body, plan.config.reward
        changes = {
            "body": body.model_copy(update={"urdf": folder / "robot.urdf"}),
            "reward": reward.model_copy(update={"function": moved.get(reward.function)}),
            "features": {name: moved[code] for name, code in plan.config.features.items()},
        }
        policy = (
            moved.get(plan.policy, plan.policy) if isinstance(plan.policy, str) else plan.policy
        )
        return replace(plan, config=plan.config.model_copy(update=changes), policy=policy)
