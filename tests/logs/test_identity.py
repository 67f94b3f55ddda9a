"""A log knows which robot made it."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import robomdp
from robomdp import estimate, load_model
from robomdp.config import load_config
from robomdp.errors import ConfigError, MismatchError
from robomdp.exporting.export import export
from robomdp.files import configs_folder
from robomdp.logs.identity import Identity
from robomdp.logs.pooling.robots import files_of_robot
from robomdp.logs.reader import open_log
from robomdp.robots.interface import RobotInfo
from robomdp.task.task import Task
from tests.boards import rigid_servos
from tests.estimation.logs import HEADER, cart, write

STORED = Path(__file__).parents[1] / "stored" / "version_1"
URDF = (configs_folder() / "hexapod.urdf").read_text()
MUJOCO = RobotInfo("mujoco", 1, is_hardware=False)
BOARD = RobotInfo("/dev/ttyACM0", 1, is_hardware=True, device="robomdp-E661")


def header(robot=MUJOCO, **config):
    return Task(load_config({"extends": "servo2040"} | config)).describe(robot).header


def difference(first, second):
    return first.robot_identity.difference(second.robot_identity)


def as_stored_before(header):
    return header.model_copy(update={"identity": None})


def body(folder, text):
    (folder / "mine.urdf").write_text(text)
    return {"urdf": str(folder / "mine.urdf")}


def heavy(folder):
    return body(folder, re.sub(r'(?<=mass value=")[^"]+', lambda kg: str(8 * float(kg[0])), URDF))


def board(serial):
    identity = Identity(kind="hardware", driver="chica", device=serial and f"chica-{serial}")
    return HEADER.model_copy(update={"identity": identity})


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A sound robot's 30 steps in two files, and then 20 of one with two dead legs."""
    folder = tmp_path_factory.mktemp("mixed")
    dead = {"simulation": {"disabled_legs": ["left_front", "right_rear"]}}
    for seed, (config, steps) in enumerate([({}, 15), ({}, 15), (dead, 20)]):
        robomdp.run("random", robot="mujoco", config=config, steps=steps, seed=seed, log=folder)
    return folder


def test_two_robots_are_refused_with_names_that_choose_each(mixed):
    for verb in (estimate, robomdp.check):
        with pytest.raises(MismatchError, match="(?s)2 robots.*disabled_legs.*pool=True") as error:
            verb(mixed)
    sound, dead = re.findall(r"^  (\S+):", str(error.value), re.MULTILINE)
    assert [estimate(mixed, robot=name).n_transitions for name in (sound, dead)] == [30, 20]
    assert estimate(mixed, robot=dead).left_out == {"files of other robots": 2}
    assert estimate(mixed, pool=True).n_transitions == 50
    with pytest.raises(MismatchError, match="2 robots"):
        estimate(mixed, robot="mujoco")
    with pytest.raises(ConfigError, match=f"(?s)'pybullet'.*{sound}"):
        estimate(mixed, robot="pybullet")


def test_a_model_takes_another_robot_only_on_request_and_then_keeps_it(mixed, tmp_path):
    first, second, dead = sorted(mixed.iterdir())
    with pytest.raises(MismatchError, match="model and the logs come from 2 robots"):
        estimate(first).updated(dead)
    estimate(first).updated(dead, pool=True).save(tmp_path / "model.npz")
    assert load_model(tmp_path / "model.npz").updated(mixed).n_transitions == 50
    assert robomdp.compare([first, second], dead).transitions == (30, 20)


@pytest.mark.slow
def test_the_commands_and_recipes_choose_or_pool(mixed, tmp_path, command):
    name = open_log(mixed)[0].header.robot_identity.name
    (tmp_path / "recipe.toml").write_text("pool = true")
    assert "50 in 3" in command("estimate", mixed, "--recipe=recipe.toml", "--out=m.npz").stdout
    assert "30 transitions" in command("export", mixed, "--robot", name, "--out=a.csv").stdout
    with pytest.raises(MismatchError, match="2 robots"):
        export(mixed, "csv", tmp_path / "b.csv")


def test_a_server_estimates_from_its_own_robot_alone(mixed, tmp_path, serve):
    log = shutil.copytree(mixed, tmp_path / "log")
    with robomdp.Client(serve("mujoco", log=log).url) as client:
        assert client.estimate().n_transitions == 30


def test_a_simulated_robot_is_identified_by_its_physics_and_its_urdf(tmp_path):
    plain = header()
    assert "body" in difference(plain, header(body=heavy(tmp_path)))
    assert "servo.lag_s (0.03 against 0.05)" in difference(plain, header(servo={"lag_s": 0.05}))
    assert "kind" in difference(plain, header(RobotInfo("pybullet", 1, is_hardware=False)))
    repainted = re.sub(r'rgba="[^"]+"', 'rgba="1 0 0 1"', URDF) + "<!-- mine -->"
    same = header(
        RobotInfo("mujoco", 64, is_hardware=False),
        body=body(tmp_path, repainted),
        simulation={"start_heading_rad": 3.0, "solver_iterations": 50},
        episode={"max_steps": 7},
        hardware={"driver": "chica"},
    )
    assert difference(plain, same) is None


