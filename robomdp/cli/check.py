"""`robomdp check`: how far the model of some data can be trusted."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robomdp.cli.output import JsonFlag, show, wrapped
from robomdp.cli.recipe import Sources, option, with_recipe
from robomdp.errors import ConfigError

if TYPE_CHECKING:
    from robomdp.analysis.check.check import CheckResult


@with_recipe
def check(
    keywords: dict[str, Any],
    sources: Sources,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with figures.")
    ] = None,
    discount: Annotated[
        float | None, typer.Option(help="For the policy's value.", show_default="the log's own")
    ] = None,
    min_count: Annotated[
        int, typer.Option(metavar="N", help="Check the policy that solve gives with this option.")
    ] = 1,
    ignore: Annotated[
        list[str] | None,
        option("NAMES", "Columns that are results of the action, and so cannot confound it."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say how far the model of some logs or tables can be trusted, and why."""
    from robomdp.analysis.check.check import check

    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{html} exists and is not a page. Give --html a name ending in .html.")
    names = [name.strip() for text in ignore or () for name in text.split(",")]
    result = check(sources, discount=discount, min_count=min_count, ignore=names, **keywords)
    text = _text(result)
    if html:
        from robomdp.report.check_page import write_page

        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        write_page(html, result, f"robomdp check: {sources[0].resolve().name}{more}")
        text += f"\n\nPage: {html}"
    show(result.as_dict() | {"html": str(html) if html else None}, as_json, text)


def _text(result: "CheckResult") -> str:
    from robomdp.report.findings import findings

    lines = [wrapped(f"{result.verdict.upper()}. {result.summary}")]
    for finding in findings(result).values():
        heading = f"{finding.title}: {finding.verdict}" if finding.verdict else finding.title
        lines += ["", heading, wrapped(finding.sentence, "  ")]
        for listing in finding.listings:
            if listing.caption:
                lines.append(f"  {listing.caption}:")
            width = max(len(label) for label, _ in listing.rows)
            lines += [wrapped(text, f"    {label:<{width}}  ") for label, text in listing.rows]
    if result.notes:
        lines += ["", *map(wrapped, result.notes)]
    return "\n".join(lines)
