"""`swhen sandbox`: run a command beside a private Slurm."""

import os
import signal
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import click
from click.core import ParameterSource

from swhen.cli.common import FILE
from swhen.jobs.errors import SwhenError

_GRACE_SECONDS = 5


def _parse_settings(
    ctx: click.Context, param: click.Parameter, pairs: Sequence[str]
) -> dict[str, dict[str, object]]:
    sections: dict[str, dict[str, object]] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        section, _, key = name.strip().rpartition(".")
        if not (section and key and equals):
            raise click.BadParameter(f"it must be SECTION.NAME=VALUE, not {pair!r}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text  # The shell has taken the quotes off a string.
        if not isinstance(value, str | int | float | list):
            raise click.BadParameter(f"{name} must be a string, number or list, not {text}")
        sections.setdefault(section, {})[key] = value
    return sections


@click.command("sandbox", context_settings={"allow_interspersed_args": False})
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND...]")
@click.option("--nodes", type=click.IntRange(1, 512), default=8, show_default=True)
@click.option("--site", type=FILE, metavar="FILE.toml", help="The cluster, in place of --nodes.")
@click.option("--history", type=FILE, metavar="LOG", help="Train on this, not on invented jobs.")
@click.option("--untrained", is_flag=True, help="Invent no jobs: a quicker start, and no model.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="SECTION.NAME=VALUE",
    callback=_parse_settings,
    help="A setting of swhen.toml.",
)
@click.option("--slurm", multiple=True, metavar="LINE", help="A line for slurm.conf.")
@click.option("--plugin", multiple=True, metavar="LINE", help="A line for job_submit_swhen.conf.")
def command(
    program: tuple[str, ...],
    nodes: int,
    site: Path | None,
    history: Path | None,
    untrained: bool,
    settings: dict[str, dict[str, object]],
    slurm: tuple[str, ...],
    plugin: tuple[str, ...],
) -> None:
    """Start a private, real Slurm with the plugin and the daemon, and run COMMAND or a shell.

    \b
      swhen sandbox -- sbatch --test-only -N 2 -t 30 --wrap hostname

    It listens on loopback only, and touches no system configuration or service. All of it is
    removed when COMMAND ends, and COMMAND's status is returned.
    """
    from swhen.sandbox.sandbox import open_sandbox
    from swhen.sites.site_file import read_site_file

    if history and untrained:
        raise click.UsageError("give --history or --untrained, not both")
    if (
        site
        and click.get_current_context().get_parameter_source("nodes") != ParameterSource.DEFAULT
    ):
        raise click.UsageError("give --site or --nodes, not both")
    cluster = read_site_file(site) if site else None
    nodes = len(cluster.named_nodes()) if cluster else nodes
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    taught = "with no history" if untrained else f"trained on {history or 'a synthetic history'}"
    click.echo(f"starting a private Slurm of {nodes} nodes, {taught}", err=True)
    try:
        with open_sandbox(
            nodes, history, slurm, settings, plugin, not untrained, cluster
        ) as sandbox:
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
