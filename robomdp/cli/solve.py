"""`robomdp solve`: from an estimated or a hand-written model to a policy file."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robomdp.cli.options import require_archive_name
from robomdp.cli.output import JsonFlag, counted, show
from robomdp.display import aligned
from robomdp.errors import ConfigError, FileError, ModelError

if TYPE_CHECKING:
    from robomdp.mdp import FiniteMDP, Solution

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
            help="average, for the long-run reward a step. The others (discounted, total, "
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
    min_count: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Prefer actions tried N times in their state."),
    ] = None,
    unknown_value: Annotated[
        float | None, typer.Option(help="What a state that the data never left is worth.")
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
        criterion=criterion and criterion.replace("-", "_"),
        method=method.replace("-", "_"),
        unknown_value=unknown_value,
    )
    if out:
        Policy.from_solution(model, best).save(out)
    result = _summary(best, STATES_IN_JSON if as_json else STATES_IN_TEXT)
    result["policy"] = out and str(out)
    if result["table"] and not as_json:
        _add_ranges(result["table"], model)
    show(result, as_json, _text(result))


def _load(
    source: Path, min_count: int | None, terminal: list[str], start: str | None
) -> "FiniteMDP":
    import zipfile

    if source.is_dir():
        remedy = "Make a model from a log with robomdp estimate."
        if (learned := source / "model.npz").is_file():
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


def _summary(best: "Solution", most_states: int) -> dict[str, Any]:
    model = best.mdp
    try:
        gain = None if best.gains is None else best.gain
    except ModelError:
        gain = None  # it depends on the start, so each state shows its own
    is_estimated = hasattr(model, "n_states_without_choice")
    values, policy = (array[0] if best.horizon else array for array in (best.values, best.policy))
    return {
        "criterion": best.criterion,
        "discount": None if best.criterion == "average" else best.discount,
        "horizon": best.horizon,
        "states": model.n_states,
        "actions": model.n_actions,
        "error_bound": best.error_bound,
        "gain": gain,
        "objective": None if model.start is None else best.objective,
        "unknown_states": int(model.unknown.sum()) if is_estimated else None,
        "states_without_choice": getattr(model, "n_states_without_choice", None),
        "table": [
            {
                "state": model.states[s],
                "action": None if policy[s] < 0 else model.actions[int(policy[s])],
                "value": float(values[s]),
                **({} if best.gains is None else {"gain": float(best.gains[s])}),
            }
            for s in range(model.n_states if model.n_states <= most_states else 0)
        ]
        or None,
    }


def _add_ranges(rows: list[dict[str, Any]], model: Any) -> None:
    """Say what the numbers of bins stand for."""
    if not hasattr(model, "discretizer"):
        return
    from robomdp.analysis.naming import action_text, state_text

    for state, row in enumerate(rows):
        if getattr(model.discretizer.states, "binned", None):
            row["ranges"] = state_text(model, state)
        if model.discretizer.actions.binned and row["action"] is not None:
            row["action"] = action_text(model, model.action_index(row["action"]))


def _text(result: dict[str, Any]) -> str:
    criterion = {
        "discounted": f"discounted by {result['discount']}",
        "finite_horizon": f"{result['horizon']} decisions, discounted by {result['discount']}",
        "total": "total reward until termination",
        "average": "average reward a step",
    }[result["criterion"]]
    is_average, forced = result["criterion"] == "average", result["states_without_choice"]
    summary = aligned(
        {
            "Criterion": criterion,
            "Model": ", ".join(counted(result[f"{noun}s"], noun) for noun in ("state", "action")),
            "No choice": f"only one action in {counted(forced, 'state')}" if forced else None,
            "Never left": counted(n, "state") if (n := result["unknown_states"]) else None,
            "Gain": (_number(result["gain"]) or "depends on the start") if is_average else None,
            "From the start": None if result["gain"] is not None else _number(result["objective"]),
            "Solver error": f"at most {result['error_bound']:.2g}",
            "Saved": result["policy"],
        }
    )
    if result["states"] > STATES_IN_JSON:
        return summary
    if not result["table"]:
        return f"{summary}\n\n--json lists the action and value of each state."
    heads = {"state": "State", "action": "First action" if result["horizon"] else "Action"}
    heads |= {"value": "Relative value" if is_average else "Value"}
    heads |= {"gain": "Gain"} if is_average and result["gain"] is None else {}
    heads |= {"ranges": "The state's ranges"} if "ranges" in result["table"][0] else {}
    columns = [[head, *(_cell(row[key]) for row in result["table"])] for key, head in heads.items()]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join([summary, "", *("  ".join(row).rstrip() for row in zip(*padded, strict=True))])


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value + 0.0:.7g}"


def _cell(content: Hashable) -> str:
    text = "-" if content is None else str(_number(content) if type(content) is float else content)
    return text if text.isprintable() else repr(text)
