"""The code, commands and links in the README and the docs work as written."""

import re
import shutil
from pathlib import Path

import pytest

from docs.make_api import reference
from tests.cli.running import run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICKER = {"evaluate": " --model ridge --folds 2", "train": " --no-scores"}


@pytest.mark.filterwarnings("ignore::geovane.GeovaneWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    """Blocks marked `python no-run`, and commands on other tables than the example, need a user's files."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"^```(.*?)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "python no-run":
            compile(code, page.name, "exec")
        for command in re.findall(r"^geovane (.*examples/ames\.csv.*)", code, re.M):
            run(command.partition("#")[0] + QUICKER.get(command.split()[0], ""))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_api_reference_is_up_to_date():
    assert (ROOT / "docs" / "api.md").read_text(encoding="utf-8") == reference(), "Run: make docs"
