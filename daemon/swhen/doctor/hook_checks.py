"""Checks of the plugin and the filter, on the files that Slurm will load when it next starts."""

import re
import shutil
from pathlib import Path

from swhen.doctor.context import CheckContext
from swhen.doctor.result import CheckResult, failed, ok, skipped, warning
from swhen.service.config import PluginConfig
from swhen.slurm import installation
from swhen.slurm.compiler import PLUGIN_NAME, is_built

_NO_CONF = skipped("there is no slurm.conf on this host")
_REBUILD = "run `swhen build-plugin`, and restart slurmctld"


def plugin(context: CheckContext) -> CheckResult:
    if (path := context.slurm_conf()) is None:
        return _NO_CONF
    conf, prefix = installation.read_conf(path), context.slurm_prefix
    listed = _listed(conf, "jobsubmitplugins")
    if "swhen" not in listed:
        return _without_plugin(context)
    if (version := installation.controller_version(prefix)) is None:
        return skipped("slurmctld is not installed on this host")
    folders = installation.plugin_folders(prefix, path)
    if not (folder := next((each for each in folders if (each / PLUGIN_NAME).is_file()), None)):
        detail = f"slurm.conf names it, but {folders[0]} lacks it: slurmctld would not start"
        return failed(detail, "run `swhen build-plugin` now")
    if not is_built(folder, version):
        return failed(f"{folder} has no build of it for Slurm {version}", _REBUILD)
    if fault := _conf_fault(context, path.with_name("job_submit_swhen.conf"), conf):
        return fault
    if listed[-1] != "swhen":
        detail = f"{listed[-1]} comes after it, and may overwrite its note"
        return warning(detail, "list swhen last in JobSubmitPlugins")
    return _in_use(context, f"built for Slurm {version}")


def cli_filter(context: CheckContext) -> CheckResult:
    if (path := context.slurm_conf()) is None:
        return _NO_CONF
    conf = installation.read_conf(path)
    if "lua" not in _listed(conf, "clifilterplugins"):
        return ok("not in use")
    moved = re.search(r"cli_filter_lua_path=([^,]+)", conf.get("clifilterparameters", ""))
    script = Path(moved[1]) if moved else path.with_name("cli_filter.lua")
    if not script.is_file():
        detail = f"slurm.conf names it, but there is no {script}: sbatch and srun fail"
        return failed(detail, f"copy share/swhen/cli_filter.lua to {script} now, on every node")
    if not script.stat().st_mode & 0o004:
        return failed(f"users cannot read {script}: their sbatch fails", f"chmod a+r {script}")
    if "swhen" not in script.read_text(errors="replace"):
        return ok(f"not in use: {script} is the site's own")
    if "swhen" in _listed(conf, "jobsubmitplugins"):
        return warning("with the plugin too, each note comes twice", "take the filter out")
    if missing := [name for name in ("swhen", "timeout") if not shutil.which(name)]:
        return failed(f"it runs {missing[0]}, which is not on the PATH", "put it on users' PATH")
    return ok(f"{script} gives the notes")


def _listed(conf: dict[str, str], setting: str) -> list[str]:
    return [name.rpartition("/")[2] for name in conf.get(setting, "").split(",") if name]


def _without_plugin(context: CheckContext) -> CheckResult:
    fix = "run `make install-plugin`, and add swhen to JobSubmitPlugins"
    if context.config.resize.mode == "active":
        return warning("without it, no job is malleable", fix)
    if context.config.dispatch.mode == "active":
        return warning("without it, dispatch orders jobs but chooses no partitions", fix)
    return ok("not in use, and not needed")


def _conf_fault(context: CheckContext, settings: Path, conf: dict[str, str]) -> CheckResult | None:
    given = installation.read_conf(settings) if settings.exists() else {}
    calls, ours = Path(given.get("socket", PluginConfig().socket)), context.config.plugin
    if calls.resolve() != ours.socket.resolve():
        fix = f"set Socket={ours.socket} in {settings}, and restart slurmctld"
        return failed(f"it calls {calls}, but swhend listens on {ours.socket}", fix)
    if (caller := conf.get("slurmuser", "root")) not in ("root", context.user, ours.user):
        detail = f"it calls as {caller}, but swhend lets in {ours.user}"
        return failed(detail, f'set plugin.user = "{caller}", and reload swhend')
    can_merge = "permit_job_expansion" in conf.get("schedulerparameters", "").lower()
    is_guarded = given.get("guardexpansion", "").lower() == "yes"
    if context.config.resize.mode == "active" and can_merge and not is_guarded:
        fix = f"set GuardExpansion=yes in {settings}, and restart slurmctld"
        return warning("jobs can expand without swhend's leave", fix)
    return None


def _in_use(context: CheckContext, built: str) -> CheckResult:
    status = context.status
    if context.slurm is not None and "swhen" not in context.slurm.get("JobSubmitPlugins", ""):
        return warning(f"{built}, but slurmctld has not loaded it", "scontrol reconfigure")
    if status is None:
        return ok(built)
    if not status.plugin_calls:
        fix = "try `sbatch --test-only --wrap true`; if that gives no note, restart slurmctld"
        return warning(f"{built}, but it has not called since swhend started", fix)
    calls = f"{status.plugin_calls:,} calls, {status.plugin_timeouts:,} answered too late"
    if status.plugin_timeouts > 10 + status.plugin_calls / 10:
        return warning(calls, "give swhend more CPU, or raise DeadlineMs in job_submit_swhen.conf")
    return ok(f"{built}; {calls}")
