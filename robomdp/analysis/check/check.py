"""`check`: estimate a model from any source, and test how far it can be trusted."""

import numbers
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from robomdp.analysis.check.coverage import sampling_suggestions
from robomdp.analysis.check.drift import drift_test, late_step_test
from robomdp.analysis.check.figure_data import ReturnCalibration, figure_data, return_calibration
from robomdp.analysis.check.footfall import last_footfall
from robomdp.analysis.check.held_out import Fold, solve_policy, solver_tolerance, split_in_halves
from robomdp.analysis.check.judgement import Judge, Judgement, with_prediction
from robomdp.analysis.check.off_policy.target import GivenPolicy, target_policy
from robomdp.analysis.check.omitted import omitted_variables
from robomdp.analysis.check.opening import ReadBatches, open_subject
from robomdp.analysis.check.remedies.candidates import (
    RemedyCandidate,
    remedy_candidates,
    smooth_candidates,
)
from robomdp.analysis.check.remedies.trials import TriedRemedy, rank_by_checking, rank_by_simulation
from robomdp.analysis.check.result import CheckResult
from robomdp.analysis.check.saved import (
    SavedModelAndPolicy,
    learn_folder,
    saved_policy_value,
    single_path,
)
from robomdp.analysis.check.value import cross_validated_value, is_binned
from robomdp.analysis.check.verdict import TRUSTED, OverallVerdict, untried_advice
from robomdp.analysis.naming import estimation_notes
from robomdp.analysis.policies import policy_actions, require_discount
from robomdp.analysis.steps import sample_steps
from robomdp.errors import ConfigError
from robomdp.estimation.policy import Policy
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.mdp import Solution, evaluate


@lists_options
def check(
    source: TransitionSource,
    *,
    policy: GivenPolicy | None = None,
    discount: float | None = None,
    min_count: int = 1,
    ignore: str | Collection[str] = (),
    remedies: bool = True,
    **keywords: Unpack[EstimateKeywords],
) -> CheckResult:
    """Estimate a model as `estimate` does, and test how far it can be trusted.

    Given a folder that `learn` wrote, it tests the model and the policy that are saved there.

    Args:
        source: The logs or tables, as for `estimate`.
        policy: Your own policy, to value in place of the model's best one: a `Policy` or its file,
            a table in any form that `evaluate` takes or with the columns state and action, or a
            function of a batch of states, as for `run`. Continuous columns then need no bins.
        discount: The discount factor for the policy's value, from 0 to below 1. By default the
            log's own, or else the given policy's. If there is none, no value is estimated.
        min_count: Test the policy of `model.cautious(min_count)`, which avoids state-action pairs
            with fewer visits.
        ignore: Columns that are results of the action, and so neither confounders nor remedies.
        remedies: If a binned model is not trusted, try other options and rank them.
        **keywords: The options of `estimate`. Its `seed` also seeds the tests, and is 0 by default.

    Returns:
        The verdict, with the result of each test.

    Example:
        >>> result = robomdp.check({"state": [0, 0, 1, 1] * 50})
        >>> result.verdict, result.markov.remedies[0].advice
        ('fail', 'keep 1 step of history')
        >>> robomdp.check({"state": [0, 0, 1, 1] * 50}, history=1).markov.verdict
        'pass'
    """
    require_discount(discount)
    if not (isinstance(min_count, numbers.Integral) and min_count >= 1):
        raise ConfigError(f"min_count is {min_count!r}. Give a whole number from 1 up.")
    options = {name: value for name, value in keywords.items() if value is not None}
    discount = None if discount is None else float(discount)
    subject = open_subject(source, options, policy, discount, min_count)
    model = subject.model
    saved = subject.saved
    given = subject.policy
    notes = [subject.note] if subject.note else []

    seed = int(options.get("seed", 0))
    random = np.random.default_rng(seed)
    steps = sample_steps(subject.read_batches(), model, random, keep_raw=given is not None)
    ignore = [ignore] if isinstance(ignore, str) else ignore
    omitted = omitted_variables(model, steps, ignore)
    n_tested = int(steps.rows.is_counted.sum())
    notes += estimation_notes(model)
    if not steps.is_complete:
        notes.append(
            f"The tests and the held-out value use {n_tested:,} of the {model.n_transitions:,} "
            "transitions, in episodes drawn at random. Coverage and the prediction use them all."
        )
    halves = split_in_halves(steps, random)
    markov_random, drift_random, late_random, confounding_random = random.spawn(4)
    judge = Judge(
        model, steps, omitted, *halves, subject.discount, seed, markov_random, confounding_random
    )
    returns = None
    if given is None:
        judgement, returns = _judge_own_policy(judge, saved, min_count, notes)
    else:
        judgement = judge.given_policy(target_policy(given, model))
    if subject.smooth_model:
        judgement = with_prediction(judgement, given.predicted_return)
    drift = drift_test(steps, judgement.markov.verdict == "pass", drift_random)
    late = late_step_test(steps, late_random)
    if drift.verdict == judgement.markov.verdict == "fail":
        notes.append(
            "Drift can make the Markov test fail, and a long-lasting dependence on the past can "
            "make the drift test fail."
        )
    verdict, summary = judgement.verdict(drift, late, model)

    tried: tuple[TriedRemedy, ...] = ()
    learned_in = _folder_that_learned_from(source)
    is_doubtful = verdict not in TRUSTED or judgement.rests_on_short_runs
    if is_doubtful and is_binned(model) and not saved and given is None:
        if isinstance(judgement.evaluation, Solution):
            judge = _with_raw_steps(judge, subject.read_batches, ignore)
            own_policy = Policy.from_solution(model, judgement.evaluation)
            judgement = judge.with_simulation(judgement, own_policy)
            verdict, summary = judgement.verdict(drift, late, model)
        can_try = steps.is_complete and "discretizer" not in options and not learned_in
        if remedies and can_try and verdict not in TRUSTED:
            present = RemedyCandidate("", options, min_count)
            tried = _try_remedies(source, present, judge, judgement, verdict, ignore)
    if verdict not in TRUSTED:
        advice = untried_advice(judgement.markov, judgement.confounding, drift, judge.coverage)
        if tried and tried[0].helps:
            advice = f"Of the remedies tried, this did best on held-out data: {tried[0].advice}."
        elif learned_in and given is None:
            advice += (
                " This is not the model that `learn` made from this log. To check that one, with "
                f"its policy and its trial, run: robomdp check {learned_in}"
            )
        summary = f"{summary} {advice.strip()}".strip()

    value = judgement.value
    evaluation = judgement.evaluation
    footfall_source = saved.folder / "trial" if saved and value and value.has_trial else source
    footfall = last_footfall(footfall_source, model.provenance.header)
    return CheckResult(
        verdict=verdict,
        summary=summary,
        transitions=model.n_transitions,
        transitions_tested=n_tested,
        coverage=judge.coverage,
        markov=judgement.markov,
        confounding=judgement.confounding,
        value=value,
        drift=drift,
        late=late,
        sample_next=sampling_suggestions(model, evaluation, steps),
        notes=tuple(notes),
        seed=seed,
        simulated=judgement.simulated,
        remedies=tried,
        model=subject.smooth_model or model,
        figure_data=figure_data(model, evaluation, returns, footfall),
    )


