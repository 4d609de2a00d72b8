import os
import pty
import subprocess
from contextlib import suppress

import click
import pytest

from support import BIN, swhen
from swhen.cli.main import swhen as group


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    subprocess.run([BIN / "swhen", *arguments], stdout=theirs, env=environment, check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):
        while chunk := screen.read(4096):
            shown += chunk
    return shown.decode()


@pytest.mark.parametrize("command", ["forecast", "advise"])
def test_no_color_leaves_no_escapes(trained_db, command):
    assert "\x1b[" in on_a_terminal(command, "--db", trained_db)
    assert "\x1b" not in on_a_terminal(command, "--db", trained_db, NO_COLOR="1")


def test_times_are_local(trained_db):
    def first_line(zone):
        return swhen("forecast", "--db", trained_db, env={"TZ": zone}).stdout.splitlines()[0]

    utc, india = (first_line(zone).rpartition(":")[2] for zone in ("UTC", "IST-5:30"))
    assert (int(india) - int(utc)) % 60 == 30


def test_bash_completes_commands_and_options():
    script = """eval "$(swhen completion bash)"
        try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _swhen_completion swhen
            echo "${COMPREPLY[@]}"; }
        try swhen adv; try swhen forecast --cert"""
    path = {"PATH": f"{BIN}:{os.environ['PATH']}"}
    result = subprocess.run(["bash", "-c", script], env=os.environ | path, capture_output=True)
    assert result.stdout.split() == [b"advise", b"--certainty"]


def shown_commands(command, words):
    if not isinstance(command, click.Group):
        return {} if command.hidden else {words: command}
    context, found = click.Context(command), {}
    for name in command.list_commands(context):
        found |= shown_commands(command.get_command(context, name), f"{words} {name}")
    return found


COMMANDS = shown_commands(group, "swhen")


@pytest.mark.parametrize("words", COMMANDS)
def test_each_command_s_help_has_an_example(words):
    assert words in COMMANDS[words].help.partition("\b")[2]
