"""`robomdp compare`: where the dynamics of two logs differ."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robomdp.cli.console.output import JsonFlag, show, wrapped
from robomdp.cli.recipe import with_recipe
from robomdp.display import aligned

if TYPE_CHECKING:
    from robomdp.analysis.compare.result import Comparison, OutcomeDifference, StateActionDifference

_MAX_DIFFERENCES_SHOWN = 10
_MAX_PAIRS_SHOWN = 3


@with_recipe
def compare(
    keywords: dict[str, Any],
    a: Annotated[Path, typer.Argument(metavar="A", help="Any source that estimate takes.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another, with the same columns.")],
    policy: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The policy to evaluate.", show_default="acting as A did"
        ),
    ] = None,
    discount: Annotated[
        float | None,
        typer.Option(help="For the policy's value.", show_default="the policy's or the log's"),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say where the dynamics of two logs differ, and how that changes a policy's value."""
    from robomdp.analysis.compare.compare import compare

    result = compare(a, b, policy=policy, discount=discount, **keywords)
    show(result.as_dict(), as_json, _text(result, (a, b), policy))


def _text(result: "Comparison", sources: Sequence[Path], policy: Path | None) -> str:
    facts = result.overview()
    for label in ("Verdict", "Summary", "What differs", "Notes"):  # printed at more length below
        del facts[label]
    for label, source in zip("AB", sources, strict=True):
        facts[label] = f"{source}: {facts[label]}"
    if result.value:
        facts["Policy"] = policy or "acting as A did"
    parts = [wrapped(result.summary), aligned(facts)]
    if result.differences:
        parts.append(_table("What differs", result.differences))
    elif result.doubtful:
        parts.append(_table("Too small to count", result.doubtful))
    if result.places:
        pairs = map(_pair_text, result.places[:_MAX_PAIRS_SHOWN])
        parts.append("\n".join(["Where the logs differ most", *pairs]))
    return "\n\n".join([*parts, *map(wrapped, result.notes)])


def _table(title: str, differences: Sequence["OutcomeDifference"]) -> str:
    columns = ("RMS difference", "In SDs", "p")
    row = "{:<20}  {:>6}  {:>5}".format
    rows = {title: row(*columns)}
    for difference in differences[:_MAX_DIFFERENCES_SHOWN]:
        overview = difference.overview()
        rows[f"  {difference.outcome}"] = row(*(overview[column] for column in columns))
    n_hidden = len(differences) - _MAX_DIFFERENCES_SHOWN
    return aligned(rows) + (f"\n  and {n_hidden} more; see --json" if n_hidden > 0 else "")


def _pair_text(pair: "StateActionDifference") -> str:
    where = f"Action {pair.action} in state" if pair.action else "In state"
    return f"{wrapped(f'{where} {pair.state}', '  ')}\n{wrapped(pair.summary, '    ')}"
