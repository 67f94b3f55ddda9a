"""The HTML page that shows the result of `check`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from robomdp.analysis.check.result import CheckResult
from robomdp.analysis.check.verdict import TRUSTED
from robomdp.analysis.readable.policy_flow import PolicyFlow
from robomdp.files import PathLike, atomic_write
from robomdp.report import figures
from robomdp.report.findings import REMEDIES_TITLE, CheckFinding, findings
from robomdp.report.page import Section, render_page
from robomdp.report.policy_graph import policy_graph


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
        sections = sorted(
            [*extra, *_sections_to_show(check, lead)], key=lambda each: each.is_folded
        )
        text = render_page(title, lead, [size, *check.notes], sections)
    with atomic_write(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")


def _sections_to_show(check: CheckResult, lead: Section) -> list[Section]:
    """The tests that decided a bad verdict, the policy's graph, and the rest folded away."""
    actions = check.figure_data.policy_actions
    graph = [] if actions is None else [policy_graph(PolicyFlow(check.model, actions))]
    is_trusted = check.verdict in TRUSTED or lead.verdict in TRUSTED
    problems = []
    details = []
    for section in _sections(check):
        if not is_trusted and (section.verdict == check.verdict or section.title == REMEDIES_TITLE):
            problems.append(section)
        else:
            details.append(replace(section, is_folded=True))
    return [*problems, *graph, *details]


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
