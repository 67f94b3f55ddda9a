import json
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from PIL import Image

import robomdp
from robomdp.logs.reader import log_paths
from tests.boards import PluggedBus, eventually, patient_config
from tests.reading import read_log

pytestmark = pytest.mark.slow


def start(folder, *arguments):
    line = [sys.executable, "-m", "robomdp", *arguments]
    return subprocess.Popen(
        line, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_help_loads_nothing_heavy():
    heavy = ["pybullet", "mujoco", "numba", "matplotlib", "scipy", "pyarrow", "grpc", "pydantic"]
    code = f"import sys, robomdp.cli.app; print([m for m in {heavy} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_help_groups_the_commands_by_use(command):
    text = command("--help", check=True).stdout
    order = ["Run simulated", "  drive ", "Connect a real", "  robot ", "Estimate a", "  import "]
    assert sorted(order, key=text.index) == order


def test_run_estimate_solve_and_run_again(command):
    first = json.loads(command("run", "--policy", "tripod", "--log", "log", "--json").stdout)
    command("run", "--policy", "tripod", "--log", "log", "--epsilon", 0.1, "--seed", 0, check=True)
    command("estimate", "log", "--out", "model.npz", check=True)
    command("solve", "model.npz", "--out", "policy.npz", check=True)
    solved = json.loads(command("run", "--policy", "policy.npz", "--seed", 0, "--json").stdout)
    assert (first["steps"], first["predicted_return"], first["late_steps"]) == (100, None, 0)
    assert solved["discounted_return"] == pytest.approx(solved["predicted_return"], rel=0.3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--config", "hexpod"], "Did you mean 'hexapod'"),
        (["run", "--policy", "none.npz"], "no policy file at none.npz"),
        (["run", "--robot", "grpc://nowhere"], "grpc://HOST:PORT"),
        (["view", "nowhere"], "There is no log"),
        (["view", "tripod", "--ghost", "log"], "for a log"),
    ],
)
def test_bad_input_gets_a_message_and_no_traceback(command, monkeypatch, arguments, message):
    monkeypatch.delenv("DISPLAY", raising=False)
    done = command(*arguments)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_has_logged_every_step_that_it_reports(tmp_path, signal_number):
    with start(tmp_path, "run", "--episodes", "100000", "--log", "log", "--json") as run:
        eventually(lambda: log_paths(tmp_path / "log") or run.poll() is not None, patience_s=120)
        run.send_signal(signal_number)
        output, remarks = run.communicate()
    assert (run.returncode, "Traceback" in remarks) == (130, False)
    assert len(read_log(tmp_path / "log")) - json.loads(output)["steps"] in (0, 1)


def test_the_doctor_sets_a_baud_rate_only_with_consent(command, tmp_path):
    lines = ['extends = "dynamixel-x"', "timing.tick_s = 0.1", f"hardware.ids = {[*range(1, 19)]}"]
    (tmp_path / "x.toml").write_text("\n".join([*lines, "hardware.max_silence_s = 0.5"]))
    with closing(PluggedBus(patient_config("dynamixel-x"))) as bus:
        bus.cable.faults["factory"] = 1
        eventually(lambda: bus.servos[-1].baud == 57_600)
        doctor = ["robot", "doctor", "--robot", bus.port, "--config", "x.toml"]
        assert "--yes" in command(*doctor, input="y\n").stdout  # a pipe is nobody's consent
        assert bus.servos[0].baud == 57_600
        assert "ID 1-18 report no error" in command(*doctor, "--yes").stdout


def test_the_doctor_writes_its_report_when_it_fails(command, tmp_path):
    done = command("robot", "doctor", "--robot", tmp_path / "none", "--report", "report.json")
    assert (done.returncode, "report.json" in done.stderr) == (1, True)
    [check] = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))["checks"]
    assert check["detail"].startswith("There is no port .../none.")


def test_serve_logs_by_default_and_closes_its_log_on_sigterm(tmp_path):
    with start(tmp_path, "serve", "--listen", "127.0.0.1:0") as server:
        try:
            url = server.stdout.readline().split()[3].rstrip(",")
            robomdp.run(robot=url, steps=5)
        finally:
            server.terminate()
    assert server.returncode == 0
    assert len(read_log(tmp_path / "runs" / "served")) == 5


def test_the_demo_learns_a_fast_walk_and_closes_a_figure_of_eight(command, tmp_path):
    shown = json.loads(command("demo", "--out", "demo", "--json", check=True).stdout)
    learned = shown["learned"]
    assert learned["speed"] > 0.97 * shown["scripted"]["speed"] > 0.4
    assert learned["discounted_return"] == pytest.approx(learned["predicted_return"], rel=0.15)
    assert learned["supported"] > 0.95
    assert shown["tracking"]["learned"]["linear_error"] < 0.05
    assert shown["eight"]["gap_m"] < 0.05 * shown["eight"]["length_m"]
    model = robomdp.load_model(tmp_path / "demo" / "model.npz")
    assert model.n_transitions == len(read_log(tmp_path / "demo" / "log"))
    assert robomdp.load_policy(tmp_path / "demo" / "policy.npz").meaning == model.meaning
    with Image.open(tmp_path / "demo" / "walk.gif") as film:
        assert film.n_frames > 50
