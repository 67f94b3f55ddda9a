"""On a cluster of two nodes that talks to nothing but the loopback address."""

import json
import os
import secrets
import shutil
import signal
import socket
import tempfile

import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, ServiceError, UserCodeError
from robomdp.runtime.observers import RunObserver
from tests.reading import assert_same_trajectory, read_log
from tests.robots.meshes import write_meshed_urdf

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ray")]
SHORT = {"episode": {"max_steps": 6, "fall_tilt_rad": 0.025}}
USER_CODE = """
import os, ray

def act(state):
    if ray.is_initialized() and ray.get_runtime_context().get_task_id():
        open(os.path.join({marks!r}, ray.get_runtime_context().get_node_id()), "w").close()
    return (state["torso_roll"] > 0) * 9

def lean(state):
    return state["torso_roll"] * 2

def pay(state, action, next_state):
    return next_state["lean"]
"""


@pytest.fixture(scope="module", autouse=True)
def private_ray():
    # pytest's own folder is too deep for the name of a socket.
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which means loopback only
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_AUTH_MODE", "disabled")
        # Newer test clusters require a token all the same, and would keep it in the home folder.
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        pytest.importorskip("ray")
        # Even with the dashboard and reporting off, this process asks which cloud it is in.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        yield


def start_cluster(attempts):
    """Now and then a node times out as it starts, beside other tests. No code of ours runs here."""
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1"}
    cluster = Cluster()
    try:
        cluster.add_node(**node, include_dashboard=False, no_monitor=True)
        cluster.add_node(**node)
    except Exception:
        cluster.shutdown()
        if attempts == 1:
            raise
        return start_cluster(attempts - 1)
    return cluster


@pytest.fixture(scope="module")
def address():
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        cluster = start_cluster(attempts=3)
        yield cluster.address
        cluster.shutdown()
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)


@pytest.fixture(scope="module")
def joined(address):
    """One connection for most tests, since each new one starts new workers."""
    import ray

    ray.init(address, logging_level="error")
    yield address
    ray.shutdown()


def test_two_nodes_log_what_one_process_does_with_no_folder_in_common(joined, tmp_path):
    (own := tmp_path / "own").mkdir()
    (marks := tmp_path / "marks").mkdir()
    (own / "mine.py").write_text(USER_CODE.format(marks=str(marks)))
    config = SHORT | {
        "body": {"urdf": str(write_meshed_urdf(own))},
        "features": {"lean": f"{own}/mine.py:lean"},
        "reward": {"function": f"{own}/mine.py:pay"},
    }

    class DeletesUserFiles(RunObserver):
        def on_begin(self, *_):
            shutil.rmtree(own)

    asked = {"robot": "mujoco", "config": config, "steps": 70, "epsilon": 0.5, "seed": 3}
    policy = f"{own}/mine.py:act"
    alone = robomdp.run(policy, log=tmp_path / "a", **asked)
    assert (
        robomdp.run(policy, log=tmp_path / "b", ray=joined, observer=DeletesUserFiles(), **asked)
        == alone
    )
    assert_same_trajectory(read_log(tmp_path / "a"), read_log(tmp_path / "b"))
    assert len(list(marks.iterdir())) == 2


def test_an_error_on_a_node_keeps_its_type(joined):
    with pytest.raises(UserCodeError, match="ZeroDivisionError"):
        robomdp.run(lambda state: 1 / 0, robot="mujoco", ray=joined)


def assert_same_model(found, expected):
    assert (list(found.states), list(found.actions)) == (
        list(expected.states),
        list(expected.actions),
    )
    assert found.provenance.model_dump() == expected.provenance.model_dump()
    np.testing.assert_array_equal(found.provenance.episodes, expected.provenance.episodes)
    for name, column in vars(expected.transition_counts).items():
        np.testing.assert_allclose(
            getattr(found.transition_counts, name), column, atol=1e-12, err_msg=name
        )


