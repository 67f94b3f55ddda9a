"""What observers see, and what happens when one fails."""

from contextlib import closing

import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.observers import Observer, RunObserver
from tests.reading import read_log


@pytest.mark.parametrize("robots", [1, 3])
def test_ctrl_c_in_a_viewer_leaves_the_step_both_logged_and_counted(tmp_path, robots):
    class InterruptedViewer(Observer):
        def on_step(self, rows):
            if rows.step[0] == 2:
                raise KeyboardInterrupt

    with open_world("mujoco", count=robots) as world:
        world.add_observer(InterruptedViewer())
        world.log_to(tmp_path)
        with closing(EpisodeLoop(world).run(Actor("tripod", world.description), [0, 1])) as run:
            episode = next(run)
            with pytest.raises(KeyboardInterrupt):
                next(run)
    assert episode.steps == len(read_log(tmp_path)) == 3


def test_the_observer_of_a_run_sees_its_resets():
    class Counter(RunObserver):
        resets = 0

        def on_reset(self, readings):
            self.resets += len(readings["angles"])

    counter = Counter()
    robomdp.run(robot="mujoco", config={"episode": {"max_steps": 2}}, episodes=3, observer=counter)
    assert counter.resets == 3


def test_an_observer_that_needs_a_missing_channel_is_refused_before_any_step(serve):
    class Curious(RunObserver):
        needs = ("targets",)

    with pytest.raises(ConfigError, match="observer.*'targets'"):
        robomdp.run(robot=serve("mujoco").url, steps=1, observer=Curious())
