"""`swhen export`: the stored history as CSV."""

import csv
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from swhen.cli.common import db_option
from swhen.history.store import Store, open_store
from swhen.jobs.wording import printable

_Row = Sequence[object]
_COLUMNS = (
    *("job_id", "user", "partition", "submit", "eligible", "start", "end", "time_limit"),
    *("cpus", "nodes", "gpus", "state", "gpu_type", "memory_mb", "account", "qos", "priority"),
    *("allocated_cpus", "allocated_nodes", "array_id", "array_task", "name", "work_dir"),
    *("allocated_node_list", "companion_of"),
)


@click.command("export")
@db_option
@click.option("--snapshots", is_flag=True, help="Print the queue as each job met it, instead.")
def command(db: Path, snapshots: bool) -> None:
    """Print the history as CSV, one row for each attempt at a job.

    \b
      swhen export > jobs.csv

    Times are Unix seconds, and what is not known is empty. cpus, nodes, gpus and memory_mb are what
    the job asked for. The companions of a malleable job follow it.
    """
    with open_store(db) as store:
        rows = _snapshot_rows(store) if snapshots else _job_rows(store)
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def _job_rows(store: Store) -> Iterator[_Row]:
    yield _COLUMNS
    for job in (part for main in store.jobs.read() for part in (main, *main.companions)):
        fields = job._asdict() | job.request._asdict()
        fields |= {f"allocated_{name}": value for name, value in job.allocation._asdict().items()}
        yield [_as_plain_text(fields[column]) for column in _COLUMNS]


def _snapshot_rows(store: Store) -> Iterator[_Row]:
    """`source` is `live` where the daemon stored what it saw, and otherwise `rebuilt`."""
    from swhen.features.load import LoadFeatures
    from swhen.features.snapshots import overlay_snapshots, rebuild_snapshots
    from swhen.features.state import QueueState

    jobs, state = store.jobs.read(), QueueState(store.site(), [LoadFeatures])
    rows = rebuild_snapshots(state, jobs)
    live = overlay_snapshots(rows, state.names, jobs, store.snapshots.read())
    yield ("job_id", "source", *state.names)
    for position, (job, row) in enumerate(zip(jobs, rows, strict=True)):
        if job.queued_at is not None:
            yield (job.job_id, "live" if position in live else "rebuilt", *map(int, row))


def _as_plain_text(value: object) -> object:
    """Users choose their jobs' names, which must not act in a terminal or a spreadsheet."""
    if not isinstance(value, str):
        return value
    value = printable(value)
    return f"'{value}" if value.startswith(("=", "+", "-", "@")) else value
