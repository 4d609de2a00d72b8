"""`swhen train`: fit the models to the stored history."""

from collections.abc import Iterator
from pathlib import Path

import click

from swhen.cli.common import db_option, echo_sentences, json_option, model_option


@click.command("train")
@db_option
@model_option
@click.option("--daemon", is_flag=True, help="Have the daemon train its own. For operators.")
@json_option
def command(db: Path, model: str, daemon: bool, as_json: bool) -> None:
    """Fit the models to the history, and store them with it.

    \b
      swhen train
      swhen train --db site.db --model bayes
    """
    echo_sentences(_ask_daemon() if daemon else _train(db, model), as_json)


def _ask_daemon() -> Iterator[str]:
    from swhen.client import Client

    with Client() as client:
        client.retrain()
    yield "swhend will train now, and serve the new models when they are ready"


def _train(db: Path, model: str) -> Iterator[str]:
    from swhen.history.store import open_store
    from swhen.service.workers.trainer import train_models

    with open_store(db) as store:
        yield from train_models(store, model)
