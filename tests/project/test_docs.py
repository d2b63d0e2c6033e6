import re
import shutil
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def anchors_of(page):
    """As GitHub makes them from headings."""
    tokens = tokens_of(page)
    headings = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each relative link's file and anchor."""
    for inline in (child for token in tokens_of(page) for child in token.children or ()):
        link = inline.attrs.get("href") or inline.attrs.get("src")
        if link and ":" not in link:
            file, _, anchor = link.partition("#")
            yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_its_links_resolve(page):
    links = links_of(page)
    assert [
        (file, anchor) for file, anchor in links if not file.exists() or (anchor and anchor not in anchors_of(file))
    ] == []


def test_the_readme_leads_to_every_page():
    reached = [PAGES[0]]
    for page in reached:
        reached += {file for file, _ in links_of(page) if file in PAGES and file not in reached}
    assert [page for page in PAGES if page not in reached] == []


def test_the_walk_through_shows_what_its_commands_print(tmp_path):
    folder = shutil.copytree(ROOT / "docs/example", tmp_path / "example")
    blocks = [token.content for token in tokens_of(ROOT / "docs/getting-started.md") if token.info == "console"]
    steps = [step.partition("\n") for step in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]
    assert len(steps) > 5
    for command, _, expected in steps:
        program = re.sub("^linemon", f"{sys.executable} -m linemon", command)
        ran = subprocess.run(f"{program} 2>&1", shell=True, cwd=folder, capture_output=True, text=True)
        # Another program may have linemon's port.
        found = re.sub(r"(?m)^\w+ +server .*(\n {9}.*)?", "", ran.stdout.replace(f"{folder}/", ""))
        assert found.split() == re.sub(r"(?m)^ok +server .*", "", expected).split()