def test_a_collision_mesh_belongs_to_the_body(tmp_path):
    shape = '<collision><geometry><mesh filename="shell.obj"/></geometry></collision></link>'
    with_mesh, headers = body(tmp_path, URDF.replace("</link>", shape, 1)), []
    for vertex in ("v 0 0 1", "v 0 0 2"):
        (tmp_path / "shell.obj").write_text(vertex)
        headers.append(header(body=with_mesh))
    assert "meshes" in difference(*headers)


def test_a_real_robot_is_identified_by_its_device_and_kinematics_alone(tmp_path):
    plain = header(BOARD)
    improved = header(
        RobotInfo("COM3", 1, is_hardware=True, device=BOARD.device),
        body=heavy(tmp_path),
        servo={"lag_s": 0.08},
        simulation={"friction": 0.3},
        hardware={"counts_per_rad": 424.4},
    )
    assert difference(plain, improved) is None
    assert difference(as_stored_before(plain), improved) is None
    twin = RobotInfo(BOARD.name, 1, is_hardware=True, device="robomdp-F772")
    assert "device" in difference(plain, header(twin))
    longer = re.sub(r'(<joint.*?<origin xyz=")[^ ]+', r"\g<1>0.2", URDF, count=1, flags=re.DOTALL)
    assert "kinematics" in difference(plain, header(BOARD, body=body(tmp_path, longer)))
    assert "kind" in difference(as_stored_before(plain), header())


def test_a_virtual_robot_has_physics_only_if_its_config_made_it():
    on_a_port = RobotInfo("virtual", 1, is_hardware=True, device="robomdp-virtual")
    assert difference(header(on_a_port), header(on_a_port, servo={"lag_s": 0.08})) is None
    made = replace(on_a_port, physics_from_config=True)
    assert "lag_s" in difference(header(made), header(made, servo={"lag_s": 0.08}))
    assert difference(as_stored_before(header(made)), header(made)) is None
    assert "kind" in difference(header(made), header(BOARD))


def test_a_stored_log_and_model_know_their_robot(tmp_path):
    stored = open_log(STORED / "log")[0].header
    assert difference(stored, header(servo=rigid_servos())) is None  # as `servo2040` then had
    assert "stiffness_nm_rad" in difference(stored, header())
    assert "body" in difference(stored, header(body=heavy(tmp_path)))
    config = {"extends": str(STORED / "config.toml"), "simulation": {"friction": 0.3}}
    robomdp.run("tripod", robot="mujoco", config=config, log=tmp_path / "log")
    with pytest.raises(MismatchError, match="simulation.friction"):
        load_model(STORED / "model.npz").updated(tmp_path / "log")


def test_an_old_log_without_a_serial_number_joins_the_only_device_that_fits(tmp_path):
    old, first = write(tmp_path, cart(), board(None)), write(tmp_path, cart(), board("A"))
    assert estimate(tmp_path).n_transitions == 800
    assert files_of_robot(tmp_path, board("A").identity) == [old, first]
    write(tmp_path, cart(), board("B"))
    assert files_of_robot(tmp_path, board("A").identity) == [first]
    assert estimate(tmp_path, robot="chica-B").n_transitions == 400
    with pytest.raises(MismatchError, match="3 robots"):
        estimate(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    ["estimate L --out L/model.npz", "solve L/model.npz --discount 0.9 --out L/log/../policy.npz"],
)
def test_out_does_not_replace_what_learn_has_saved(tmp_path, command, line):
    folder = shutil.copytree(STORED, tmp_path / "L")
    done = command(*line.split())
    assert (done.returncode, "`learn` made" in done.stderr) == (1, True)
    for name in ("model.npz", "policy.npz"):
        assert (folder / name).read_bytes() == (STORED / name).read_bytes()


@pytest.mark.slow
def test_out_does_not_replace_a_checkpoint(tmp_path, command):
    folder = shutil.copytree(STORED, tmp_path / "L")
    (checkpoint := folder / "checkpoints" / "40-a7bf00d3").mkdir(parents=True)
    model = shutil.copy(STORED / "model.npz", checkpoint / "model.npz")
    done = command("estimate", "L", "--out", model)
    assert (done.returncode, "`learn` made" in done.stderr) == (1, True)
    assert model.read_bytes() == (STORED / "model.npz").read_bytes()


@pytest.mark.slow
def test_exports_of_different_robots_are_pooled_only_on_request(tmp_path):
    for seed, (name, friction) in enumerate([("a", 0.8), ("b", 0.8), ("icy", 0.1)]):
        config = {"simulation": {"friction": friction}}
        robomdp.run(
            "tripod", robot="mujoco", config=config, steps=4, seed=seed, log=tmp_path / name
        )
        robomdp.export(tmp_path / name, "csv", tmp_path / f"{name}.csv")
    a, b, icy = (tmp_path / f"{name}.csv" for name in ("a", "b", "icy"))
    assert robomdp.estimate([a, b]).n_transitions == 8
    with pytest.raises(MismatchError, match="(?s)2 robots.*icy.csv.*--pool"):
        robomdp.estimate([a, icy])
    assert robomdp.estimate([a, icy], pool=True).n_transitions == 8
