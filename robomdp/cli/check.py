"""`robomdp check`: how far the model of some data can be trusted."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robomdp.cli.console.output import JsonFlag, remark, show, wrapped
from robomdp.cli.recipe import Sources, option, with_recipe
from robomdp.errors import ConfigError, unknown

if TYPE_CHECKING:
    from robomdp.analysis.check.result import CheckResult

_BELOW_REQUIRED = 3  # an error exits with 1, and wrong usage with 2


@with_recipe
def check(
    keywords: dict[str, Any],
    sources: Sources,
    policy: Annotated[
        str | None,
        option("POLICY", "Value your own policy: its file, a table, or file.py:function."),
    ] = None,
    require: Annotated[
        str | None,
        option(
            "VERDICT", "Exit with 3 if the verdict is worse than pass, qualified or inconclusive."
        ),
    ] = None,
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
    remedies: Annotated[
        bool, typer.Option(help="If a binned model is not trusted, try other options.")
    ] = True,
    as_json: JsonFlag = False,
) -> None:
    """Say how far the model of some logs or tables can be trusted, and why."""
    from robomdp.analysis.check.check import check
    from robomdp.analysis.check.verdict import WORST_FIRST

    required = WORST_FIRST[0] if require is None else require.lower()
    if required not in WORST_FIRST:
        raise ConfigError(unknown("verdict", require, WORST_FIRST[::-1]))
    if html and html.exists() and html.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"{html} exists and is not a page. Give --html a name ending in .html.")
    names = [name.strip() for text in ignore or () for name in text.split(",")]
    result = check(
        sources,
        policy=policy,
        discount=discount,
        min_count=min_count,
        ignore=names,
        remedies=remedies,
        **keywords,
    )
    text = _text(result)
    if html:
        from robomdp.report.check_page import write_page

        more = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
        write_page(html, result, f"robomdp check: {sources[0].resolve().name}{more}")
        text += f"\n\nPage: {html}"
    show(result.as_dict() | {"html": str(html) if html else None}, as_json, text)
    if WORST_FIRST.index(result.verdict) < WORST_FIRST.index(required):
        remark(f"The verdict is {result.verdict}, and --require asks for {required}.")
        raise typer.Exit(_BELOW_REQUIRED)


def _text(result: "CheckResult") -> str:
    from robomdp.report.findings import findings

    lines = [wrapped(f"{result.verdict.upper()}. {result.summary}")]
    if result.command:
        lines += ["", f"  {result.command}"]  # on one line, so that it can be copied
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
