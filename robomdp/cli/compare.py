"""`robomdp compare`: where the dynamics of two logs differ."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robomdp.cli.output import JsonFlag, show, wrapped
from robomdp.cli.recipe import with_recipe
from robomdp.display import aligned

if TYPE_CHECKING:
    from robomdp.analysis.compare.compare import Comparison, Difference, Place

_SHOWN_DIFFERENCES, _SHOWN_PLACES = 10, 3


@with_recipe
def compare(
    keywords: dict[str, Any],
    a: Annotated[Path, typer.Argument(metavar="A", help="Any source that estimate takes.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another, with the same columns.")],
    policy: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The policy to value.", show_default="acting as A did"),
    ] = None,
    discount: Annotated[
        float | None, typer.Option(help="For that value.", show_default="the policy's or the log's")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say where the dynamics of two logs differ, and what that costs a policy."""
    from robomdp.analysis.compare.compare import compare

    found = compare(a, b, policy=policy, discount=discount, **keywords)
    show(found.as_dict(), as_json, _text(found, (a, b), policy))


def _text(found: "Comparison", sources: Sequence[Path], policy: Path | None) -> str:
    sides = zip("AB", sources, found.transitions, found.overlap, strict=True)
    facts = {
        side: f"{source}: {count:,} transitions, {share:.0%} of them in shared pairs"
        for side, source, count, share in sides
    }
    facts["Shared"] = f"{found.shared_pairs:,} pairs of a state and an action"
    if value := found.value:
        facts["Policy"] = f"{policy or 'acting as A did'}, at a discount of {value.discount:g}"
        facts["Value"] = f"{value.a:.5g} in A's model, {value.b:.5g} in B's"
        facts["Change"] = f"{value.b - value.a:+.3g} (95%: {value.low:+.3g} to {value.high:+.3g})"
        facts["Covered"] = f"{value.covered:.0%} of the policy's time, in the log that shows less"
    parts = [wrapped(found.summary), aligned(facts)]
    if found.differences:
        parts.append(_table("What differs", found.differences))
    elif found.doubtful:
        parts.append(_table("Too small to count", found.doubtful))
    if found.places:
        parts.append("\n".join(["Where most", *map(_place, found.places[:_SHOWN_PLACES])]))
    return "\n\n".join([*parts, *map(wrapped, found.notes)])


def _table(title: str, differences: Sequence["Difference"]) -> str:
    rows = {title: f"{'Typical gap':<20}  {'In SDs':>6}  {'p':>5}"}
    for row in differences[:_SHOWN_DIFFERENCES]:
        gap = f"{row.size:.3g} {row.unit}"
        rows[f"  {row.outcome}"] = f"{gap:<20}  {row.relative:6.2f}  {row.p_value:.3f}"
    more = len(differences) - _SHOWN_DIFFERENCES
    return aligned(rows) + (f"\n  and {more} more; see --json" if more > 0 else "")


def _place(place: "Place") -> str:
    where = f"in state {place.state}"
    where = f"Action {place.action} {where}" if place.action else where.replace("in", "In", 1)
    unit = f" ({place.unit})" if place.unit else ""
    what = (
        f"{place.outcome}{unit}: {place.a:.4g} in A, {place.b:.4g} in B, over "
        f"{place.steps[0]:,} and {place.steps[1]:,} steps (p = {place.p_value:.3f})"
    )
    return f"{wrapped(where, '  ')}\n{wrapped(what, '    ')}"
