"""The examples, and the Python in the docs, run as they are written. Their commands exist."""

import functools
import itertools
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from robomdp.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# One shows that a fresh interpreter will do, and one keeps real time. The rest share our imports.
IN_A_PROCESS_OF_THEIR_OWN = ("README.md", "hardware.md")
MARKDOWN = MarkdownIt("commonmark").enable("table")


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def code_of(path, language="python"):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".py":
        return text
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.S))


@pytest.mark.parametrize(
    "path",
    list(filter(code_of, [*PAGES, *sorted(ROOT.glob("examples/*.py"))])),
    ids=name_of,
)
def test_the_code_runs_in_an_empty_folder(path, tmp_path, monkeypatch):
    if "from stable_baselines3" in code_of(path):
        pytest.skip("training a network takes minutes")
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code_of(path), encoding="utf-8")
    if path.name in IN_A_PROCESS_OF_THEIR_OWN:
        subprocess.run([sys.executable, "page.py"], check=True)
    else:
        runpy.run_path("page.py", run_name="__main__")


def test_the_commands_name_only_options_that_exist():
    scripts = "".join(code_of(page, "sh") for page in PAGES).replace("\\\n", "")
    lines, root = re.findall(r"^robomdp (.*)", scripts, re.M), get_command(app)
    assert lines
    for line in lines:
        command, words = root, shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def links_in(page):
    """The targets of a page's links and images, without those on other hosts."""
    blocks = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    parts = [part for block in blocks for part in block.children or []]
    targets = [part.attrGet("href") or part.attrGet("src") for part in parts]
    return [target for target in targets if target and "://" not in target]


@functools.cache
def anchors_in(page):
    """The anchors of a page's headings, as repository browsers and the site make them."""
    anchors = set()
    for opening, heading in itertools.pairwise(MARKDOWN.parse(page.read_text(encoding="utf-8"))):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            anchors.add(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-"))
    return anchors


def leads_somewhere(page, link):
    file, _, anchor = unquote(link).partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_in(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_lead_to_files_and_headings_that_exist(page):
    assert [link for link in links_in(page) if not leads_somewhere(page, link)] == []
