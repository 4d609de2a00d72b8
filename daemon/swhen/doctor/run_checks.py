"""All the checks, in an order in which a fault comes before those that it causes."""

from collections.abc import Callable, Iterator

from swhen.doctor import daemon_checks, hook_checks, slurm_checks
from swhen.doctor.context import CheckContext
from swhen.doctor.result import CheckResult, failed, skipped
from swhen.jobs.errors import SwhenError

_CHECKS: dict[str, Callable[[CheckContext], CheckResult]] = {
    "settings": daemon_checks.settings,
    "permissions": daemon_checks.permissions,
    "rights": slurm_checks.rights,
    "slurm": slurm_checks.slurm,
    "socket": daemon_checks.socket,
    "plugin": hook_checks.plugin,
    "filter": hook_checks.cli_filter,
    "pyslurm": slurm_checks.pyslurm,
    "accounting": slurm_checks.accounting,
    "gpus": slurm_checks.gpus,
    "scheduling": slurm_checks.scheduling,
    "history": daemon_checks.history,
    "model": daemon_checks.model,
    "threads": daemon_checks.threads,
    "records": daemon_checks.records,
    "odds": daemon_checks.odds,
    "engine": daemon_checks.engine,
    "changes": daemon_checks.changes,
}


def run_checks(context: CheckContext) -> Iterator[tuple[str, CheckResult]]:
    for name, check in _CHECKS.items():
        if not context.has_cluster and check.__module__ != daemon_checks.__name__:
            yield name, skipped('slurm.source is "none"')
            continue
        try:
            yield name, check(context)
        except (SwhenError, OSError) as error:
            yield name, failed(f"it cannot be checked: {error}", "mend that, or try again as root")
