"""No number in a config leads to a traceback, or to a result that is not finite."""

import math
from contextlib import suppress

import pytest

import robomdp
from robomdp.config import load_config
from robomdp.errors import ConfigError, RobomdpError

MOTOR_KEYS = ("dry_friction_nm", "viscous_friction_nm_s_rad", "backlash_rad")
BASE = load_config({"extends": "servo2040", "servo": {"max_acceleration_rad_s2": 39}})


def number_paths(value, path=()):
    """The path to each number in the config."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from number_paths(item, (*path, key))
    elif isinstance(value, int | float):
        yield path


def changed(path, number, base=BASE):
    table = inner = base.model_dump(mode="json")
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = number
    return table


PATHS = [path for path in number_paths(BASE.model_dump(mode="json")) if path != ("version",)]


@pytest.mark.parametrize("number", [1e308, -1e308, 10**101])
def test_every_number_has_bounds(number):
    for path in PATHS:
        with pytest.raises(ConfigError, match=f"{path[0]}.{path[1]}"):
            load_config(changed(path, number))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:servo.lag_s")
@pytest.mark.parametrize("engine", ["pybullet", "mujoco"])
@pytest.mark.parametrize(
    ("name", "section"), [("hexapod", "servo"), ("hexapod", "simulation"), ("servo2040", "servo")]
)
def test_the_largest_and_smallest_values_give_finite_results_or_an_error(engine, name, section):
    base = load_config(name)
    for path in number_paths({section: base.model_dump(mode="json")[section]}):
        if path[1] in ("physics_steps_per_tick", "solver_iterations"):
            continue
        if path[1] in MOTOR_KEYS and not base.servo.has_motor_model:
            continue
        for candidates in ([1e100, 1e12, 1e4, 1e3, 100, 1, 0.1], [0, 1e-320, 1e-12, 1e-4, 0.01]):
            config = next(filter(None, (loaded(changed(path, n, base)) for n in candidates)))
            with suppress(RobomdpError):
                summary = robomdp.run("tripod", robot=engine, config=config, steps=1, seed=0)
                assert math.isfinite(summary.discounted_return), path
                assert math.isfinite(summary.speed), path


def loaded(table):
    with suppress(ConfigError):
        return load_config(table)
