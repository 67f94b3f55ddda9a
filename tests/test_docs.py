"""The examples, and the Python in the docs, run as they are written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(path):
    text = path.read_text(encoding="utf-8")
    return text if path.suffix == ".py" else "".join(re.findall(r"```python\n(.*?)```", text, re.S))


@pytest.mark.parametrize(
    "path",
    list(filter(code_of, [*PAGES, *sorted(ROOT.glob("examples/*.py"))])),
    ids=lambda p: p.name,
)
def test_the_code_runs_in_an_empty_folder(path, tmp_path):
    if "import stable_baselines3" in code_of(path) or "from stable_baselines3" in code_of(path):
        pytest.skip("training a network takes minutes")
    (tmp_path / "page.py").write_text(code_of(path), encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(((?!http)[^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
