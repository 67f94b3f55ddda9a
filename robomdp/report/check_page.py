"""The HTML page that shows the result of `check`."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from robomdp.analysis.check.result import CheckResult
from robomdp.errors import short_list
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.model import EstimatedModel
from robomdp.files import PathLike, atomic_write
from robomdp.report import figures
from robomdp.report.findings import CheckFinding, Listing, findings
from robomdp.report.page import Section, render_page

_MAX_LISTED = 24  # state entries in the key to the labels, and bin edges for each


def write_page(
    path: PathLike,
    check: CheckResult,
    title: str = "robomdp check",
    extra: Sequence[Section] = (),
    lead: Section | None = None,
) -> None:
    """Write the result of `check` as one HTML file that needs no script or network.

    Args:
        path: The file to write. An existing one is replaced.
        check: The result of `robomdp.check`.
        title: The page's title.
        extra: Your own sections, which are shown before the results of the tests.
        lead: The highlighted section at the top. By default, the verdict.
    """
    lead = lead or Section(check.verdict.capitalize(), check.summary, verdict=check.verdict)
    coverage = check.coverage
    size = f"Transitions: {check.transitions:,}. States: {coverage.states:,}."
    if coverage.actions > 1:
        size += f" Actions: {coverage.actions:,}."
    with figures.style():
        text = render_page(title, lead, [size, *check.notes], [*extra, *_sections(check)])
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def _sections(check: CheckResult) -> Iterator[Section]:
    data = check.figure_data
    found = findings(check)
    first = ("markov", "confounding", "value", "simulated")
    yield from (_section(found[name]) for name in first if name in found)
    if check.remedies:
        remark = f" To apply the best: {check.command}" if check.command else ""
        yield _section(found["remedies"], remark=remark)
    if data.returns:
        sentence = (
            "The model from each half of the log predicts the return of the actions that were "
            "taken in the other half. This says nothing about a policy that acts differently."
        )
        yield Section("Predicted against observed return", sentence, figures.returns(data.returns))
    if data.footfall:
        sentence = "A bar shows a foot on the ground, near the end of the log."
        yield Section("Footfall", sentence, figures.footfall(data.footfall))
    key = _key_to_labels(check.model)
    if key:
        sentence = "In the figures below, a label lists these entries in order. Bins count from 0."
        yield Section("Labels", sentence, listings=key)

    states_remark = ""
    if len(data.states) < (~check.model.terminal).sum():
        states_remark = (
            f" Shown: the {len(data.states)} most visited states, with {data.share:.1%} of the "
            "steps."
        )
    actions_remark = ""
    if len(data.actions) < check.coverage.actions:
        actions_remark = f" Only the {len(data.actions)} most used actions are drawn."
    if check.coverage.actions > 1:
        yield _section(found["coverage"], figures.visits(data), states_remark + actions_remark)
        sentence = "Where each state leads, averaged over the logged actions."
    else:
        yield _section(found["coverage"])
        sentence = "Where each state leads."
    yield Section("Transitions", sentence + states_remark, figures.transitions(data))
    if data.values is not None:
        sentence = f"What the model predicts for its policy.{states_remark}"
        yield Section("Values by state", sentence, figures.values(data))
    yield from (_section(found[name]) for name in ("drift", "late", "sample_next") if name in found)


def _section(finding: CheckFinding, figure: Figure | None = None, remark: str = "") -> Section:
    sentence = finding.sentence + remark
    return Section(finding.title, sentence, figure, finding.verdict, finding.listings)


def _key_to_labels(model: EstimatedModel) -> list[Listing]:
    """What the numbers on the figures' axes stand for."""
    listings = []
    grids = {"State": model.discretizer.states, "Action": model.discretizer.actions}
    for caption, grid in grids.items():
        if isinstance(grid, Grid) and (grid.binned or grid.width > 1):
            rows = [(name, _bins_text(edges)) for name, edges in grid.edges.items()]
            if len(rows) > _MAX_LISTED:
                rows[_MAX_LISTED:] = [("…", f"and {len(rows) - _MAX_LISTED:,} more")]
            listings.append(Listing(caption, tuple(rows)))
    return listings


def _bins_text(edges: np.ndarray | None) -> str:
    if edges is None:
        return "not binned"
    cuts = short_list([f"{edge:.4g}" for edge in edges], _MAX_LISTED)
    return f"{len(edges) + 1:,} bins, cut at {cuts}" if cuts else "one bin"
