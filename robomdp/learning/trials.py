"""Trials: walking with a policy to measure its return.

A predicted return is only as good as the cells are Markov, and each fit makes new cells. Where the
state hides something, such as a torso's bounce or the floor's grip, the latest policy may be far
worse than an earlier one, and its model does not show that. So the measured return decides.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import tee

import numpy as np

from robomdp.learning.baselines import Baseline, baseline_actor
from robomdp.learning.folder import Checkpoint, LearnFolder
from robomdp.learning.trial_logs import policy_label
from robomdp.logs.reader import LogFile
from robomdp.logs.transitions import Transitions
from robomdp.mdp import evaluate
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode, Summary, summarize
from robomdp.runtime.world import World

FULL_TRIAL_STEPS = 50  # a shorter trial mostly shows how a policy starts
_FEWEST_STEPS = 10
# An earlier policy must win by this share. Less may be luck, and its model rests on fewer steps.
_MARGIN = 0.1
_SIMULATED_TRIAL_MARGIN = 0.02  # whole trials in a simulator are less noisy, and cheap to repeat


@dataclass(frozen=True)
class Trial:
    checkpoint: Checkpoint
    summary: Summary
    mean_terms: dict[str, float]  # of the reward, unweighted


@dataclass
class TrialRunner:
    """Runs each policy on the same episodes, for `steps` steps."""

    world: World
    loop: EpisodeLoop
    observer: RunObserver
    folder: LearnFolder
    steps: int
    seeds: Iterator[int]
    seed: int  # of the whole run

    def choose(self, latest: Checkpoint) -> Trial | None:
        """Try the latest policy and each earlier one that did better, and save the winner.

        An earlier walk may have been short or lucky, so its policy has to win on these episodes.
        The policy that an earlier run kept stays saved until it has lost. Returns None if the
        operator discarded an episode that the choice depends on.
        """
        if self.steps < FULL_TRIAL_STEPS:
            self.folder.save_untried(latest)
            return self._run_trial("trial", latest)
        rivals = [each for each in self.folder.checkpoints if each.name != latest.name]
        if latest.policy.follows_commands:  # one command cannot show which follows all best
            rivals = []
        best = self._run_trial("trial", latest)
        if not best:
            return None
        for rival in rivals:  # the kept one comes first
            is_kept = rival is self.folder.kept
            if self._beats(rival, best.checkpoint, rival.had_trial):
                again = self._run_trial("earlier", rival)
                if not again and is_kept:
                    return None
                if again and rival.had_trial and is_too_short(again.summary):
                    best = replace(again, checkpoint=rival)  # so its earlier result counts
                elif again and self._beats(again.checkpoint, best.checkpoint, rival.had_trial):
                    best = again
            self._keep(best)
        self._keep(best)
        return best

    def measure(self, baseline: Baseline) -> Baseline:
        description = self.world.description
        actor = baseline_actor(baseline, description)
        episodes = self._play(baseline.name, actor)
        return replace(baseline, trial=summarize(episodes, description, baseline.name, self.seed))

    def _play(self, title: str, actor: Actor) -> list[Episode]:
        self.seeds, seeds = tee(self.seeds)  # the next policy gets the same seeds
        self.observer.on_begin(title, self.world.description, self.steps)
        return list(self.loop.run(actor, seeds, self.steps))

    def _keep(self, trial: Trial) -> None:
        if self.folder.kept is not trial.checkpoint:
            self.folder.keep(trial.checkpoint)

    def _beats(self, rival: Checkpoint, best: Checkpoint, had_trial: bool) -> bool:
        is_precise = had_trial and not self.world.description.is_hardware
        margin = _SIMULATED_TRIAL_MARGIN if is_precise else _MARGIN
        return rival.mean_reward - best.mean_reward > margin * abs(rival.mean_reward)

    def _run_trial(self, title: str, checkpoint: Checkpoint) -> Trial | None:
        """Run and record one trial. Returns None if its only episode was discarded."""
        description = self.world.description
        model = checkpoint.model
        actor = Actor(checkpoint.policy, description)
        log = self.folder.trial_logs.folder_for(checkpoint.name)
        log_file = self.world.log_to(log, policy_label(checkpoint.name), self.seed)
        episodes = self._play(title, actor)
        self.world.close_log()  # its file may be moved
        if not episodes:
            return None
        # The forecast covers as many steps as the measured return does, which may be few.
        whole = [episode for episode in episodes if not episode.cut_short] or episodes
        allowed = min(self.steps, description.max_steps or self.steps)
        horizon = max((episode.steps for episode in whole if not episode.fell), default=allowed)
        discount = description.header.discount
        assert model.start is not None
        assert discount is not None
        values = evaluate(model, checkpoint.policy.table[0], discount, horizon=horizon).values[0]
        forecast = float(model.start @ values)
        summary = summarize(episodes, description, actor.name, self.seed, forecast)
        weight = float(np.sum(discount ** np.arange(horizon)))
        measured = replace(
            checkpoint,
            mean_reward=summary.discounted_return / weight,
            had_trial=self.steps >= FULL_TRIAL_STEPS and not is_too_short(summary),
        )
        self.folder.add(measured)
        return Trial(measured, summary, _mean_terms(LogFile(log_file)))


def is_too_short(trial: Summary) -> bool:
    """Whether it ended before it could show a walk, as it may at hardware's distance limit."""
    return trial.steps < _FEWEST_STEPS and not trial.falls


def _mean_terms(log: LogFile) -> dict[str, float]:
    terms = Transitions.join(list(log)).reward_terms
    assert terms is not None
    return dict(zip(log.header.term_names, terms.mean(axis=0).tolist(), strict=True))
