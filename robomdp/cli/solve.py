"""`robomdp solve`: from an estimated or a hand-written model to a policy file."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from robomdp.cli.console.output import JsonFlag, counted, show
from robomdp.cli.options import require_archive_name
from robomdp.display import aligned
from robomdp.errors import ConfigError, FileError, ModelError

if TYPE_CHECKING:
    from robomdp.analysis.gait import PolicyGait
    from robomdp.estimation.model import EstimatedModel
    from robomdp.mdp import FiniteMDP, Solution
    from robomdp.mdp.solution import Criterion
    from robomdp.mdp.solving import Method

STATES_IN_TEXT = 30
STATES_IN_JSON = 10_000


def solve(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL|OUTCOMES.csv",
            help="A model from robomdp estimate, or a table with the columns state, action, "
            "next_state, probability and reward.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="POLICY", help="The policy file to write, such as policy.npz."),
    ] = None,
    discount: Annotated[
        float | None,
        typer.Option(
            help="From 0 to 1, which is the total reward until termination.",
            show_default="the log's",
        ),
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="Plan for this many decisions.")] = None,
    criterion: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="average, for the long-run reward per step. The others (discounted, total, "
            "finite-horizon) follow from --discount and --horizon.",
        ),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="auto, value-iteration or policy-iteration.")
    ] = "auto",
    tolerance: Annotated[
        float | None,
        typer.Option(
            help="The largest error bound to accept.",
            show_default="1e-6, or 8 digits of very large values",
        ),
    ] = None,
    safe: Annotated[
        bool,
        typer.Option(
            "--safe",
            help="Depart from the logger only where the data supports it, and give a 95% lower "
            "bound on the value.",
        ),
    ] = False,
    min_count: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Prefer actions tried N times in their state."),
    ] = None,
    unknown_value: Annotated[
        float | None, typer.Option(help="The value of a state that the data never left.")
    ] = None,
    terminal: Annotated[
        list[str] | None,
        typer.Option(metavar="STATE", help="In a table, a state that ends episodes. Repeatable."),
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="STATE", help="In a table, the first state.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the best policy of a model, with a bound on the solver's error."""
    from robomdp import mdp
    from robomdp.estimation.policy import FORMAT_VERSION, Policy
    from robomdp.files import require_replaceable

    if out:
        require_replaceable(out, "policy", FORMAT_VERSION)
        require_archive_name(out, "--json lists the action and value of each state.")
    model = _load(source, min_count, terminal or [], start)
    best = mdp.solve(
        model,
        discount,
        tolerance,
        horizon=horizon,
        # `solve` rejects unknown names.
        criterion=cast("Criterion | None", criterion and criterion.replace("-", "_")),
        method=cast("Method", method.replace("-", "_")),
        unknown_value=unknown_value,
        safe=safe,
    )
    if out:
        Policy.from_solution(model, best).save(out)
    result = _summary(best, STATES_IN_JSON if as_json else STATES_IN_TEXT)
    result["policy"] = out and str(out)
    if result["table"] and not as_json:
        _add_ranges(result["table"], model)
    gait = _gait(best)
    result["gait"] = gait and asdict(gait)
    text = _text(best, result)
    show(result, as_json, f"{text}\n\n{gait.text()}" if gait else text)


def _load(
    source: Path, min_count: int | None, terminal: list[str], start: str | None
) -> "FiniteMDP":
    import zipfile

    if source.is_dir():
        remedy = "Make a model from a log with robomdp estimate."
        learned = source / "model.npz"
        if learned.is_file():
            remedy = f"Give the model in it, {learned}."
        raise FileError(f"{source} is a folder. {remedy}")
    is_spreadsheet = source.suffix.lower() in (".xlsx", ".ods")
    if source.suffix.lower() == ".npz" or (zipfile.is_zipfile(source) and not is_spreadsheet):
        from robomdp.estimation.model import load_model

        if terminal or start:
            raise ConfigError("An estimated model has its own --terminal and --start. Omit them.")
        model = load_model(source)
        return model.cautious(min_count) if min_count else model
    from robomdp.estimation.outcome_file import read_outcomes

    if min_count:
        raise ConfigError("A hand-written model has no counts. Leave out --min-count.")
    return read_outcomes(source, terminal, start)


