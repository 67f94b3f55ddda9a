import json
from contextlib import closing

import pytest

from robomdp.errors import ConfigError, FileError
from robomdp.robots.hardware.setup.bug_report import writing_report
from robomdp.robots.hardware.setup.doctor import run_doctor
from tests.boards import PluggedBus, patient_config, quick_config


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "Ada King").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LOGNAME", "ff")  # which is a byte of every frame too
    return folder


def reported(path, port, config):
    with writing_report(path) as report:
        run_doctor(port, config, report=report)
    return json.loads(path.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "size", "model"),
    [("feetech", 87, "09 03"), ("dynamixel-ax", 50, "0c 00"), ("dynamixel-x", 147, "24 04")],
)
def test_a_bus_is_reported_with_its_registers_although_a_check_fails(name, size, model, home):
    with closing(PluggedBus(patient_config(name, tick_s=0.1))) as bus:
        report = reported(home / "report.json", bus.port, bus.config)
    assert [check["check"] for check in report["checks"] if not check["passed"]] == ["calibration"]
    assert report["device"]["channels"] == [*range(1, 19)]
    assert {len(bytes.fromhex(table)) for table in report["registers"].values()} == {size}
    assert (len(report["registers"]), model in report["registers"]["18"][:15]) == (18, True)
    assert len(report["round_trips_ms"]) == 20
    sent = [line.partition(" sent ")[2] for line in report["trace"]]
    assert bytes.fromhex(" ".join(sent)) == b"".join(bus.sent)
    assert {"robomdp", "python", "pyserial", "system"} <= report["versions"].keys()
    assert "Ada" not in str(report)


def test_a_board_is_reported_with_what_it_senses(board, home):
    report = reported(home / "report.json", board.port, quick_config())
    assert (report["device"]["serial"], report["reading"]["voltage_v"]) == ("abc123", 7.4)


@pytest.mark.slow
def test_a_failed_handshake_leaves_the_registers_that_explain_it(home):
    with closing(PluggedBus(patient_config("feetech"))) as bus:
        bus.store(3, 33, 1)
        report = reported(home / "report.json", bus.port, bus.config)
    assert "wheel" in report["checks"][-1]["detail"]
    assert bytes.fromhex(report["registers"]["3"])[33] == 1


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("HOME/.robomdp/calibrations/a.toml is missing.", ".../a.toml is missing."),
        ("in /srv/smith/robot.toml", "in .../robot.toml"),
        (r"in C:\Users\smith\robot.toml", "in .../robot.toml"),
        ("grpc://smith:secret@robot:1?token=secret fails", "grpc://robot:1 fails"),
        ("FF_robot.urdf is off", "USER_robot.urdf is off"),
        ("/dev/ttyUSB0 has 7.7 rad/s². Yes? a/b", "/dev/ttyUSB0 has 7.7 rad/s². Yes? a/b"),
    ],
)
def test_an_error_is_reported_without_what_is_private(text, public, home):
    with pytest.raises(ConfigError), writing_report(home / "report.json"):
        raise ConfigError(text.replace("HOME", str(home)))
    report = json.loads((home / "report.json").read_text(encoding="utf-8"))
    assert report["error"] == f"ConfigError: {public}"


def test_a_report_replaces_only_a_report(home):
    (home / "my.toml").write_text("mine")
    for _ in range(2):
        assert not reported(home / "report.json", "none", quick_config())["checks"][0]["passed"]
    with pytest.raises(ConfigError, match="is no report"):
        reported(home / "my.toml", "none", quick_config())
    with pytest.raises(FileError, match="folder"):
        reported(home, "none", quick_config())
    assert (home / "my.toml").read_text() == "mine"
