"""`swhen sandbox`: run a command beside a private Slurm."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from swhen.cli.common import FILE
from swhen.jobs.errors import SwhenError

_GRACE_SECONDS = 5


@click.command("sandbox", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.option("--nodes", type=click.IntRange(1, 512), default=8, show_default=True)
@click.option("--history", type=FILE, metavar="LOG", help="Train on this, not on invented jobs.")
def command(program: tuple[str, ...], nodes: int, history: Path | None) -> None:
    """Start a private, real Slurm with the plugin and the daemon, and run COMMAND or a shell.

    \b
      swhen sandbox -- sbatch --test-only -N 2 -t 30 --wrap hostname

    It listens on loopback only, and touches no system configuration or service. All of it is
    removed when COMMAND ends, and COMMAND's status is returned.
    """
    from swhen.sandbox.sandbox import open_sandbox

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    taught = f"trained on {history}" if history else "trained on a synthetic history"
    click.echo(f"starting a private Slurm of {nodes} nodes, {taught}", err=True)
    try:
        with open_sandbox(nodes, history) as sandbox:
            if not program:
                click.echo("ready: try `sbatch --test-only --wrap true`; `exit` ends it", err=True)
            status = _run(program or [os.environ.get("SHELL") or "/bin/sh"], sandbox.environment)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)


def _run(program: Sequence[str], environment: Mapping[str, str]) -> int:
    try:
        process = subprocess.Popen(program, env=environment)
    except OSError as error:
        raise SwhenError(f"cannot run {program[0]}: {error.strerror}") from error
    # Ctrl-C is for the command to act on. A terminal sends it to both of us; `kill` only to us.
    in_terminal = os.isatty(0)
    signal.signal(signal.SIGINT, lambda n, _: None if in_terminal else process.send_signal(n))
    try:
        status = process.wait()
    finally:
        process.terminate()
        try:
            process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
    return status if status >= 0 else 128 - status
