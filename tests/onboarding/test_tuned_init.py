import json
import shutil

import pytest
from typer.testing import CliRunner

import robomdp
from benchmarks.bodies import ANT, BODIES
from robomdp.cli.app import app

pytestmark = pytest.mark.slow


def test_the_config_is_steady_and_steers_after_its_folder_has_moved(tmp_path):
    folder = tmp_path / "before"
    folder.mkdir()
    (folder / "ant.urdf").write_text(ANT.urdf())
    line = ["init", str(folder / "ant.urdf"), "--out", str(folder / "ant.toml"), "--json"]
    result = json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)
    assert (result["tuned"], result["steady"], result["warnings"]) == (True, True, [])
    assert all(trial["supported"] >= 0.95 for trial in result["trials"])

    config = shutil.move(folder, tmp_path / "after") / "ant.toml"
    command = (0.05, -0.03, 0.2)
    walk = robomdp.run("tripod", robot="mujoco", config=config, command=command, steps=60, seed=0)
    assert walk.velocity == pytest.approx(command, rel=0.35)


def test_a_tripod_that_rocks_gets_a_warning(tmp_path):
    hips = tuple(robomdp.outward_hip(*hip) for hip in ((0.084, 0.063), (0, 0.082), (-0.084, 0.063)))
    long_legs = robomdp.Blueprint(0.043, 0.08, 0.134, hips)
    result = robomdp.init(long_legs, hardware="feetech", out=tmp_path / "my.toml", tune=False)
    assert result.walks
    assert not result.steady
    assert not result.tuned
    assert "rocks" in result.warnings[-1]
    assert "rocks" in result.config.read_text()


def test_without_a_steady_gait_the_positions_stay_with_the_reason(tmp_path, monkeypatch):
    monkeypatch.setattr("robomdp.onboarding.gait_choice.SHORT_BUDGET", 12)
    (tmp_path / "lame.urdf").write_text(BODIES["a front leg missing"].urdf())
    result = robomdp.init(tmp_path / "lame.urdf", out=tmp_path / "lame.toml")
    assert not result.tuned
    assert robomdp.load_config(result.config).steps is None
    (warning,) = (text for text in result.warnings if "cannot be steered" in text)
    assert "No gait was found" in warning
