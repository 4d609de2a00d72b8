"""`swhen synthesize`: an invented history to try swhen on."""

import time
from pathlib import Path

import click

from swhen.cli.common import FILE
from swhen.jobs.errors import SwhenError
from swhen.jobs.units import DAY, HOUR


@click.command("synthesize")
@click.option("--db", type=FILE, required=True, help="The store to make.")
@click.option("--days", type=click.IntRange(1, 1000), default=60, show_default=True)
@click.option("--seed", type=int, default=1, show_default=True)
def command(db: Path, days: int, seed: int) -> None:
    """Make a store with a synthetic history, which ends on the last Thursday afternoon.

    \b
      swhen synthesize --db trial.db && swhen train --db trial.db

    An invented workload goes through a simulated EASY scheduler on 32 invented nodes, in the
    partitions main, large and gpu. It says nothing about any real cluster.
    """
    from swhen.evaluation.synthetic import EXAMPLE_SITE, synthesize
    from swhen.history.store import open_store

    with open_store(db, create=True) as store, store.writing():
        if len(store.jobs):
            raise SwhenError(f"{db} already has jobs, which invented ones must not mix with")
        count = store.jobs.add(
            synthesize(EXAMPLE_SITE, days, seed, _last_busy_afternoon(), drain=False)
        )
        store.set_site(EXAMPLE_SITE)
    click.echo(f"{db}: {count:,} synthetic jobs over {days} days (seed {seed})")


def _last_busy_afternoon() -> int:
    """Thursday at 16:00 UTC. The workload follows the week, so a seed then gives the same jobs."""
    now = int(time.time())
    return now - (now - 16 * HOUR) % (7 * DAY)
