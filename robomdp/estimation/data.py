"""Opening a source with the options of `estimate`, ready to be counted."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from robomdp.errors import ConfigError, MismatchError
from robomdp.estimation.binning.fit import fit_discretizer
from robomdp.estimation.counting.counter import count_transitions
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.discretize.discretizer import END, Discretizer
from robomdp.estimation.options import EstimateOptions, Function
from robomdp.estimation.provenance import NO_IDS, TABLES_HAVE_NO_IDS, Provenance
from robomdp.estimation.signatures import TransitionSource
from robomdp.estimation.validation import KnownRow, check_options, named_bin_rules
from robomdp.logs.dataset import Dataset
from robomdp.logs.importers.layout import Layout
from robomdp.logs.pooling.robots import require_one_robot, robots_of
from robomdp.logs.sources.export_recipes import (
    exported_recipe,
    require_exports_of_one_command,
    require_exports_of_one_robot,
)
from robomdp.logs.sources.log_dataset import LogDataset
from robomdp.logs.sources.opening import list_sources, open_sources
from robomdp.logs.sources.table_files import TableFiles
from robomdp.user_code import UserFunction, is_function_reference

BINNING_KEYWORDS = ("bins", "wrap", "clusters", "history")  # a discretizer has fixed these


@dataclass(frozen=True)
class PreparedData:
    """An opened source, and the checked options that it was opened with."""

    dataset: Dataset
    options: EstimateOptions
    files: TableFiles

    @property
    def known(self) -> tuple[KnownRow, ...]:
        return cast(tuple[KnownRow, ...], self.options.known)

    @property
    def user_functions(self) -> dict[str, Any]:
        """The options that hold the user's own code."""
        functions = {"features": self.options.features, "reward": _reward_function(self.options)}
        return {name: value for name, value in functions.items() if value}

    def discretizer(self) -> Discretizer:
        """The one that was given, or else a new one, which may take a pass over the data."""
        discretizer = self.options.discretizer or fit_discretizer(self.dataset, self.options)
        _add_known_labels(replace(discretizer, labels=self.dataset.labels), self.known)
        return discretizer

    def count(
        self, earlier: TransitionCounts | None = None
    ) -> tuple[TransitionCounts, Discretizer]:
        return count_transitions(self.dataset, self.discretizer(), earlier)

    def provenance(self, earlier: Provenance | None = None, earlier_steps: int = 0) -> Provenance:
        """Describe the data once it is counted, perhaps on top of an `earlier` model's steps."""
        dataset = self.dataset
        left_out = Counter(earlier.left_out if earlier else {})
        sources: dict[str, Any]
        if isinstance(dataset, LogDataset):
            distinct = dataset.distinct
            lacks_ids = earlier is not None and earlier.steps_with_ids < earlier_steps
            if distinct.covers_model and not lacks_ids:
                left_out.clear()  # the earlier model's logs were read again in this pass
            sources = {
                "robots": robots_of(dataset.logs, earlier.all_robots if earlier else ()),
                "episodes": distinct.episodes,
                "notes": distinct.notes + ((NO_IDS,) if lacks_ids else ()),
            }
        else:
            left_out += self.files.left_out
            notes = dataset.alignment_notes + self.files.notes
            notes += (TABLES_HAVE_NO_IDS,) if earlier else ()
            sources = {"files": self.files.records, "notes": notes}
        return Provenance(
            header=earlier.header if earlier else dataset.header,
            layout=_layout(self.options),
            has_reward=dataset.has_reward,
            left_out=dataset.left_out + left_out,
            prior=self.options.prior,
            known=self.known,
            **sources,
        )


