from functools import cache

import pytest

import robomdp
from robomdp.robots.body.kinematics import Body


@pytest.fixture(scope="session")
def quick_init(tmp_path_factory):
    """`init` without its simulations. It takes a URDF's text too, and returns (result, body)."""

    def init(robot, **options):
        folder = tmp_path_factory.mktemp("init")
        if isinstance(robot, str):
            (folder / "robot.urdf").write_text(robot, encoding="utf-8")
            robot = folder / "robot.urdf"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("robomdp.onboarding.gait_choice.run_walk_trials", lambda *_: ())
            result = robomdp.init(robot, out=folder / "robot.toml", tune=False, **options)
        return result, Body(robomdp.load_config(result.config).body)

    cached_init = cache(init)

    def init_or_reuse(robot, **options):
        is_plain_text = isinstance(robot, str) and not options
        return cached_init(robot) if is_plain_text else init(robot, **options)

    return init_or_reuse
