"""What an off-policy estimate adds to the verdict."""

from robomdp.analysis.check.independence import MAX_EFFECT_TO_PASS
from robomdp.analysis.check.markov import MarkovTest
from robomdp.analysis.check.off_policy.policy_value import COUNTS, PolicyValue
from robomdp.analysis.check.value import MAX_HALF_WIDTH, TOLERANCE, ValueEstimate
from robomdp.analysis.check.verdict import VerdictReason

MIN_POLICY_COVERED = 0.9
_MAX_ERROR_IN_INTERVAL = 0.15  # of a prediction that a simulation confirms, as a share of the value


def given_policy_reason(
    value: PolicyValue, markov: MarkovTest, in_cells: ValueEstimate | None
) -> VerdictReason:
    """`in_cells` is the same policy's value in the counted model, if it is a table of its cells."""
    estimate = f"The policy's return is {_with_interval(value)}"
    if value.covered < MIN_POLICY_COVERED:
        covered = min(value.covered, MIN_POLICY_COVERED - 0.01)  # or it could round up to enough
        sentence = (
            f"The log covers only {covered:.0%} of the policy's steps, so its return may be "
            f"{_interval(value)}. Log the policy itself, or one that explores more."
        )
        return VerdictReason("inconclusive", sentence)
    if not value.scale:
        return VerdictReason("inconclusive", "The log shows no reward. Collect more data.")
    if markov.verdict == "fail" and not (value.model_error and value.model_error.is_measured):
        return _reason_if_not_markov(value, markov, in_cells)
    if not value.is_precise or value.is_optimistic:
        sentence = f"The policy's return rests on too little data: it may be {_interval(value)}."
        return VerdictReason("inconclusive", f"{sentence} Collect more data.")
    if markov.verdict == "fail":
        sentence = f"{estimate}. The state is not Markov, so this rests on reweighted episodes."
        return VerdictReason("qualified", sentence)
    if markov.verdict == "inconclusive":
        sentence = f"{estimate}, if the state is Markov, which the data cannot tell."
        return VerdictReason("inconclusive", f"{sentence} Collect more data.")
    sentence = f"{estimate}, and the log covers {value.covered:.0%} of its steps."
    if value.method == COUNTS:
        return VerdictReason("pass", sentence)
    return VerdictReason("qualified", f"{sentence} It was simulated in a local model of the log.")


def _reason_if_not_markov(
    value: PolicyValue, markov: MarkovTest, in_cells: ValueEstimate | None
) -> VerdictReason:
    if in_cells and in_cells.is_confirmed and value.is_precise and not value.is_optimistic:
        sentence = (
            f"The state is not Markov, but the logged steps that follow the policy confirm its "
            f"return of {_with_interval(value)}."
        )
        return VerdictReason("qualified", sentence)
    is_mild = markov.effect is not None and markov.effect <= MAX_EFFECT_TO_PASS
    sentence = (
        f"The state is not Markov, and the log cannot confirm the policy's estimated return of "
        f"{value.format(value.predicted)}. Log a policy like it, with its action probabilities."
    )
    return VerdictReason("inconclusive" if is_mild else "fail", sentence)


def simulation_reason(predicted: float, simulated: PolicyValue) -> VerdictReason | None:
    """Whether a simulation of the unbinned log confirms or refutes a prediction, if either."""
    size = min(simulated.scale, abs(simulated.predicted))
    largest_error = max(predicted - simulated.low, simulated.high - predicted)
    finding = (
        f"predicts a return of {simulated.format(predicted)}, and in a simulation of the unbinned "
        f"log its policy earns {_with_interval(simulated)}."
    )
    is_close = abs(predicted - simulated.predicted) <= TOLERANCE * size
    if is_close and largest_error <= _MAX_ERROR_IN_INTERVAL * size:
        return VerdictReason("qualified", f"The model {finding} Other policies are untested.")
    if max(simulated.low - predicted, predicted - simulated.high) > TOLERANCE * simulated.scale:
        return VerdictReason("fail", f"It {finding}")
    return None


def doubt_of_short_runs(predicted: float, simulated: PolicyValue) -> VerdictReason | None:
    """Runs of a few steps cannot show a slow drift within the bins, or out of the data."""
    if predicted - simulated.low <= MAX_HALF_WIDTH * simulated.scale:
        return None
    sentence = (
        f"The state is not Markov. Short logged runs agree with the predicted return of "
        f"{simulated.format(predicted)}, but whole episodes, simulated from the unbinned log, may "
        f"earn {_interval(simulated)}."
    )
    return VerdictReason("inconclusive", sentence)


def _interval(value: PolicyValue) -> str:
    return f"{value.format(value.low)} to {value.format(value.high)}"


def _with_interval(value: PolicyValue) -> str:
    return f"{value.format(value.predicted)} ({_interval(value)})"
