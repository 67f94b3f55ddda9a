"""`learn` on a config with fault gaits: make a bank, or adapt one to a damaged robot."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from robomdp.config import Config
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, FileError, MismatchError
from robomdp.estimation.bank.conditions import LEARNED, SLIPPERY
from robomdp.estimation.bank.controller import BankController
from robomdp.estimation.bank.tables import TRIPOD_GAIT, BankTables
from robomdp.estimation.model import EstimatedModel, load_model
from robomdp.estimation.policy import Policy, load_policy
from robomdp.files import PathLike
from robomdp.learning.faults.adaptation import FIRST_STEPS, GaitAdapter
from robomdp.learning.faults.bank import bank_tables
from robomdp.learning.faults.experience import ConditionSimulator
from robomdp.learning.faults.layout import BankLayout
from robomdp.learning.result import BankSummary, LearningResult
from robomdp.robots.interface import RobotInfo
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.local_robots import REMOTE
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import summarize
from robomdp.task.task import Task

SOUND_FOLDER = "sound"
_FEWEST_ADAPTING_STEPS = 100
_TRIAL_STEPS = 50
# It learns the sound robot in a folder, on a config with no fault gaits, from a prior or none.
SoundLearner = Callable[[Path, Config, EstimatedModel | None], LearningResult]


@dataclass(frozen=True)
class FaultLearning:
    """The arguments of `learn`."""

    out: Path
    steps: int
    robot: str | None
    config: Config
    symmetry: bool
    trial_steps: int | None
    seed: int
    retrace: bool
    brought_back: bool
    observer: RunObserver

    def run(
        self, prior: PathLike | EstimatedModel | None, learn_sound: SoundLearner
    ) -> LearningResult:
        self._require_own_folder()
        task = Task(self.config)
        if prior is None:
            return self._make_bank(task, learn_sound, None, None)
        model, policy = _load_prior(prior, task)
        if (self.out / "policy.npz").exists():
            raise FileError(
                f"{self.out} holds a bank, which --prior would replace. Learn in another folder."
            )
        assert policy.bank
        adapted = self._adapt(model, policy)
        return adapted or self._make_bank(task, learn_sound, model, policy.bank.tables)

    def _make_bank(
        self,
        task: Task,
        learn_sound: SoundLearner,
        prior: EstimatedModel | None,
        tables: BankTables | None,
    ) -> LearningResult:
        """The robot walks only its sound steps. Faults are simulated, unless they are given."""
        if str(self.robot).startswith(REMOTE):
            raise ConfigError(
                "A bank cannot be made through a server. Learn it in simulation, without --robot, "
                "and run its policy there."
            )
        engine = "mujoco" if importlib.util.find_spec("mujoco") else "pybullet"
        description = task.describe(RobotInfo(engine, 1, is_hardware=False))
        layout = BankLayout(description)
        sound = learn_sound(self.out / SOUND_FOLDER, _sound_config(self.config), prior)
        if tables is None:
            simulator = ConditionSimulator(task, layout, engine, self.seed)
            self.observer.on_begin("faults", description, simulator.count)
            simulated = []
            for one in simulator.simulate(self.symmetry):
                simulated.append(one)
                self.observer.on_progress(1)
            tables = bank_tables(layout, simulated)
        policy = sound.policy.with_bank(tables, task.meaning, layout.legs)
        self._save(sound.model, policy)
        assert policy.bank
        forward = np.array([1000.0, 0, 0])
        speeds_m_s = {
            description.conditions[condition]: policy.bank.reachable_m_s(
                condition, gait, forward
            ).item(0)
            for condition, gait in enumerate(tables.gaits.tolist())
            if condition > LEARNED
        }
        return replace(sound, policy=policy, bank=BankSummary(speeds_m_s))

    def _adapt(self, model: EstimatedModel, prior: Policy) -> LearningResult | None:
        """None if the robot turns out to be sound."""
        assert prior.bank
        if self.steps < _FEWEST_ADAPTING_STEPS:
            raise ConfigError(
                f"Adapting takes at least {_FEWEST_ADAPTING_STEPS} steps, not {self.steps}."
            )
        with open_world(self.robot, _damaged_from_start(self.config)) as world:
            description = world.description
            world.has_time_limit = False
            loop = EpisodeLoop(world, self.observer, self.retrace, self.brought_back)
            seeds = episode_seeds(self.seed)
            world.log_to(self.out / "log", "adapting", self.seed)
            self.observer.on_begin("adapting", description, self.steps)
            adapter = GaitAdapter(prior.bank.tables, description, self.steps)
            with world.observed_by(adapter):
                list(loop.run(adapter, seeds, FIRST_STEPS))
                adapter.start_from_nearest()
                if adapter.nearest[0] <= SLIPPERY:
                    return None
                list(loop.run(adapter, seeds, self.steps - FIRST_STEPS))
            assert description.steps
            policy = prior.copy()
            policy.bank = BankController(adapter.adapted_tables(), description.steps.weights)
            self._save(model, policy)

            trial = None
            trial_steps = _TRIAL_STEPS if self.trial_steps is None else self.trial_steps
            if trial_steps:
                actor = Actor(policy, description)
                world.log_to(self.out / "trial", actor.name, self.seed)
                self.observer.on_begin("trial", description, trial_steps)
                episodes = list(loop.run(actor, seeds, trial_steps))
                trial = (
                    summarize(episodes, description, actor.name, self.seed) if episodes else None
                )
        gait = adapter.best_gait
        speed_m_s = policy.bank.reachable_m_s(LEARNED, gait, np.array([1000.0, 0, 0])).item(0)
        assert description.fault_steps
        summary = BankSummary(
            speeds_m_s={description.conditions[LEARNED]: speed_m_s},
            adapting_steps=self.steps,
            nearest=tuple(description.conditions[each] for each in adapter.nearest),
            gait="tripod"
            if gait == TRIPOD_GAIT
            else f"without {description.fault_steps.spared_legs[gait - 1]}",
        )
        return LearningResult.of_adaptation(model, policy, trial, summary)

    def _save(self, model: EstimatedModel, policy: Policy) -> None:
        model.save(self.out / "model.npz")
        policy.save(self.out / "policy.npz")

    def _require_own_folder(self) -> None:
        policy = self.out / "policy.npz"
        bank = load_policy(policy).bank if policy.exists() else None
        if bank and LEARNED not in bank.tables.conditions:
            return
        for path in (policy, self.out / "model.npz"):
            if path.exists():
                raise FileError(
                    f"{path} is not of a bank from simulation, and learn would replace it. Move it "
                    "away, or learn in another folder."
                )


def _load_prior(source: PathLike | EstimatedModel, task: Task) -> tuple[EstimatedModel, Policy]:
    """From the folder that `learn` wrote, or either file in it."""
    remedy = "Give the folder that `robomdp learn` wrote for this config."
    if isinstance(source, EstimatedModel):
        raise MismatchError(f"On a config with fault gaits, the prior is a bank. {remedy}")
    path = Path(source)
    if not path.exists():
        raise FileError(f"There is no prior at {path}. {remedy}")
    folder = path if path.is_dir() else path.parent
    policy = load_policy(folder / "policy.npz")
    if not (policy.bank and policy.meaning) or LEARNED in policy.bank.tables.conditions:
        raise MismatchError(f"The prior {path} is not a bank as it came from simulation. {remedy}")
    policy.meaning.require_same(task.meaning, "The prior and the task", remedy)
    return load_model(folder / "model.npz"), policy


def _sound_config(config: Config) -> Config:
    assert config.steps
    changes = {
        "steps": config.steps.model_copy(update={"fault_gaits": {}}),
        "simulation": config.simulation.model_copy(update={"faults": ()}),
    }
    return config.model_copy(update=changes)


def _damaged_from_start(config: Config) -> Config:
    faults = tuple(
        fault.model_copy(update={"at_s": (0.0, 0.0)}) for fault in config.simulation.faults
    )
    return config.model_copy(
        update={"simulation": config.simulation.model_copy(update={"faults": faults})}
    )
