import itertools

import numpy as np
import pytest
from scipy.spatial import ConvexHull

from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.robots.body.clearance import Clearance
from robomdp.robots.body.kinematics import Body
from robomdp.task.step_checks import all_moves, check_moves, extreme_moves
from robomdp.task.steps import StepActions
from robomdp.task.task import Task


def config_with(extends="hexapod", hips_rad=0.0, ticks=5, **keys):
    """`hips_rad` turns the front and rear legs toward the middle ones."""
    legs = load_config(extends).body.model_dump()["legs"]
    for name, leg in legs.items():
        toward_middle = {"front": -1, "middle": 0, "rear": 1}[name.split("_")[1]]
        leg["stand_rad"] = (hips_rad * toward_middle, *leg["stand_rad"][1:])
    steps = {"forward_m": 0.06, "left_m": 0.04, "turn_rad": 0.2, "lift_m": 0.02, "duty": 0.6}
    sections = {"body": {"legs": legs}, "timing": {"ticks_per_step": ticks}, "steps": steps | keys}
    return load_config({"extends": extends, **sections})


def actions_of(config):
    body = Body(config.body)
    return StepActions("feet", config, body), body


def test_all_moves_hold_the_paths_of_every_pair_of_actions():
    actions, _ = actions_of(config_with(levels=2))

    def paths(moves):
        return {(path.round(9) + 0.0).tobytes() for path in actions.feet_m(*np.transpose(moves))}

    pairs = list(itertools.product(range(len(actions.names)), repeat=2))
    assert paths(all_moves(actions.table)) == paths(pairs[1:])  # but for standing still


@pytest.mark.parametrize("levels", range(1, 7))
def test_the_extreme_moves_are_between_the_corners_of_the_convex_hull(levels):
    table = actions_of(config_with(levels=levels))[0].table
    corners = table.levels[ConvexHull(table.levels).vertices]
    used = table.levels[np.unique(extreme_moves(table))]
    assert set(map(tuple, used)) == {(0, 0, 0), *map(tuple, corners)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_the_extreme_moves_agree_with_all_moves(seed):
    random = np.random.default_rng(seed)
    config = config_with(
        extends=("hexapod", "chica")[seed % 2],
        hips_rad=random.uniform(0, 0.5),
        ticks=4,
        levels=4 if seed == 0 else 3,
        forward_m=random.uniform(0.05, 0.13),
        left_m=random.uniform(0.02, 0.09),
        turn_rad=random.uniform(0.2, 0.6),
        duty=random.uniform(0.5, 0.7),
    )
    actions, body = actions_of(config)
    quick, full = (
        check_moves(actions, body, Clearance(body), moves(actions.table))
        for moves in (extreme_moves, all_moves)
    )
    assert quick.gap.distance_m == pytest.approx(full.gap.distance_m, abs=5e-4)
    assert quick.shortfall_m == pytest.approx(full.shortfall_m, abs=1e-4)
    assert quick.to_limits_rad.min() == pytest.approx(full.to_limits_rad.min(), abs=1e-3)


def test_the_check_sees_the_angles_that_the_robot_is_sent():
    actions, body = actions_of(config_with(hips_rad=0.4, levels=1))
    moves = all_moves(actions.table)
    check = check_moves(actions, body, Clearance(body), moves)
    sent = Clearance(body).smallest(actions.targets(*moves.T))
    assert check.gap.distance_m == pytest.approx(sent.distance_m, abs=1e-4)


def test_steps_that_collide_are_refused_with_the_legs_and_the_remedy():
    def crowded(forward_m):
        settings = config_with(hips_rad=0.6, forward_m=forward_m, left_m=0, turn_rad=0).model_dump()
        settings["body"]["legs"]["left_middle"]["stand_rad"] = (0.6, 0, 0)
        return load_config(settings)

    Task(crowded(0.03))
    with pytest.raises(ConfigError, match="left_front and left_middle would collide.*robomdp tune"):
        Task(crowded(0.07))


def test_steps_out_of_reach_are_refused_with_the_leg_and_the_move():
    with pytest.raises(ConfigError, match=r"leg \w+ falls .* short .*left[+-]4.*Shorten steps"):
        Task(config_with(left_m=0.3))
