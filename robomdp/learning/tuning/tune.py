"""`tune`: search for a gait on one engine, verify it on all, and write its config."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from robomdp.config import Config, load_config
from robomdp.config.loading import ConfigLike
from robomdp.errors import ConfigError
from robomdp.files import PathLike
from robomdp.learning.config_file import check_output, write_config
from robomdp.learning.tuning.constraints import Constraints
from robomdp.learning.tuning.fault_search import BUDGET_FACTOR, find_fault_gaits, searched_legs
from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.manoeuvres import FORWARD, SIDEWAYS, TURNING, manoeuvres_of
from robomdp.learning.tuning.output import tuned_tables
from robomdp.learning.tuning.result import TunedGait, TuneResult
from robomdp.learning.tuning.search import POPULATION
from robomdp.learning.tuning.space import GaitSpace
from robomdp.learning.tuning.trials import GaitTrial, on_level_floor, open_trials
from robomdp.learning.tuning.tuner import Progress, Tuner
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import read_calibration
from robomdp.running import run
from robomdp.runtime.world import checked_seed
from robomdp.task.gaits import tripod_halves
from robomdp.task.step_checks import check_moves, extreme_moves

DEFAULT_BUDGET = 720
SHORT_BUDGET = 156
MAX_BUDGET = 100_000
_UNTUNED_STEPS = 24
_COMMENT = "Made by `robomdp tune`. Tune again if the body or servos change."


def tune(
    config: ConfigLike = None,
    *,
    out: PathLike,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    force: bool = False,
    faults: bool = False,
    progress: Progress | None = None,
) -> TuneResult:
    """Find the fastest safe steps for a body and its servos in simulation, and write their config.

    It chooses the strides, the lift, the duration of a step, the duty factor and the stance. No
    real robot is moved. docs/methods/tuning.md lists the constraints.

    Args:
        config: A bundled config's name, a TOML file, a dict of the same shape or a `Config`.
            By default "hexapod".
        out: The TOML file to write. It extends `config`.
        budget: How many gaits the search tries, from 12 to 100,000.
        seed: The random seed. The same seed gives the same config.
        force: Replace `out` if it exists. If `out` is the tuned `config` itself, only its tuned
            keys are replaced.
        faults: Also find a gait for each leg that spares it. A config that is tuned already then
            keeps its own steps. Each of these searches tries twice the budget.
        progress: Called with the number of gaits tried since the last call, and a short note.

    Returns:
        The file, the speeds and the margins.

    Raises:
        ConfigError: No gait meets the constraints. The message says which one fails.

    Example:
        >>> import robomdp
        >>> result = robomdp.tune("hexapod", out="tuned.toml", budget=12, force=True)
        >>> result.speed_m_s > result.untuned_m_s
        True
    """
    out = Path(out)
    source = load_config(config)
    _check_arguments(budget, seed)
    check_output(out, config, force, may_edit_source=source.steps is not None)
    gait = find_gait(source, budget, seed, progress, faults)
    write_config(out, config, source, gait.tables, _COMMENT)
    return TuneResult(**vars(gait), config=out)


def find_gait(
    config: Config,
    budget: int = DEFAULT_BUDGET,
    seed: int = 0,
    progress: Progress | None = None,
    faults: bool = False,
) -> TunedGait:
    """As `tune`, but nothing is written."""
    _check_arguments(budget, seed)
    body = _calibrated_body(config)
    prepared = on_level_floor(_with_two_groups(config, body))
    if faults:
        searched_legs(prepared, body)  # refuse too few legs now, and not after the first search
    progress = progress or (lambda amount, note: None)
    space = GaitSpace(prepared, body)
    constraints = Constraints(config, body)
    random = np.random.default_rng(seed)
    is_short = budget <= 2 * SHORT_BUDGET  # a short search gets short trials
    seeds = random.integers(2**63, size=2 if is_short else 4).tolist()
    with open_trials(prepared, body, seeds) as trials:
        if faults and config.steps:
            steps = config.steps.model_copy(update={"fault_gaits": {}})
            gait = Gait(prepared, body, steps, config.timing.ticks_per_step)
        else:
            gait = Tuner(space, constraints, trials, random, progress).run(budget, is_short)
        tuned = _measured(gait, config, body, constraints, trials.nominal)
        if not faults:
            return tuned
        found = find_fault_gaits(gait.config, gait.body, BUDGET_FACTOR * budget, seed, progress)
    gaits = {leg: judged.gait.model_dump(mode="json") for leg, judged in found.items()}
    return replace(
        tuned,
        tables=tuned.tables | {"steps.fault_gaits": gaits},
        fault_speeds_m_s={leg: judged.speed_m_s for leg, judged in found.items()},
    )


def gaits_to_try(config: ConfigLike, budget: int, faults: bool) -> int:
    """About how many gaits `tune` reports to `progress` in all."""
    if not faults:
        return budget
    source = load_config(config)
    searches = len(searched_legs(source, Body(source.body)))
    return searches * BUDGET_FACTOR * budget + (0 if source.steps else budget)


def _check_arguments(budget: int, seed: int) -> None:
    checked_seed(seed)
    if not isinstance(budget, int | np.integer) or not POPULATION <= budget <= MAX_BUDGET:
        raise ConfigError(
            f"The budget is {budget!r}. Give a whole number from {POPULATION} to {MAX_BUDGET:,}."
        )


def _calibrated_body(config: Config) -> Body:
    """The body, within the joint limits of the config's calibration file if it names one."""
    body = Body(config.body)
    path = config.hardware.calibration if config.hardware else None
    calibration = read_calibration(path) if path else None
    for index, name in enumerate(body.joint_names):
        if calibration and name in calibration.joints:
            lower_rad, upper_rad = calibration.joints[name].limits_rad
            body.lower_rad[index] = max(body.lower_rad[index], lower_rad)
            body.upper_rad[index] = min(body.upper_rad[index], upper_rad)
    return body


