"""What docs/history.md shows is what happens."""

import re
import shlex
import shutil

import pytest

from support import ROOT, SAMPLES, exported, swhen
from swhen.history.readers.columns import Columns
from swhen.history.sacct_fields import SACCT_COMMAND

PAGE = (ROOT / "docs/history.md").read_text()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the page's import of a file, and returns what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(name):
        command = re.search(rf"^(?:\$ )?swhen (import {name}.*)", PAGE, re.MULTILINE)[1]
        return swhen(*shlex.split(command), env={"SWHEN_DB": "db"}).stdout

    return run


def test_the_report(run):
    shutil.copy(SAMPLES / "22.05.8/sacct-P-full-dups.txt", "jobs.txt")
    assert f"Europe/Paris\n{run('jobs.txt')}```" in PAGE


def test_naming_the_columns(run):
    shutil.copy(SAMPLES / "22.05.8/sacct-p-noheader.txt", "no-header.txt")
    assert "30 sacct records" in run("no-header.txt")


def test_renaming_the_columns(run, tmp_path):
    (tmp_path / "site.csv").write_text("nr,queued,wait,duration,limit,status\n7,100,5,60,1.5,3\n")
    run("site.csv")
    (row,) = exported("db")
    assert (row["job_id"], row["end"], row["time_limit"]) == ("7", "165", "5400")


def test_the_sacct_command():
    assert f"\n{SACCT_COMMAND} > jobs.txt\n" in PAGE


def test_the_names_of_columns():
    table = PAGE.partition("| Field | Also called |")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)`", line) for line in table.splitlines()[2:]]
    assert len(rows) > 10
    for field, *others in rows:
        assert all(Columns([name]).position == {field.lower(): 0} for name in [field, *others])
