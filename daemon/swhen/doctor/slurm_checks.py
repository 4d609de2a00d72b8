"""Checks of what the daemon needs from Slurm, made as the daemon's user."""

import importlib.util
import time

from swhen.doctor.context import TIMEOUT, CheckContext, acting_as, can_act_as
from swhen.doctor.result import CheckResult, failed, ok, skipped, warning
from swhen.jobs.units import HOUR, MINUTE
from swhen.jobs.wording import span
from swhen.slurm import scontrol
from swhen.slurm.command import SlurmError
from swhen.slurm.control import Control
from swhen.slurm.pyslurm_reader import PyslurmReader
from swhen.slurm.scheduling import loses_gpus
from swhen.slurm.site_description import SiteReader

_NO_CONTROLLER = skipped("slurmctld does not answer")
_REACH = "start slurmctld and munge; for a Slurm elsewhere, set PATH and SLURM_CONF"


def slurm(context: CheckContext) -> CheckResult:
    if context.slurm is None:
        return failed(context.slurm_fault, _REACH)
    if fault := context.problem("queue"):
        detail = f"swhend cannot read the queue: {fault}"
        return failed(detail, f"see to its rights, or {_REACH} in /etc/default/swhend")
    return ok(f"slurmctld {context.slurm['SLURM_VERSION']} answers")


def rights(context: CheckContext) -> CheckResult:
    user, config = context.user, context.config
    if context.slurm is None:
        return _NO_CONTROLLER
    if not can_act_as(user):
        return skipped(f"only root and {user} can check them")
    with acting_as(user):
        is_operator = not scontrol.unless_privileged("no", context.slurm, TIMEOUT)
        needs = [] if is_operator else _needs_for_an_operator(context)
        unfit = Control(TIMEOUT).why_unfit() if config.dispatch.mode == "active" else ""
    if needs:
        return failed(
            f"{user} must be an operator, since {' and '.join(needs)}",
            f"sacctmgr add user {user} account=root adminlevel=operator;"
            f" if Slurm knows it already, sacctmgr modify user {user} set adminlevel=operator",
        )
    if unfit:
        return failed(unfit, 'change that in slurm.conf, or set dispatch.mode = "shadow"')
    return ok(f"{user} is at least an operator" if is_operator else f"{user} needs none")


def _needs_for_an_operator(context: CheckContext) -> list[str]:
    config = context.config
    try:
        hides_history = config.accounting.enabled and scontrol.why_accounting_is_partial(TIMEOUT)
    except SlurmError:  # The check of accounting reports it.
        hides_history = False
    needs = {
        "PrivateData hides the queue": scontrol.why_view_is_partial(TIMEOUT),
        "slurmdbd's PrivateData hides the history": hides_history,
        "dispatch is active": config.dispatch.mode == "active",
        "resizing is active": config.resize.mode == "active",
    }
    return [reason for reason, holds in needs.items() if holds]


def pyslurm(context: CheckContext) -> CheckResult:
    wanted = context.config.slurm.source
    if wanted == "commands":
        return ok('not used, as slurm.source is "commands"')
    if wanted == "auto" and not importlib.util.find_spec("pyslurm"):
        return ok("not installed, so the queue is read through squeue")
    try:
        PyslurmReader(TIMEOUT)
    except SlurmError as error:
        fix = (
            'make install ALSO=PYSLURM, for this Slurm\'s release; or set slurm.source = "commands"'
        )
        return (failed if wanted == "pyslurm" else warning)(str(error), fix)
    if context.status and context.status.source == "commands":
        return warning("it fits this Slurm, but swhend does not use it", "systemctl restart swhend")
    if context.status and (polls := context.status.fallback_polls):
        return warning(f"squeue stood in for {polls:,} of its polls", "see why in swhend's log")
    return ok("it fits this Slurm")


def accounting(context: CheckContext) -> CheckResult:
    settings = context.config.accounting
    if not settings.enabled:
        return ok("not used, so the history grows only from the queue")
    if context.slurm is None:
        return _NO_CONTROLLER
    if not context.slurm["AccountingStorageType"].endswith("slurmdbd"):
        fix = "set accounting.enabled = false, and add past jobs with `swhen import`"
        return failed("this Slurm has no slurmdbd", fix)
    try:
        scontrol.why_accounting_is_partial(TIMEOUT)
    except SlurmError as error:
        return failed(str(error), "start slurmdbd; swhend then catches up by itself")
    if context.status is None:
        return ok("slurmdbd answers")
    if fault := context.problem("accounting"):
        return failed(fault, "mend that; swhend tries again every minute")
    if not context.status.accounted_until:
        return warning("nothing has been fetched yet", "wait a minute")
    lag = max(0, time.time() - context.status.accounted_until)
    if lag > 2 * settings.sync_minutes * MINUTE + HOUR:
        return warning(
            f"it is {span(lag)} behind", "wait while `journalctl -u swhend` shows progress"
        )
    return ok(f"fetched up to {span(lag)} ago")


def gpus(context: CheckContext) -> CheckResult:
    if context.slurm is None:
        return _NO_CONTROLLER
    if not loses_gpus(context.slurm):
        return ok("accounting records them, or there are none")
    return warning(
        "AccountingStorageTRES lacks gres/gpu, so the history has GPUs only for jobs that swhend"
        " saw in the queue; it cannot learn from the others how long GPU jobs wait or run",
        "add gres/gpu to AccountingStorageTRES in slurm.conf, and restart slurmctld",
    )


def scheduling(context: CheckContext) -> CheckResult:
    if context.slurm is None:
        return _NO_CONTROLLER
    reader = SiteReader(TIMEOUT)
    reader.describe()
    settings = list(reader.site.config.unmodelled)
    for partition in reader.site.partitions:
        settings += [f"{setting} of {partition.name}" for setting in partition.unmodelled]
    if not settings:
        return ok("swhen knows of no setting here that its model of Slurm leaves out")
    return warning(
        f"swhen's model of Slurm leaves out {', '.join(settings)}",
        "nothing is broken, but start times may be less exact",
    )
