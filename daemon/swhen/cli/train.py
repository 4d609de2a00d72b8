"""`swhen train`: fit the models to the stored history."""

from pathlib import Path

import click

from swhen.cli.common import db_option, model_option


@click.command("train")
@db_option
@model_option
def command(db: Path, model: str) -> None:
    """Fit the models to the history, and store them with it."""
    from swhen.history.store import open_store
    from swhen.wait.training import train

    with open_store(db) as store:
        click.echo(train(store, model))
