from functools import cache

import pytest

import robomdp
from robomdp.onboarding import start
from robomdp.robots.body.kinematics import Body


@pytest.fixture(scope="session")
def untried(tmp_path_factory):
    """`init` without its simulations, from a URDF's text or path to the result and its body."""

    def once(urdf, **keywords):
        return cached(urdf) if isinstance(urdf, str) and not keywords else init(urdf, **keywords)

    def init(urdf, **keywords):
        folder = tmp_path_factory.mktemp("init")
        if isinstance(urdf, str):
            (folder / "robot.urdf").write_text(urdf, encoding="utf-8")
            urdf = folder / "robot.urdf"
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(start, "try_out", lambda *_: ())
            started = robomdp.init(urdf, out=folder / "robot.toml", **keywords)
        return started, Body(robomdp.load_config(started.config).body)

    cached = cache(init)
    return once
