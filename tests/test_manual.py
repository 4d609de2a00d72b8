"""The manual's commands, run as they are written, and its links.

Pages on a part with a set-up of its own, such as install.md, are run among that part's tests.
"""

import os
import re
import subprocess

import pytest

from support import BIN, ROOT, eventually, swhen

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(name):
    """A page's lines of code that call swhen, with the test's store in place of the daemon's."""
    blocks = (ROOT / name).read_text().split("```")[1::2]
    lines = (line for block in blocks for line in re.findall("^swhen .*", block, re.MULTILINE))
    return [line.replace("/var/lib/swhen/history.db", "$SWHEN_DB") for line in lines]


def run_all(lines, folder, env):
    assert lines
    for line in lines:
        result = subprocess.run(
            line, shell=True, cwd=folder, env=env, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{line}: {result.stdout}{result.stderr}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a short synthetic log, as `jobs.txt`."""
    folder = tmp_path_factory.mktemp("manual")
    swhen("synthesize", "--db", folder / "source.db", "--days", 3)
    (folder / "jobs.txt").write_text(swhen("export", "--db", folder / "source.db").stdout)
    return folder


def anchors(page):
    headings = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [p.name for p in PAGES[1:] if f"(docs/{p.name})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("name", ["README.md", "docs/backtest.md"])
def test_commands_that_need_no_cluster(name, folder):
    env = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "XDG_DATA_HOME": str(folder)}
    del env["SWHEN_ADDRESS"]
    run_all(commands(name), folder, env)


@pytest.mark.parametrize("name", ["docs/users.md", "docs/operation.md", "docs/replay.md"])
def test_commands_on_a_cluster(name, folder, slurm):
    with slurm.client() as client:
        eventually(lambda: not client.status().problems)
    # Studies take minutes, so test_study_command.py runs them at a smaller size.
    run_all([line for line in commands(name) if "jobs.swf" not in line], folder, slurm.env)