def _with_two_groups(config: Config, body: Body) -> Config:
    """The config with two groups that take turns: its own, or else alternate legs."""
    if config.simulation.disabled_legs:
        raise ConfigError(
            f"simulation.disabled_legs is {list(config.simulation.disabled_legs)}, and steps need "
            "every leg. Tune without it."
        )
    if config.simulation.faults:
        raise ConfigError(
            "simulation.faults is set, and steps need every leg. Tune without it. With --faults, "
            "the config also gets gaits for a leg that fails."
        )
    groups = config.actions.groups
    if len(groups) != 2 or sum(map(len, groups.values())) < len(body.leg_names):
        halves = tripod_halves(body.stand_feet_m)
        legs = np.array(body.leg_names)
        is_first = halves == halves[0]
        groups = {"a": tuple(legs[is_first].tolist()), "b": tuple(legs[~is_first].tolist())}
    fewest = min(map(len, groups.values()))
    if fewest < 2:
        raise ConfigError(
            f"Steps need two groups of at least two legs, and the groups are {groups}. Give "
            "actions.groups, for a body with at least four legs."
        )
    if fewest < config.reward.min_feet_down:
        raise ConfigError(
            f"reward.min_feet_down is {config.reward.min_feet_down}, but a step leaves only "
            f"{fewest} feet down. Set it to {fewest}."
        )
    return config.model_copy(
        update={"actions": config.actions.model_copy(update={"groups": groups})}
    )


def _measured(
    gait: Gait,
    source: Config,
    source_body: Body,
    constraints: Constraints,
    nominal: Sequence[GaitTrial],
) -> TunedGait:
    """The gait's figures in the trials that have the config's own conditions."""
    engines = [trial.simulator.engine for trial in nominal]
    trials = [trial.measure(gait, manoeuvres_of(gait)) for trial in nominal]
    walks = [measures for trial in trials for measures in trial.values()]
    speeds_m_s = [trial[FORWARD].forward_m_s for trial in trials]
    sideways_m_s = [trial[SIDEWAYS].left_m_s if SIDEWAYS in trial else 0 for trial in trials]
    moves = extreme_moves(gait.actions.table)
    return TunedGait(
        tables=tuned_tables(gait, source, source_body),
        speed_m_s=float(np.mean(speeds_m_s)),
        left_m_s=float(np.mean(sideways_m_s)),
        turn_rad_s=float(np.mean([trial[TURNING].turn_rad_s for trial in trials])),
        untuned_m_s=_untuned_speed_m_s(source, engines[0], nominal[0].seeds[0]),
        engine_speeds_m_s=dict(zip(engines, speeds_m_s, strict=True)),
        step_s=round(gait.step_s, 9),
        height_m=float(-gait.body.stand_feet_m[:, 2].mean()),
        supported=min(walk.supported for walk in walks),
        clearance_m=check_moves(
            gait.actions, gait.body, constraints.clearance, moves
        ).gap.distance_m,
        torque=max(walk.torque for walk in walks),
        servo_speed=max(walk.servo_speed for walk in walks),
        fault_speeds_m_s={},
        cap_m_s=source.hardware.max_speed_m_s if source.hardware else None,
    )


def _untuned_speed_m_s(config: Config, engine: str, seed: int) -> float | None:
    try:
        return run("tripod", robot=engine, config=config, steps=_UNTUNED_STEPS, seed=seed).speed
    except ConfigError:  # its positions make no tripod, or its steps are impossible
        return None
