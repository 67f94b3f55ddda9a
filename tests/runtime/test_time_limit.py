import pytest

from robomdp.envs.opening import open_world

SHORT = {"episode": {"max_steps": 3}}


@pytest.mark.parametrize("is_served", [False, True])
def test_the_time_limit_is_lifted_and_restored_at_a_reset(serve, is_served):
    robot = serve("mujoco", SHORT).url if is_served else "mujoco"
    with open_world(robot, SHORT) as world:

        def truncations(steps):
            return [world.step([0]).truncated[0] for _ in range(steps)]

        world.reset([0])
        world.has_time_limit = False
        assert truncations(3) == [False, False, True]
        world.reset([0])
        world.has_time_limit = True
        assert truncations(5) == [False] * 5
        assert world.step([0], last=True).truncated[0]
        world.reset([0])
        assert truncations(3) == [False, False, True]
