"""The page of a check."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from robomdp.analysis.check.check import Check
from robomdp.errors import short_list
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.model import EstimatedModel
from robomdp.files import PathLike, atomic_write
from robomdp.report import figures
from robomdp.report.findings import Listing, findings
from robomdp.report.page import Section, page

_MOST_ENTRIES = 24


def write_page(
    path: PathLike,
    check: Check,
    title: str = "robomdp check",
    extra: Sequence[Section] = (),
    lead: Section | None = None,
) -> None:
    """Write the verdict, or another `lead`, then the `extra` sections, then the evidence."""
    lead = lead or Section(check.verdict.capitalize(), check.summary, verdict=check.verdict)
    covered = check.coverage
    size = f"Transitions: {check.transitions:,}. States: {covered.states:,}."
    size += f" Actions: {covered.actions:,}." if covered.actions > 1 else ""
    with figures.style():
        text = page(title, lead, [size, *check.notes], [*extra, *_sections(check)])
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")


def _sections(check: Check) -> list[Section]:
    shown, covered, found = check.pictures, check.coverage, findings(check)

    def finding(name: str, figure: Figure | None = None, more: str = "") -> list[Section]:
        if not (item := found.get(name)):
            return []
        return [Section(item.title, item.sentence + more, figure, item.verdict, item.listings)]

    which = ""
    if len(shown.states) < (~check.model.terminal).sum():
        which = f" Shown: the {len(shown.states)} most visited states"
        which += f", with {shown.share:.1%} of the steps."
    few = f" Only the {len(shown.actions)} most used actions are drawn." * (
        len(shown.actions) < covered.actions
    )
    mix = ", under the log's own mix of actions" if covered.actions > 1 else ""

    sections = finding("markov") + finding("confounding") + finding("value")
    if shown.returns:
        sentence = (
            "Each half of the log predicts the return of the actions that were taken in the other, "
            "for as long as it knows them. This cannot vouch for a policy that acts differently."
        )
        sections += [
            Section("Predicted against observed return", sentence, figures.returns(shown.returns))
        ]
    if shown.footfall:
        sentence = "A bar shows a foot on the ground, near the end of the log."
        sections += [Section("Footfall", sentence, figures.footfall(shown.footfall))]
    sections += _labels(check.model)
    sections += (
        finding("coverage", figures.visits(shown), which + few) if mix else finding("coverage")
    )
    sections += [
        Section("Transitions", f"Where each state leads{mix}.{which}", figures.transitions(shown))
    ]
    if shown.values is not None:
        sentence = f"What the model predicts for its policy.{which}"
        sections += [Section("Values by state", sentence, figures.values(shown))]
    return sections + finding("drift") + finding("late") + finding("sample_next")


def _labels(model: EstimatedModel) -> list[Section]:
    """What the numbers on the figures' axes stand for."""
    listings = []
    for caption, grid in [
        ("State", model.discretizer.states),
        ("Action", model.discretizer.actions),
    ]:
        if isinstance(grid, Grid) and (grid.binned or grid.width > 1):
            rows = [(name, _bins(edges)) for name, edges in grid.edges.items()]
            if len(rows) > _MOST_ENTRIES:
                rows[_MOST_ENTRIES:] = [("…", f"and {len(rows) - _MOST_ENTRIES:,} more")]
            listings.append(Listing(caption, tuple(rows)))
    sentence = "In the figures below, a label holds these, in order. Bins count from 0."
    return [Section("Labels", sentence, listings=listings)] if listings else []


def _bins(edges: np.ndarray | None) -> str:
    if edges is None:
        return "its own value"
    cuts = short_list([f"{edge:.4g}" for edge in edges], _MOST_ENTRIES)
    return f"{len(edges) + 1:,} bins, cut at {cuts}" if cuts else "one bin"
