"""A run and the process of its page, with no browser."""

import signal

import gymnasium
import psutil
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.runtime.viewers import page_link
from robomdp.runtime.viewers.page_link import MAX_UNREAD, PageLink, PageOptions
from tests.pretend import PORT, pretend_hardware

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _nobody_comes(monkeypatch):
    monkeypatch.setattr(page_link, "BROWSER_WAIT_S", 0)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL])
def test_a_stalled_or_dead_page_holds_up_no_step_and_grows_no_queue(fate, monkeypatch):
    monkeypatch.setattr(page_link, "_CLOSING_S", 0)
    with open_world("mujoco") as world:
        link = PageLink(world, "test", PageOptions(port=0), on_input=print)
        world.add_observer(link)
        link.process.send_signal(fate)
        world.has_time_limit = False
        world.reset([0])
        for _ in range(10 * MAX_UNREAD):
            world.step([0])
        assert link._pipe._unsent.qsize() <= MAX_UNREAD
    assert not psutil.pid_exists(link.process.pid)


def test_hardware_does_not_start_if_nobody_opens_the_page(monkeypatch):
    pretend_hardware(monkeypatch)
    with pytest.raises(ConfigError, match="the robot was not moved"):
        robomdp.run("tripod", robot=PORT, config="servo2040", steps=1, view=True)


def test_render_mode_human_gives_a_remote_robot_the_page(serve, capsys):
    url = serve("mujoco").url
    with gymnasium.make("robomdp/Hexapod-v0", robot=url, render_mode="human") as env:
        env.reset(seed=0)
        env.step(0)
        assert env.render() is None
    assert "Open http://127.0.0.1:" in capsys.readouterr().err
