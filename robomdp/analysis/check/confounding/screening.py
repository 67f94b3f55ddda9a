"""Finding what, of all that the cells leave out, predicts the action and the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.confounding.adjustment import propensities
from robomdp.analysis.check.confounding.consequences import beyond_outcome, is_derived
from robomdp.analysis.check.dependence import shuffle_test
from robomdp.analysis.check.omitted import Omitted, is_clock, strata
from robomdp.analysis.steps import Steps, centred
from robomdp.estimation.grouping import group_rows

CLEAR = 3.5  # standard deviations of G under shuffling
CLEAR_TREND = 2.6  # standard errors: a normal test at 1%
_SHUFFLES = 39
_MOST_NUMBERS = 600_000  # rows times columns, in one test
_FEWEST_ROWS = 10_000


@dataclass(frozen=True)
class Screening:
    """Columns that predict the action. Those that best predict the outcome come first."""

    of_both: list[Omitted]
    of_action: list[Omitted]  # no sign that they predict the outcome
    consequences: list[Omitted]  # of the action, and so harmless


def screen(
    omitted: Sequence[Omitted],
    steps: Steps,
    probabilities: np.ndarray,
    choices: Mapping[str, np.ndarray],
    outcomes: Mapping[str, np.ndarray],
    errors: np.ndarray | None,
    random: np.random.Generator,
) -> Screening:
    """`choices` tell each row's action, and `outcomes` what came of it.

    `errors` are each row's r + γ V(s'), less the mean of its pair.
    """
    state = steps.rows.state
    columns = [column for column in omitted if not is_clock(column.values)]
    scores = z_scores([column.values for column in columns], state, choices, steps, random)
    columns = [column for column, score in zip(columns, scores, strict=True) if score > CLEAR]

    doubtful = [column for column in columns if not column.is_state_entry]
    consequences = _consequences(doubtful, steps, probabilities, choices, random)
    columns = [column for column in columns if column not in consequences]

    scores = z_scores([column.values for column in columns], steps.pair, outcomes, steps, random)
    scores /= CLEAR
    if errors is not None:
        chances = (propensities(steps, strata(column.values, state)) for column in columns)
        trends = np.array([trend(chance, errors, steps) for chance in chances])
        scores = np.maximum(scores, trends / CLEAR_TREND)
    ranked = [columns[place] for place in np.argsort(-scores, kind="stable")]
    clear = int((scores > 1).sum())
    return Screening(ranked[:clear], ranked[clear:], consequences)


def trend(chances: np.ndarray, errors: np.ndarray, steps: Steps) -> float:
    """How clearly an action does better, or worse, where it was the likelier choice.

    This pools all pairs in one correlation, so it needs far less data than their tables do.
    """
    products = errors * centred(chances, steps.pair)
    return float(abs(products.sum()) / max(np.linalg.norm(products), 1e-300))


def _consequences(
    columns: Sequence[Omitted],
    steps: Steps,
    probabilities: np.ndarray,
    choices: Mapping[str, np.ndarray],
    random: np.random.Generator,
) -> list[Omitted]:
    if (probabilities < 1).all():
        # What the logger acted on shows in its probabilities.
        chances = {"probability": strata(probabilities.round(6), steps.pair)}
        scores = z_scores([column.values for column in columns], steps.pair, chances, steps, random)
    else:
        filled = [_filled(column.values) for column in columns]
        left = [
            beyond_outcome(values, steps) * (not is_derived(values, steps)) for values in filled
        ]
        scores = z_scores(left, steps.rows.state, choices, steps, random)
    return [column for column, score in zip(columns, scores, strict=True) if score <= CLEAR]


def _filled(values: np.ndarray) -> np.ndarray:
    """As floats, with the mean in place of what is missing."""
    is_there = np.isfinite(values)
    return np.where(is_there, values, values[is_there].mean(dtype=np.float64)).astype(np.float64)


def z_scores(
    columns: Sequence[np.ndarray],
    given: np.ndarray,
    outcomes: Mapping[str, np.ndarray],
    steps: Steps,
    random: np.random.Generator,
) -> np.ndarray:
    """How clearly each column predicts any of the outcomes, among rows that share `given`."""
    if not columns:
        return np.zeros(0)
    rows = np.flatnonzero(steps.rows.is_counted)
    if len(rows) > (most := max(_MOST_NUMBERS // (len(columns) + 5), _FEWEST_ROWS)):
        rows = np.sort(random.choice(rows, most, replace=False))
    state = steps.rows.state[rows]
    clues = {str(place): strata(values[rows], state) for place, values in enumerate(columns)}
    chosen = {name: values[rows] for name, values in outcomes.items()}
    found = shuffle_test(given[rows], chosen, clues, random, _SHUFFLES)
    # Where shuffling hardly moves G, one step's worth of it stands in for its spread.
    return (found.effect / np.maximum(found.noise, 1 / len(rows))).max(axis=0)


def propensity_scores(
    columns: Sequence[Omitted], steps: Steps, actions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Two ways to rank rows by how likely the columns make the action `actions[state]`.

    A sum of frequencies, one from each column's strata, suits labels and curves. A linear
    regression is far less noisy where there are many columns.
    """
    state, agrees = steps.rows.state, steps.taking(actions)
    frequencies, linear = np.zeros((2, len(steps)))
    for column in columns:
        stratum = group_rows([state, strata(column.values, state)])[1]
        frequencies += (np.bincount(stratum, agrees) / np.bincount(stratum))[stratum]
    inputs = np.column_stack([centred(_filled(column.values), state) for column in columns])
    inputs /= inputs.std(axis=0).clip(1e-300)
    for action in np.unique(actions[state]):
        rows = np.flatnonzero(actions[state] == action)
        linear[rows] = inputs[rows] @ np.linalg.lstsq(inputs[rows], 1.0 * agrees[rows])[0]
    return frequencies, linear
