"""Choosing how a robot walks: tuned steps, or else foot positions that suit its size."""

from collections.abc import Callable
from typing import NamedTuple

from robomdp.config import Config
from robomdp.errors import ConfigError, RobotError
from robomdp.learning.tuning.tune import SHORT_BUDGET, find_gait
from robomdp.onboarding.config_writer import ConfigTables
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.scaling import GaitScale
from robomdp.onboarding.walk_trial import (
    STEADY_SUPPORT,
    WalkTrial,
    installed_engines,
    run_walk_trials,
)

ConfigLoader = Callable[[ConfigTables], Config]  # the robot's config, with these tables added
Progress = Callable[..., None]

# These are tried in order. Quick steps come late, because momentum then carries over from step to
# step. The grid does not show momentum, so learning suffers.
SCALES = (
    GaitScale(),
    GaitScale(stride=0.6, lift=0.6),
    GaitScale(stride=0.6, lift=0.4, duration=0.5),
    GaitScale(duration=2),
)
# A body that rests on two feet at a time tips less if its steps are short and low.
QUADRUPED_SCALES = (
    GaitScale(stride=0.6, lift=0.4),
    GaitScale(stride=0.5, lift=0.25),
    GaitScale(stride=0.6, lift=0.4, duration=0.5),
)
_GOOD_SPEED = 0.6  # a gait above this fraction of its ideal speed is taken without trying the rest


class TriedGait(NamedTuple):
    tables: ConfigTables
    trials: tuple[WalkTrial, ...]


def tuned_gait(
    untuned: ConfigTables,
    load: ConfigLoader,
    seed: int,
    progress: Progress | None,
    diagnostics: Diagnostics,
) -> TriedGait | None:
    """The steps that a short search finds. If there are none, a warning says why."""
    if not installed_engines():
        _report_untuned("Tuning needs a physics engine, and none is installed.", diagnostics)
        return None
    config = load(untuned)
    try:
        tables = find_gait(config, SHORT_BUDGET, seed, progress).tables
    except (ConfigError, RobotError) as error:
        _report_untuned(str(error), diagnostics)
        return None
    trials = run_walk_trials(load(tables), seed)
    for trial in trials:
        if not trial.walks:
            _report_untuned(f"The tuned gait does not walk on {trial.engine}.", diagnostics)
            return None
    return TriedGait(tables, trials)


def first_good_gait(candidates: list[ConfigTables], load: ConfigLoader, seed: int) -> TriedGait:
    """The first gait that walks well on every engine, or else the one whose worst trial is best."""
    tried = []
    for tables in candidates:
        trials = run_walk_trials(load(tables), seed)
        if all(trial.walks and trial.speed_m_s > _GOOD_SPEED * trial.ideal_m_s for trial in trials):
            return TriedGait(tables, trials)
        tried.append(TriedGait(tables, trials))
        if not all(trial.stands for trial in trials):
            break  # another gait will not make it stand
    return max(tried, key=lambda gait: min((trial.walks, trial.speed_m_s) for trial in gait.trials))


def report_rocking(gait: TriedGait, config: Config, diagnostics: Diagnostics) -> None:
    rocking = [trial for trial in gait.trials if trial.walks and not trial.steady]
    if not rocking:
        return
    worst = min(rocking, key=lambda trial: trial.supported or 0)
    diagnostics.add_warning(
        f"The robot rocks as it walks. On {worst.engine} it has {config.reward.min_feet_down} feet "
        f"down on only {worst.supported:.1%} of ticks, and a steady walk has {STEADY_SUPPORT:.0%}. "
        "Search for a steadier gait with `robomdp tune`, or raise timing.ticks_per_step."
    )


def _report_untuned(reason: str, diagnostics: Diagnostics) -> None:
    diagnostics.add_warning(
        "The config has foot positions in place of [steps], so the robot walks forward but cannot "
        f"be steered. {reason}"
    )
