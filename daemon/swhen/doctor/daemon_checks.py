"""Checks of the daemon and its files. The store is never opened: root would leave files in it."""

import os
import shlex
import shutil
import time
from pathlib import Path

from swhen import __version__
from swhen.doctor.context import CheckContext, account, acting_as, can_act_as
from swhen.doctor.result import CheckResult, failed, ok, skipped, warning
from swhen.jobs.units import HOUR
from swhen.jobs.wording import span

_LOG = "`journalctl -u swhend` has the rest"
_NO_DAEMON = skipped("the daemon does not answer")
_ANYONE = "nobody"


def settings(context: CheckContext) -> CheckResult:
    if fault := context.config_fault or context.problem("settings"):
        return failed(fault, "correct the file until `swhend --check` passes, and reload swhend")
    return ok("they are valid")


def socket(context: CheckContext) -> CheckResult:
    status, path = context.status, Path(context.address.removeprefix("unix:"))
    if status is None:
        if not context.is_beside_daemon:
            return failed(context.status_fault, "check api.users.listen there, and munged or sackd")
        return failed(context.status_fault, f"systemctl restart swhend; {_LOG}")
    if fault := context.problem("sockets"):
        return failed(fault, f"systemctl restart swhend; {_LOG}")
    if context.is_beside_daemon and (barrier := _barrier(_ANYONE, path)):
        mode = "a+x" if barrier.is_dir() else "a+rw"
        return failed(f"users cannot reach {path}", f"chmod {mode} {barrier}")
    if status.version != __version__:
        detail = f"swhend is version {status.version}, and this command {__version__}"
        return warning(detail, "install the same on both, and restart swhend")
    return ok(f"swhend {status.version} answers at {context.address}")


def permissions(context: CheckContext) -> CheckResult:
    user, config = context.user, context.config
    if not context.is_beside_daemon:
        return skipped("the daemon is on another host")
    if account(user) is None:
        return failed(f"there is no user {user}", "run `make install` as root")
    if not can_act_as(user):
        return skipped(f"only root and {user} can check them")
    folder = config.db.parent
    files = [folder, *(Path(f"{config.db}{end}") for end in ("", "-wal", "-shm", ".lock"))]
    present = list(filter(Path.exists, files))
    with acting_as(user):
        barred = [file for file in present if not os.access(file, os.R_OK | os.W_OK)]
    if barred:
        return failed(
            f"{user} cannot write {barred[0]}", f"chown {user} {shlex.join(map(str, barred))}"
        )
    if not folder.is_dir():
        return failed(f"there is no folder {folder}", f"install -d -m 750 -o {user} {folder}")
    return ok(f"{user} can write its store")


def history(context: CheckContext) -> CheckResult:
    status, folder = context.status, context.config.db.parent
    if status is None:
        return _NO_DAEMON
    if fault := context.problem("store", "reading", "upkeep"):
        return failed(fault, f"make room in {folder}, or restore a backup; {_LOG}")
    size = f"{status.history_bytes / 1e6:,.1f} MB"
    if context.is_beside_daemon and folder.is_dir():
        free = shutil.disk_usage(folder).free
        if free < status.history_bytes:
            detail = f"it takes {size}, and only {free / 1e6:,.1f} MB are free"
            return warning(detail, f"make room in {folder}, or shorten [retention]")
    if status.history_jobs == 0 and not status.trained:
        fix = (
            f"wait for accounting, or as {context.user}: swhen import --db {context.config.db} LOG"
        )
        return warning("it held no jobs when last counted", fix)
    return ok(f"{status.history_jobs:,} jobs in {size}" if status.history_jobs else size)


def model(context: CheckContext) -> CheckResult:
    status, retrain = context.status, f"swhen train --daemon; {_LOG}"
    if status is None:
        return _NO_DAEMON
    if fault := context.problem("model", "training"):
        return failed(fault, f"if history is lacking, add it with `swhen import`; then {retrain}")
    if not status.trained:
        detail = "it is being trained" if status.is_training else "there is none yet"
        return warning(detail, "wait: it is trained once the history has been fetched")
    age, period = max(0, time.time() - status.trained), context.config.training.every_hours * HOUR
    if age > 2 * period + HOUR and not status.is_training:
        return failed(f"it is {span(age)} old, and due every {span(period)}", retrain)
    return ok(f"{status.model}, trained {span(age)} ago")


def odds(context: CheckContext) -> CheckResult:
    if context.status is None:
        return _NO_DAEMON
    if fault := context.problem("roll-outs"):
        return failed(fault, f"report it; swhend tries again at each poll, and {_LOG}")
    if not context.status.gives_odds:
        why = context.problem("odds") or "swhend does not say why"
        return failed(
            f"there are none: {why}", "mend what fails above; after a start, wait a minute"
        )
    return ok("swhend gives them")


def records(context: CheckContext) -> CheckResult:
    if context.status is None:
        return _NO_DAEMON
    if left_out := context.status.left_out:
        fix = "`journalctl -u swhend --grep 'left out'` has each cause; report any that is sound"
        return warning("; ".join(map(str, left_out)), fix)
    return ok("no job, node or partition was left out in the last day")


def threads(context: CheckContext) -> CheckResult:
    if context.status is None:
        return _NO_DAEMON
    if fault := context.problem("threads"):
        return failed(fault, f"report it; {_LOG}")
    return ok("none has failed lately")


def engine(context: CheckContext) -> CheckResult:
    if context.status is None:
        return _NO_DAEMON
    if fault := context.problem("engine"):
        return failed(fault, 'stop swhend and run `swhen fpga selftest`, or set engine = "cpu"')
    return ok(context.status.engine or "none is needed while dispatch is off")


def changes(context: CheckContext) -> CheckResult:
    if context.status is None:
        return _NO_DAEMON
    if fault := context.problem("dispatch"):
        return failed(fault, f"mend that, and swhend will try again by itself; {_LOG}")
    if fault := context.problem("resizing"):
        return failed(fault, f'mend that and reload swhend, or set resize.mode = "off"; {_LOG}')
    return ok(f"dispatch is {context.status.dispatch}, and resizing is {context.status.resizing}")


def _barrier(user: str, path: Path) -> Path | None:
    """The first part of a socket's path that keeps `user` out, as far as we can tell."""
    if not can_act_as(user):
        return None
    steps = [*((folder, os.X_OK) for folder in reversed(path.resolve().parents)), (path, os.W_OK)]
    with acting_as(user):
        return next((step for step, need in steps if not os.access(step, need)), None)
