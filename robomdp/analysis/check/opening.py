"""Choosing the model, and any given policy, that `check` is to test."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from robomdp.analysis.check.off_policy.target import GivenPolicy, load_given_policy, remembers
from robomdp.analysis.check.saved import SavedModelAndPolicy, learn_folder
from robomdp.analysis.policies import require_discount
from robomdp.errors import ConfigError, DataError
from robomdp.estimation.data import BINNING_KEYWORDS
from robomdp.estimation.estimate import estimate
from robomdp.estimation.indexed import IndexedTransitions, indexed_transitions
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.estimation.signatures import TransitionSource
from robomdp.mdp import solve

ReadBatches = Callable[[], Iterator[IndexedTransitions]]
_KEYWORDS_THAT_KEEP_THE_SAVED_MODEL = ("seed", "pool", "robot")
_SMOOTH_NOTE = (
    "This checks the policy of `solve --safe` in the smooth model. The tests of drift and late "
    "steps, the coverage and the figures use plain bins."
)


@dataclass(frozen=True)
class CheckSubject:
    model: EstimatedModel  # whose cells the tests use
    read_batches: ReadBatches
    discount: float | None
    note: str | None = None  # which model this is, if that is not plain
    saved: SavedModelAndPolicy | None = None
    policy: Any = None  # as `load_given_policy` returns it, or the smooth model's
    smooth_model: EstimatedModel | None = None


def open_subject(
    source: TransitionSource,
    options: Mapping[str, Any],
    policy: GivenPolicy | None,
    discount: float | None,
    min_count: int,
) -> CheckSubject:
    """`options` are those of `estimate` that were given."""
    plain = {name: value for name, value in options.items() if name != "smooth"}
    # With `smooth`, bins and clusters set the action's levels and the number of points.
    unbinned = {name: plain[name] for name in plain.keys() - {"bins", "clusters"}}
    if policy is not None:
        if min_count > 1:
            raise ConfigError("min_count chooses the model's policy. Leave it out with `policy`.")
        given = load_given_policy(policy)
        model, read_batches = _model_for_policy(
            source, unbinned if options.get("smooth") else plain, given
        )
        discount = _required_discount(model, discount, given)
        return CheckSubject(model, read_batches, discount, policy=given)
    if options.get("smooth"):
        smooth = estimate(source, **options)
        if smooth.is_smooth:
            if smooth.R is None:
                raise DataError(
                    "A smooth model is checked by its predicted return, and the data has no "
                    "rewards. Give --reward, or check a model with --bins in place of --smooth."
                )
            discount = _required_discount(smooth, discount, None)
            planning = smooth.cautious(min_count) if min_count > 1 else smooth
            safe = Policy.from_solution(smooth, solve(planning, discount, safe=True))
            model, read_batches = _model_for_policy(source, unbinned, safe)
            return CheckSubject(model, read_batches, discount, _SMOOTH_NOTE, None, safe, smooth)
    saved, note = _load_saved(source, plain, min_count)
    if saved:
        model = saved.model
        read_batches = partial(saved.batches, plain)
    else:
        model, read_batches = indexed_transitions(source, **plain)
    discount = model.discount if discount is None else discount
    return CheckSubject(model, read_batches, discount, note, saved)


def _model_for_policy(
    source: TransitionSource, options: Mapping[str, Any], policy: object
) -> tuple[EstimatedModel, ReadBatches]:
    """A given policy's value does not depend on bins, but the other tests need some."""
    if options.keys() & {"bins", "clusters", "discretizer"}:
        return indexed_transitions(source, **options)
    if isinstance(policy, Policy) and remembers(policy):
        others = {name: value for name, value in options.items() if name not in BINNING_KEYWORDS}
        return indexed_transitions(source, **others, discretizer=policy.discretizer)
    if isinstance(policy, Policy) and policy.discretizer and policy.discretizer.states.wrap:
        options = {"wrap": policy.discretizer.states.wrap, **options}
    try:
        return indexed_transitions(source, **options)
    except DataError:  # a column is continuous. Any other fault of the data shows again
        return indexed_transitions(source, **options, bins="auto")


def _required_discount(model: EstimatedModel, discount: float | None, policy: object) -> float:
    if model.R is None:
        raise DataError("The data has no rewards, so a policy has no value. Give --reward.")
    discount = model.discount if discount is None else discount
    if discount is None and isinstance(policy, Policy):
        discount = policy.discount
        require_discount(discount)
    if discount is None:
        raise ConfigError("The policy's value needs a discount, such as --discount 0.99.")
    return discount


def _load_saved(
    source: object, options: Mapping[str, Any], min_count: int
) -> tuple[SavedModelAndPolicy | None, str | None]:
    """Load what `learn` saved in the source, unless an option asks for a different model.

    Also returns a note that says which model is checked.
    """
    folder = learn_folder(source)
    if folder is None:
        return None, None
    files = f"model.npz and policy.npz in {folder}"
    changes = [name for name in options if name not in _KEYWORDS_THAT_KEEP_THE_SAVED_MODEL]
    if min_count > 1:
        changes.append("min_count")
    if changes:
        note = f"With `{changes[0]}`, this checks a new model estimated from the log, not {files}."
        return None, note
    return SavedModelAndPolicy.load(folder), f"This checks {files}."