def _gait(best: "Solution") -> "PolicyGait | None":
    if best.horizon or not hasattr(best.mdp, "discretizer"):
        return None
    from robomdp.analysis.gait import policy_gait

    return policy_gait(cast("EstimatedModel", best.mdp), best.policy)


def _summary(best: "Solution", most_states: int) -> dict[str, Any]:
    """The result as it is printed with --json."""
    model = best.mdp
    gain = None
    if best.gains is not None:
        with suppress(ModelError):  # it depends on the start, so each state shows its own
            gain = best.gain
    is_estimated = hasattr(model, "n_states_without_choice")
    return {
        "criterion": best.criterion,
        "discount": None if best.criterion == "average" else best.discount,
        "horizon": best.horizon,
        "states": model.n_states,
        "actions": model.n_actions,
        "error_bound": best.error_bound,
        "gain": gain,
        "objective": None if model.start is None else best.objective,
        "lower_bound": getattr(best, "lower_bound", None),
        "logger_value": getattr(best, "logger_value", None),
        "thin_share": best.thin_share,
        "unknown_states": int(model.unknown.sum()) if is_estimated else None,
        "states_without_choice": getattr(model, "n_states_without_choice", None),
        "table": _state_rows(best) if model.n_states <= most_states else None,
    }


def _state_rows(best: "Solution") -> list[dict[str, Any]]:
    """Each state's action and value. With a horizon, those of the first decision."""
    model = best.mdp
    values = best.values[0] if best.horizon else best.values
    policy = best.policy[0] if best.horizon else best.policy
    return [
        {
            "state": model.states[s],
            "action": None if policy[s] < 0 else model.actions[int(policy[s])],
            "value": float(values[s]),
            **({} if best.gains is None else {"gain": float(best.gains[s])}),
        }
        for s in range(model.n_states)
    ]


def _add_ranges(rows: list[dict[str, Any]], model: Any) -> None:
    """Add the physical ranges that the bin numbers of an estimated model stand for."""
    if not hasattr(model, "discretizer"):
        return
    from robomdp.analysis.naming import action_text, state_text

    for state, row in enumerate(rows):
        if getattr(model.discretizer.states, "binned", None):
            row["ranges"] = state_text(model, state)
        if model.discretizer.actions.binned and row["action"] is not None:
            row["action"] = action_text(model, model.action_index(row["action"]))


def _text(best: "Solution", result: dict[str, Any]) -> str:
    overview = best.overview()
    without_choice = result["states_without_choice"]
    never_left = result["unknown_states"]
    rows = {"Criterion": overview["Criterion"], "Model": overview["Model"]}
    if without_choice:
        rows["No choice"] = f"only one action in {counted(without_choice, 'state')}"
    if never_left and not getattr(best.mdp, "is_smooth", False):
        rows["Never left"] = counted(never_left, "state")
    # The table below replaces the overview's short lists of values and actions.
    summary = aligned(rows | overview | {"Values": None, "Policy": None, "Saved": result["policy"]})
    if result["states"] > STATES_IN_JSON:
        return summary
    if not result["table"]:
        return f"{summary}\n\n--json lists the action and value of each state."
    return f"{summary}\n\n{_table_text(result)}"


def _table_text(result: dict[str, Any]) -> str:
    table = result["table"]
    is_average = result["criterion"] == "average"
    headings = {
        "state": "State",
        "action": "First action" if result["horizon"] else "Action",
        "value": "Relative value" if is_average else "Value",
    }
    if is_average and result["gain"] is None:
        headings["gain"] = "Gain"
    if "ranges" in table[0]:
        headings["ranges"] = "The state's ranges"
    columns = [[heading, *(_cell(row[key]) for row in table)] for key, heading in headings.items()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _cell(content: Hashable) -> str:
    from robomdp.mdp.solution import number_text

    if content is None:
        return "-"
    text = number_text(content) if type(content) is float else str(content)
    return text if text.isprintable() else repr(text)
