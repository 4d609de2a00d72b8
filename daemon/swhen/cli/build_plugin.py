"""`swhen build-plugin`: compile the job_submit plugin."""

from pathlib import Path

import click

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command("build-plugin")
@click.argument("folder", type=_FOLDER, required=False)
@click.option(
    "--slurm-prefix", type=_FOLDER, help="Where Slurm is installed.  [default: where scontrol is]"
)
@click.option("--if-needed", is_flag=True, help="Do nothing if this Slurm has its build already.")
@click.option("--where", is_flag=True, help="Print the folder, and build nothing.")
def command(folder: Path | None, slurm_prefix: Path | None, if_needed: bool, where: bool) -> None:
    """Compile the job_submit plugin into FOLDER, by default the one where slurmctld looks.

    \b
      swhen build-plugin
      swhen build-plugin --slurm-prefix /opt/slurm-25.05

    This makes swhen-VERSION.so, which fits one exact version of Slurm, and job_submit_swhen.so,
    a loader that fits all. After an upgrade of Slurm, slurmctld starts as ever, but the plugin is
    idle until it has been built again and slurmctld restarted.
    """
    from swhen.slurm import installation
    from swhen.slurm.compiler import PLUGIN_NAME, build_plugin, is_built

    prefix = slurm_prefix or installation.installed_prefix()
    version = installation.headers_version(prefix)
    if folder is None:
        folders = installation.plugin_folders(prefix)
        folder = next((each for each in folders if (each / PLUGIN_NAME).exists()), folders[0])
    if where:
        click.echo(folder)
        return
    if not (if_needed and is_built(folder, version)):
        build_plugin(folder, prefix)
    click.echo(folder / PLUGIN_NAME)
    if (controller := installation.controller_version(prefix)) not in (None, version):
        warning = f"the headers are Slurm {version}'s, so slurmctld {controller} will not use it"
        click.echo(f"swhen: {warning}", err=True)