@pytest.fixture(params=["shared", "unshared"])
def estimate_both_ways(request, joined, monkeypatch):
    """Compares the cluster's model with the local one, and checks who has read the files."""
    from robomdp.workers import counting

    sent = []
    send_rows = counting._send_rows
    monkeypatch.setattr(counting, "_send_rows", lambda *args: sent.append(1) or send_rows(*args))
    if request.param == "unshared":  # to the workers, the files at these paths are other files
        monkeypatch.setattr(counting, "_versions", lambda paths: [(0, 0)] * len(paths))

    def estimate(source, **options):
        model = counting.estimate_on_ray(source, joined, **options)
        assert_same_model(model, robomdp.estimate(source, **options))
        assert bool(sent) == (request.param == "unshared")
        return model

    return estimate


@pytest.mark.parametrize("options", [{}, {"history": 2}, {"clusters": 5}])
@pytest.mark.parametrize("seeds", [[0], [0, 1], [0, 1, 0]])
def test_counting_logs_on_the_cluster_gives_the_same_model(
    estimate_both_ways, tmp_path, monkeypatch, seeds, options
):
    monkeypatch.setattr("robomdp.logs.sources.log_dataset.batch_rows", lambda columns: 37)
    monkeypatch.chdir(tmp_path)
    for seed in seeds:
        robomdp.run(robot="mujoco", config=SHORT, steps=100, seed=seed, log="log")
    model = estimate_both_ways("log", **options)
    assert bool(model.left_out) == (len(seeds) > len(set(seeds)))


@pytest.mark.parametrize("states", [([1, 2], [2, 3]), (["sun", "rain"], ["fog", "sun"])])
def test_counting_tables_on_the_cluster_gives_the_same_model(estimate_both_ways, tmp_path, states):
    random = np.random.default_rng(0)
    for number, labels in enumerate(states):
        rows = [f"{random.choice(labels)},{random.random()},{random.random()}" for _ in range(50)]
        (tmp_path / f"{number}.csv").write_text("\n".join(["state,action,reward", *rows]))
    model = estimate_both_ways(tmp_path, bins={"action": 3})
    assert (model.n_transitions, model.n_states) == (98, 3)


def test_tables_in_memory_are_sent_to_the_cluster_and_give_the_same_model(joined):
    from robomdp.workers.counting import estimate_on_ray

    random = np.random.default_rng(0)
    tables = [
        {
            "state": random.choice(names, 50),
            "action": random.random(50),
            "reward": random.random(50),
        }
        for names in (["sun", "rain"], ["fog", "sun"])
    ]
    asked = {"bins": {"action": 3}, "prior": 0.5}
    assert_same_model(estimate_on_ray(tables, joined, **asked), robomdp.estimate(tables, **asked))


def test_a_killed_worker_neither_loses_nor_doubles_an_episode(joined, tmp_path):
    (may_die := tmp_path / "alive").touch()
    parent = os.getpid()

    def policy(state):
        if os.getpid() != parent and state["left_front_knee_angle"][0] > 0.1:  # in mid-episode
            try:
                may_die.unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass
        return [9]

    asked = {"robot": "mujoco", "config": SHORT, "episodes": 6, "epsilon": 0.5, "seed": 3}
    alone = robomdp.run(policy, log=tmp_path / "a", **asked)
    assert robomdp.run(policy, log=tmp_path / "b", ray=joined, **asked) == alone
    assert_same_trajectory(read_log(tmp_path / "a"), read_log(tmp_path / "b"))
    assert not may_die.exists()


def test_the_command_joins_the_cluster_by_its_address(address, command, tmp_path):
    robomdp.run(robot="mujoco", steps=30, log=tmp_path / "log")
    done = command("estimate", "log", "--out", "model.npz", "--ray", address, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["transitions"] == 30


def test_a_wrong_address_is_refused_at_once(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    with pytest.raises(ConfigError, match="not a Ray address"):
        robomdp.run(robot="mujoco", ray="local")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ServiceError, match="No Ray cluster answers"):
            robomdp.run(robot="mujoco", ray=f"127.0.0.1:{deaf.getsockname()[1]}")