def _judge_own_policy(
    judge: Judge, saved: SavedModelAndPolicy | None, min_count: int, notes: list[str]
) -> tuple[Judgement, ReturnCalibration | None]:
    """Judge the saved or the optimal policy. If there is none, say why in `notes`."""
    model = judge.model
    steps = judge.steps
    discount = judge.discount
    if model.R is None:
        notes.append("The data has no rewards, so only the probabilities were checked.")
    elif discount is None:
        notes.append("No policy was checked, since the data names no discount. Give --discount.")
    elif saved:
        actions = policy_actions(saved.policy, model, model.acting)
        evaluation = evaluate(model, actions, discount, solver_tolerance(model, discount))
        return judge.own_policy(evaluation, saved_policy_value(saved, evaluation, steps)), None
    elif len(np.unique(judge.in_second_half[steps.rows.is_counted])) < 2:
        notes.append("No policy was checked, since there are too few steps to hold any out.")
    else:
        solution = solve_policy(model, discount, min_count)
        folds = Fold(model, steps, ~judge.in_second_half), Fold(model, steps, judge.in_second_half)
        value = cross_validated_value(model, solution, steps, folds, judge.split, min_count)
        return judge.own_policy(solution, value), return_calibration(steps, folds, discount)
    return judge.own_policy(None, None), None


def _with_raw_steps(judge: Judge, read_batches: ReadBatches, ignore: Collection[str]) -> Judge:
    """Read the source again, since a model that passes has no need of unbinned next states."""
    random = np.random.default_rng(judge.seed)
    steps = sample_steps(read_batches(), judge.model, random, keep_raw=True)
    in_second_half, split = split_in_halves(steps, random)
    omitted = omitted_variables(judge.model, steps, ignore)
    return replace(judge, steps=steps, omitted=omitted, in_second_half=in_second_half, split=split)


def _try_remedies(
    source: TransitionSource,
    present: RemedyCandidate,
    judge: Judge,
    judgement: Judgement,
    verdict: OverallVerdict,
    ignore: Collection[str],
) -> tuple[TriedRemedy, ...]:
    suggested = [*judgement.confounding.columns, *(item.name for item in judgement.markov.remedies)]
    unbinned = {item.name: item for item in judge.omitted if not item.is_binned}
    missing = [unbinned[name] for name in dict.fromkeys(suggested) if name in unbinned]
    candidates = list(remedy_candidates(judge.model, present.options, missing))
    if judgement.simulated:
        candidates += smooth_candidates(judge.model, present.options)
        return rank_by_simulation(
            source, present, candidates, judge.simulator, judgement.simulated, judge.seed
        )

    def check_candidate(candidate: RemedyCandidate) -> tuple[OverallVerdict, float]:
        found = check(
            source,
            discount=judge.discount,
            min_count=candidate.min_count,
            ignore=ignore,
            remedies=False,
            **candidate.options,
        )
        if found.value and found.verdict in TRUSTED:
            return found.verdict, found.value.low
        return found.verdict, -(found.markov.effect or 0)

    discount = judgement.value.discount if judgement.value else None
    return rank_by_checking(source, verdict, candidates, check_candidate, discount)


def _folder_that_learned_from(source: object) -> Path | None:
    """The folder that `learn` wrote, if the source is its log."""
    path = single_path(source)
    return learn_folder(path.parent) if path and path.name == "log" else None
