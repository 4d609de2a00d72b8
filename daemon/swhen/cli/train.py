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
    from swhen.service.trainer import train_models

    with open_store(db) as store:
        for sentence in train_models(store, model):
            click.echo(sentence)
