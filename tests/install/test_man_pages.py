import shutil
import subprocess
import sys

import click
import pytest

from real_slurm import require
from support import ROOT
from swhen.cli.daemon import command as swhend
from swhen.cli.main import swhen
from swhen.service.config import SAMPLE_PATH


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """Each page as a terminal shows it. groff has nothing to warn of."""
    require(shutil.which("groff"), "groff")
    folder = tmp_path_factory.mktemp("man")
    subprocess.run([sys.executable, ROOT / "man/generate.py", folder], check=True)
    shown = {}
    for page in folder.iterdir():
        groff = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", page]
        result = subprocess.run(groff, capture_output=True, encoding="utf-8", check=True)
        assert result.stderr == ""
        shown[page.name] = result.stdout
    return shown


def commands(name, command):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            if not (child := command.get_command(context, word)).hidden:
                yield from commands(f"{name}-{word}", child)


def test_every_command_has_a_page_with_all_its_help_and_options(pages):
    wanted = {f"{name}.1": each for name, each in commands("swhen", swhen)} | {"swhend.8": swhend}
    assert set(pages) == {*wanted, "swhen.toml.5"}
    for name, command in wanted.items():
        page = "".join(pages[name].split())
        assert "".join(command.help.replace("\b", "").split()) in page
        for option in command.params:
            if isinstance(option, click.Option) and not option.hidden:
                assert all(flag in page for flag in option.opts)
                assert "".join((option.help or "").split()) in page


def test_the_settings_page_has_every_line_of_the_sample(pages):
    assert all(line in pages["swhen.toml.5"] for line in SAMPLE_PATH.read_text().splitlines())
