"""From any source of transitions to a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from robomdp.errors import ConfigError, MismatchError
from robomdp.estimation.binning.fit import fit_discretizer
from robomdp.estimation.counting.transition_counts import (
    Mapper,
    TransitionCounts,
    count_transitions,
)
from robomdp.estimation.discretize.discretizer import END, Discretizer
from robomdp.estimation.provenance import NO_IDS, TABLES_HAVE_NO_IDS, Provenance
from robomdp.estimation.recipe import KnownRow, Recipe
from robomdp.logs.dataset import Dataset
from robomdp.logs.importers.layout import Layout
from robomdp.logs.pooling.robots import require_one_robot, robots_of
from robomdp.logs.sources.export_recipes import exported_recipe, require_exports_of_one_robot
from robomdp.logs.sources.log_dataset import LogDataset
from robomdp.logs.sources.opening import list_sources, open_sources
from robomdp.logs.sources.table_files import TableFiles
from robomdp.user_code import UserFunction, is_function_reference

BINNING_KEYWORDS = ("bins", "wrap", "clusters", "history")


@dataclass(frozen=True)
class PreparedData:
    """An opened source, and what was asked of it."""

    dataset: Dataset
    recipe: Recipe
    code: Mapping[str, Any]
    discretizer: Discretizer | None
    files: TableFiles

    def count(
        self, earlier: TransitionCounts | None = None, mapper: Mapper | None = None
    ) -> tuple[TransitionCounts, Discretizer]:
        dataset, recipe = self.dataset, self.recipe
        features = list(self.code.get("features", ()))
        discretizer = self.discretizer or fit_discretizer(dataset, recipe, features)
        _add_known_labels(replace(discretizer, labels=dataset.labels), recipe.known)
        return count_transitions(dataset, discretizer, earlier, mapper)

    def provenance(self, earlier: Provenance | None = None, earlier_steps: int = 0) -> Provenance:
        dataset, recipe = self.dataset, self.recipe
        left_out = Counter(earlier.left_out if earlier else {})
        if isinstance(dataset, LogDataset):
            distinct = dataset.distinct
            lacks_ids = earlier and earlier.steps_with_ids < earlier_steps
            if distinct.covers_model and not lacks_ids:  # what it left out has been read again
                left_out.clear()
            sources: dict[str, Any] = {
                "robots": robots_of(dataset.logs, earlier.all_robots if earlier else ()),
                "episodes": distinct.episodes,
                "notes": distinct.notes + ((NO_IDS,) if lacks_ids else ()),
            }
        else:
            left_out += self.files.left_out
            notes = self.files.notes + ((TABLES_HAVE_NO_IDS,) if earlier else ())
            sources = {"files": self.files.records, "notes": notes}
        return Provenance(
            header=earlier.header if earlier else dataset.header,
            layout=Layout(**{name: getattr(recipe, name) for name in Layout.model_fields}),
            has_reward=dataset.has_reward,
            left_out=dataset.left_out + left_out,
            prior=recipe.prior,
            known=recipe.known,
            **sources,
        )


def prepare_data(
    source: Any,
    keywords: Mapping[str, Any],
    any_settings: bool = False,
    earlier: Provenance | None = None,
) -> PreparedData:
    """With `any_settings`, robots may differ, and so may a Gymnasium environment's settings.

    What a model of the `earlier` origin holds is left out.
    """
    keywords = {key: value for key, value in keywords.items() if value is not None}
    keywords = _exported_defaults(source, keywords) | keywords
    discretizer, code = keywords.pop("discretizer", None), {}
    if "features" in keywords:
        code["features"] = keywords.pop("features")
    if callable(reward := keywords.get("reward")) or is_function_reference(str(reward)):
        code["reward"] = keywords.pop("reward")
    recipe = Recipe.parse(keywords)
    if not isinstance(features := code.get("features", {}), Mapping):
        raise ConfigError(f"The features are {features!r}. Give them as {{name: function}}.")
    if not isinstance(discretizer, Discretizer | None):
        raise ConfigError(f"The discretizer is {discretizer!r}. Give a model's `discretizer`.")
    if discretizer and (clash := [key for key in BINNING_KEYWORDS if key in keywords]):
        raise ConfigError(f"The discretizer is fixed already, so leave out `{clash[0]}`.")
    binned = list(recipe.named_bins)
    if discretizer:
        binned = discretizer.states.binned + discretizer.actions.binned
    items = list_sources(source)
    files = TableFiles(items, earlier.files if earlier else (), recipe)
    dataset = open_sources(
        files.new_items or items,
        recipe,
        binned,
        discretizer.actions.wrap if discretizer else recipe.wrap,
        discretizer.labels if discretizer else None,
        {name: UserFunction(function) for name, function in features.items()},
        UserFunction(code["reward"]) if "reward" in code else None,
        any_settings,
        recipe.robot,
        earlier.episodes if earlier else None,
    )
    if discretizer:
        _require_fit(discretizer, dataset)
    if earlier:
        dataset.require_poolable_with(earlier.header, "The model and the new data")
    if not (recipe.pool or any_settings):
        if isinstance(dataset, LogDataset):
            require_one_robot(dataset.logs, earlier.all_robots if earlier else ())
        else:
            require_exports_of_one_robot(items)
    return PreparedData(dataset, recipe, code, discretizer, files)


def _exported_defaults(source: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """An export is read as its log would be: by the log's grid, unless named bins replace it."""
    if keywords.keys() & {"state", "discretizer"}:
        return {}
    recipe = exported_recipe(source)
    if keywords.keys() & {"bins", "clusters"} and recipe.pop("bins", None):
        bins = keywords.get("bins")
        if isinstance(bins, Mapping) and "*" not in bins:
            recipe["state"] = [n for n in bins if n not in recipe["action"]] or recipe["state"]
    return recipe


def _require_fit(discretizer: Discretizer, dataset: Dataset) -> None:
    for part, ours, theirs in [
        ("state", discretizer.states.state_names, dataset.header.meaning.state_names),
        ("action", discretizer.actions.state_names, dataset.action_columns),
    ]:
        if odd := set(ours) ^ set(theirs):
            raise MismatchError(
                f"The model and the new data differ in their {part}: only one has "
                f"'{min(odd)}'. Name the same columns, and give the same features."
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
