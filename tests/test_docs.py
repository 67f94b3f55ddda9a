"""The examples and the code in the docs run as written, and so do those of earlier releases."""

import functools
import itertools
import os
import re
import runpy
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

from robomdp.cli.app import app

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
# What the docs and examples of version 0.1.0 held. Never edit these.
RELEASED = ROOT / "tests" / "stored" / "version_1" / "programs"
# The README shows that a fresh interpreter is enough, and the hardware pages keep real time.
# The other programs run in this process, which saves their imports.
IN_A_PROCESS_OF_THEIR_OWN = ("README.md", "hardware.md", "page_readme.py", "page_hardware.py")
MARKDOWN = MarkdownIt("commonmark").enable("table")


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def blocks_in(page):
    """The language and the text of each code block."""
    tokens = MARKDOWN.parse(page.read_text(encoding="utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def code_of(path, language="python"):
    if path.suffix != ".md":
        return path.read_text(encoding="utf-8")
    return "".join(text for kind, text in blocks_in(path) if kind == language)


def programs():
    """Today's programs, and the released ones that differ from them."""
    current = [path for path in PAGES + EXAMPLES if code_of(path) and path not in TUTORIALS]
    current_code = set(map(code_of, current))
    released = sorted(RELEASED.glob("*.py"))
    return current + [path for path in released if code_of(path) not in current_code]


@pytest.mark.parametrize("path", programs(), ids=name_of)
def test_the_code_runs_in_an_empty_folder(path, tmp_path, monkeypatch):
    if "from stable_baselines3" in code_of(path):
        pytest.skip("training a network takes minutes")
    if path.name == "walk_on_after_a_fault.py":
        pytest.skip("tests/learning/faults runs it, with a smaller bank")
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code_of(path), encoding="utf-8")
    if path.name in IN_A_PROCESS_OF_THEIR_OWN:
        subprocess.run([sys.executable, "page.py"], check=True)
    else:
        runpy.run_path("page.py", run_name="__main__")


def labels_in(output):
    """The word that begins each line. Unlike the numbers, these are the same on every machine."""
    return re.findall(r"^[A-Za-z]+", output, re.M)


@pytest.mark.parametrize("page", TUTORIALS, ids=name_of)
def test_a_tutorial_runs_from_top_to_bottom_and_prints_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    interpreters = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}
    output = ""
    for language, text in blocks_in(page):
        if language == "text":
            assert [label for label in labels_in(text) if label not in output] == [], output
        elif "/dev/" not in text:  # those commands need a physical robot
            line = [*interpreters[language], text]
            done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            output = done.stdout
    assert output


@pytest.mark.parametrize("paths", [PAGES, [RELEASED / "commands.txt"]], ids=["current", "released"])
def test_the_commands_name_only_options_that_exist(paths):
    scripts = "".join(code_of(path, "sh") for path in paths).replace("\\\n", "")
    lines = re.findall(r"^robomdp (.*)", scripts, re.M)
    assert lines
    root = get_command(app)
    for line in lines:
        command = root
        words = shlex.split(line, comments=True)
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
