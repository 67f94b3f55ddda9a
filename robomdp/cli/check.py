"""`robomdp check`: how far the model of some data can be trusted."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robomdp.cli import estimate as flags
from robomdp.cli.output import JsonFlag, show
from robomdp.errors import ConfigError

if TYPE_CHECKING:
    from robomdp.estimation.checks.check import Check

_WIDTH = 100


def check(
    context: typer.Context,
    sources: flags.Sources,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with figures.")
    ] = None,
    discount: Annotated[
        float | None, typer.Option(help="For the policy's value.", show_default="the log's own")
    ] = None,
    min_count: Annotated[
        int, typer.Option(metavar="N", help="Judge the policy that solve gives with this option.")
    ] = 1,
    recipe: flags.RecipeFile = None,
    state: flags.State = None,
    action: flags.Action = None,
    next_state: flags.NextState = None,
    reward: flags.Reward = None,
    episode: flags.Episode = None,
    terminated: flags.Terminated = None,
    truncated: flags.Truncated = None,
    done: flags.Done = None,
    reward_row: flags.RewardRow = None,
    labels: flags.Labels = None,
    time: flags.Time = None,
    period: flags.Period = None,
    bins: flags.Bins = None,
    wrap: flags.Wrap = None,
    clusters: flags.Clusters = None,
    history: flags.History = None,
    feature: flags.Feature = None,
    prior: flags.Prior = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="For the tests' random draws.", show_default="0")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say whether the model that estimate would make can be trusted, and why."""
    from robomdp.estimation.checks.check import check

    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{html} exists and is not a page. Give --html a name ending in .html.")
    found = check(sources, discount=discount, min_count=min_count, **flags.keywords_of(context))
    text = _text(found)
    if html:
        from robomdp.report.check_page import write_page

        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        write_page(html, found, f"robomdp check: {sources[0].resolve().name}{more}")
        text += f"\n\nPage: {html}"
    show(found.as_dict() | {"html": str(html) if html else None}, as_json, text)


def _text(found: "Check") -> str:
    from robomdp.report.findings import findings

    def wrapped(text: str, lead: str = "") -> str:
        return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead))

    lines = [wrapped(f"{found.verdict.upper()}. {found.summary}")]
    for finding in findings(found).values():
        lines += ["", finding.title + (f": {finding.verdict}" if finding.verdict else "")]
        lines += [wrapped(finding.sentence, "  ")]
        for listing in finding.listings:
            lines += [f"  {listing.caption}:"] if listing.caption else []
            width = max(len(subject) for subject, _ in listing.rows)
            lines += [wrapped(said, f"    {subject:<{width}}  ") for subject, said in listing.rows]
    return "\n".join(lines + [""] * bool(found.notes) + [wrapped(note) for note in found.notes])
