"""The history that one user has fetched of a cluster, and the models trained on it."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import quote

from swhen.history.store import open_store
from swhen.runtime import training as run_time_training
from swhen.service.config import AccountingConfig, SlurmConfig
from swhen.service.direct.cache import forget
from swhen.service.workers.sacct_sync import catch_up
from swhen.slurm.accounting import read_window
from swhen.slurm.scontrol import why_accounting_is_partial
from swhen.slurm.site_description import read_site
from swhen.wait import training
from swhen.wait.model import TooLittleHistoryError
from swhen.wait.registry import DEFAULT_MODEL


def history_of(cluster: str, folder: Path) -> Path:
    return folder / f"cluster-{quote(cluster, safe='')}.db"


def learn(days: int, folder: Path) -> Iterator[str]:
    """It fetches only what it lacks, so it may be cut off and run again. Yields sentences."""
    timeout, settings = SlurmConfig().timeout_seconds, AccountingConfig(history_days=days)
    site = read_site(timeout)
    hidden = why_accounting_is_partial(timeout)
    with open_store(path := history_of(site.name, folder), create=True) as store:
        store.set_site(site)
        windows = catch_up(store, settings, partial(read_window, timeout=settings.timeout_seconds))
        yield from (said for said in windows if not said.startswith("fetched 0 "))
        yield f"{path} has {len(store.jobs):,} jobs"
        if hidden:  # Waits cannot be learnt from a part of the queue.
            yield "slurmdbd's PrivateData shows you only some jobs, so only run times are learnt"
        else:
            try:
                yield training.train(store, DEFAULT_MODEL)
            except TooLittleHistoryError as error:
                yield str(error)
        yield run_time_training.train(store)
        store.set_meta("last_training", time.time())
    forget()
