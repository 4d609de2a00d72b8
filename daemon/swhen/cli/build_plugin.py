"""`swhen build-plugin`: compile the job_submit plugin."""

from pathlib import Path

import click

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("build-plugin")
@click.argument("folder", type=_FOLDER, default=".")
@click.option(
    "--slurm-prefix", type=_FOLDER, help="Where Slurm is installed.  [default: where scontrol is]"
)
def command(folder: Path, slurm_prefix: Path | None) -> None:
    """Compile job_submit_swhen.so into FOLDER, by default the current one.

    \b
      swhen build-plugin /usr/lib/x86_64-linux-gnu/slurm-wlm

    It fits only the exact Slurm version that it was built against, and slurmctld will not start
    with a plugin that does not fit: build it again with every upgrade of Slurm.
    """
    from swhen.slurm.compiler import build_plugin

    click.echo(build_plugin(folder, slurm_prefix))