def prepare_data(
    source: TransitionSource,
    keywords: Mapping[str, Any],
    any_settings: bool = False,
    earlier: Provenance | None = None,
) -> PreparedData:
    """Check the options of `estimate`, and open the source with them.

    Args:
        keywords: The options. None stands for an option's default.
        any_settings: Let the logs come from different robots, or from a Gymnasium environment
            with different settings.
        earlier: Leave out what the model with this provenance has counted already.
    """
    keywords = {name: value for name, value in keywords.items() if value is not None}
    keywords = _exported_defaults(source, keywords) | keywords
    options = check_options(keywords)
    for name in BINNING_KEYWORDS:
        if options.discretizer and name in keywords:
            raise ConfigError(f"The discretizer is fixed already, so leave out `{name}`.")
    items = list_sources(source)
    if options.reward is None:
        require_exports_of_one_command(items)
    files = TableFiles(items, earlier.files if earlier else (), _layout(options))
    dataset = open_dataset(files.new_items or items, options, any_settings, earlier)
    if options.discretizer:
        _require_same_columns(options.discretizer, dataset)
    if earlier:
        dataset.require_poolable_with(earlier.header, "The model and the new data")
    if not (options.pool or any_settings):
        if isinstance(dataset, LogDataset):
            require_one_robot(dataset.logs, earlier.all_robots if earlier else ())
        else:
            require_exports_of_one_robot(items)
    return PreparedData(dataset, options, files)


def open_dataset(
    items: Sequence[Any],
    options: EstimateOptions,
    any_settings: bool = False,
    earlier: Provenance | None = None,
) -> Dataset:
    """Open the files and tables that `list_sources` has found."""
    discretizer = options.discretizer
    binned = list(named_bin_rules(options.bins))
    if discretizer:
        binned = discretizer.states.binned + discretizer.actions.binned
    reward = _reward_function(options)
    return open_sources(
        items,
        _layout(options),
        binned,
        discretizer.actions.wrap if discretizer else options.wrap,
        discretizer.labels if discretizer else None,
        {name: UserFunction(function) for name, function in (options.features or {}).items()},
        None if reward is None else UserFunction(reward),
        any_settings,
        options.robot,
        earlier.episodes if earlier else None,
    )


def _reward_function(options: EstimateOptions) -> Function | None:
    """The option `reward`, unless it names a column."""
    is_function = callable(options.reward) or is_function_reference(str(options.reward))
    return options.reward if is_function else None


def _layout(options: EstimateOptions) -> Layout:
    given = options.given()
    if _reward_function(options) is not None:
        del given["reward"]
    return Layout(**given)


def _exported_defaults(source: TransitionSource, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """An export is read as its log would be: by the log's grid, unless named bins replace it."""
    if keywords.keys() & {"state", "discretizer"}:
        return {}
    recipe = exported_recipe(source)
    if keywords.keys() & {"bins", "clusters"}:
        had_grid = recipe.pop("bins", None)
        bins = keywords.get("bins")
        if had_grid and isinstance(bins, Mapping) and "*" not in bins:
            state = [name for name in bins if name not in recipe["action"]]
            recipe["state"] = state or recipe["state"]
    return recipe


def _require_same_columns(discretizer: Discretizer, dataset: Dataset) -> None:
    for part, in_model, in_data in [
        ("state", discretizer.states.state_names, dataset.header.meaning.state_names),
        ("action", discretizer.actions.state_names, dataset.action_columns),
    ]:
        unshared = set(in_model) ^ set(in_data)
        if unshared:
            raise MismatchError(
                f"The model and the new data differ in their {part}: only one has "
                f"'{min(unshared)}'. Name the same columns, and give the same features."
            )


def _add_known_labels(discretizer: Discretizer, known: Sequence[KnownRow]) -> None:
    """Known rows may name states and actions that the data never shows."""
    for row in known:
        for label, columns in [
            (row.state, discretizer.state_texts),
            (row.action, discretizer.action_texts),
            (row.next_state, discretizer.state_texts),
        ]:
            parts = label if isinstance(label, tuple) else (label,)
            for part, texts in zip(parts, columns, strict=False):
                if isinstance(texts, list) and isinstance(part, str) and part not in (END, *texts):
                    texts.append(part)
