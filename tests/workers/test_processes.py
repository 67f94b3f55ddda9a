import errno
import json
import multiprocessing
import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

import robomdp
from robomdp.errors import ConfigError, RobotError, UserCodeError
from robomdp.logs.reader import log_paths
from robomdp.runtime.episodes import episode_seeds
from robomdp.runtime.observers import RunObserver
from tests.boards import eventually
from tests.reading import assert_same_trajectory, read_log

pytestmark = pytest.mark.slow

# Tilts this small are reached by chance, so episodes differ in length.
UNEVEN = {"episode": {"max_steps": 6, "fall_tilt_rad": 0.025}}


def run(policy="random", **keywords):
    return robomdp.run(policy, **{"robot": "mujoco", "config": UNEVEN, "seed": 3} | keywords)


def assert_same_as_alone(folder, policy="random", *, workers, observer=None, **keywords):
    alone = run(policy, log=folder / "alone", **keywords)
    assert (
        run(policy, log=folder / "workers", workers=workers, observer=observer, **keywords) == alone
    )
    assert_same_trajectory(read_log(folder / "alone"), rows := read_log(folder / "workers"))
    assert len(set(rows.episode)) == alone.episodes
    assert not multiprocessing.active_children()
    return alone


@pytest.mark.parametrize(
    ("workers", "length"),
    [(2, {"episodes": 20}), (3, {"steps": 101}), (2, {"steps": 2})],
)
def test_the_log_and_the_summary_are_the_same_for_any_number_of_workers(tmp_path, workers, length):
    alone = assert_same_as_alone(tmp_path, workers=workers, **length)
    assert alone.episodes == 1 or 0 < alone.falls < alone.episodes


def test_workers_run_the_default_engine_and_a_solved_policy(tmp_path):
    run(steps=200, log=tmp_path / "first")
    model = robomdp.estimate(tmp_path / "first")
    robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.95)).save(
        tmp_path / "policy.npz"
    )
    policy = tmp_path / "policy.npz"
    assert_same_as_alone(tmp_path, policy, workers=2, robot=None, steps=20, epsilon=0.2)


def test_workers_may_be_clients_of_a_served_simulator(tmp_path, serve):
    url = serve("mujoco", UNEVEN, tmp_path / "server").url
    alone = assert_same_as_alone(tmp_path, workers=2, robot=url, steps=20)
    # The server finishes each log once it notices that its worker has gone.
    eventually(lambda: len(read_log(tmp_path / "server")) == 2 * alone.steps)


def test_workers_run_a_lambda(tmp_path):
    policy = lambda state: (state["torso_roll"] > 0) * 9  # noqa: E731
    assert_same_as_alone(tmp_path, policy, workers=2, episodes=3)


def test_a_killed_worker_neither_loses_nor_doubles_an_episode(tmp_path):
    class KillsOneWorker(RunObserver):
        has_killed = False

        def on_progress(self, steps):
            if not self.has_killed:
                self.has_killed = True
                os.kill(multiprocessing.active_children()[0].pid, signal.SIGKILL)

    assert_same_as_alone(tmp_path, workers=2, steps=200, observer=KillsOneWorker())


def test_an_episode_that_kills_every_worker_ends_the_run(monkeypatch):
    monkeypatch.setattr("robomdp.workers.processes.ATTEMPTS", 2)
    with pytest.raises(RobotError, match="2 workers died on episode 0, the last with exit code 7"):
        run(lambda state: os._exit(7), workers=2)


def test_an_error_in_a_workers_policy_keeps_its_type(tmp_path):
    (tmp_path / "mine.py").write_text("def act(state):\n    return 1 / 0\n")
    with pytest.raises(UserCodeError, match="ZeroDivisionError"):
        run(f"{tmp_path}/mine.py:act", workers=2)
    assert not multiprocessing.active_children()


def test_no_more_workers_start_than_episodes_and_none_is_left_if_one_cannot(monkeypatch):
    pipes = [multiprocessing.Pipe()]

    def scarce_pipe():
        if not pipes:
            raise OSError(errno.EMFILE, "Too many open files")
        return pipes.pop()

    monkeypatch.setattr(multiprocessing, "Pipe", scarce_pipe)
    with pytest.raises(ConfigError, match=r"Cannot start 3 workers.*Too many open files"):
        run(workers=500, steps=13)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("policy", ["'random'", "act"])
def test_a_script_needs_no_main_guard(tmp_path, policy):
    (tmp_path / "script.py").write_text(
        "import robomdp\n"
        "def act(state): return [3]\n"
        f"print(robomdp.run({policy}, robot='mujoco', steps=200, workers=2).steps)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "200\n", "")


@pytest.mark.parametrize("policy", ["'random'", "lambda state: [3]"])
def test_no_process_outlives_a_killed_parent(policy):
    script = f"""
import robomdp
from robomdp.runtime.observers import RunObserver

class Reporter(RunObserver):
    def on_progress(self, steps):
        print(flush=True)

robomdp.run({policy}, robot="mujoco", config={UNEVEN}, steps=10**9, workers=2, observer=Reporter())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        try:
            parent.stdout.readline()
            children = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(children) >= 2
    eventually(lambda: all(map(has_ended, children)))


def test_ctrl_c_keeps_every_finished_episode_whole(tmp_path):
    arguments = "run --robot mujoco --workers 2 --episodes 99999 --seed 3 --log log --json"
    line = [sys.executable, "-m", "robomdp", *arguments.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, cwd=tmp_path, start_new_session=True, **pipes) as process:
        eventually(lambda: process.poll() is not None or log_paths(tmp_path / "log"), 120)
        os.killpg(process.pid, signal.SIGINT)  # to the workers too, as a terminal does
        printed, remarks = process.communicate(timeout=60)
    summary, rows = json.loads(printed), read_log(tmp_path / "log")
    assert process.returncode == 130
    assert b"Traceback" not in remarks
    assert len(rows) == summary["steps"] == 100 * summary["episodes"]
    seeds, steps = np.unique(rows.seed, return_counts=True)
    assert set(steps) == {100}
    assert set(seeds) <= set(episode_seeds(3, summary["episodes"] + 2 * 64))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"workers": 0}, "workers is 0"),
        ({"workers": 10**6}, "Give 1 to"),
        ({"robot": "virtual"}, "cannot share virtual"),
        ({"video": "walk.gif"}, "filmed"),
        ({"ray": "auto"}, "not both"),
        ({"config": {"episode": {"max_steps": "unlimited"}}, "steps": 5}, "no time limit"),
    ],
)
def test_a_run_that_cannot_be_shared_is_refused(keywords, message):
    with pytest.raises(ConfigError, match=message):
        run(**{"workers": 2} | keywords)


def test_the_programs_own_signal_handler_waits_until_a_result_is_taken_in(tmp_path):
    """The command line has such a handler."""
    reported = []

    class Interrupting(RunObserver):
        def on_progress(self, steps):
            signal.raise_signal(signal.SIGTERM)
            reported.append(steps)

    def interrupt(*_):
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(episodes=10_000, workers=2, log=tmp_path, observer=Interrupting())
        assert signal.getsignal(signal.SIGTERM) is interrupt
    finally:
        signal.signal(signal.SIGTERM, before)
    assert 0 < sum(reported) == len(read_log(tmp_path))
