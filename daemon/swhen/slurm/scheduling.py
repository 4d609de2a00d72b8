"""The scheduler's settings, from what `scontrol show config` prints."""

import re
from collections.abc import Iterator, Mapping

from swhen.jobs.slurm_conf import SlurmConf
from swhen.jobs.units import MINUTE, parse_duration
from swhen.slurm.scontrol import names

_NUMBERS = (
    *("default_queue_depth", "sched_interval", "bf_interval", "bf_window", "bf_resolution"),
    *("bf_max_job_test", "bf_max_job_array_resv", "bf_max_job_user", "bf_max_job_assoc"),
    *("bf_max_job_part", "bf_max_job_user_part", "bf_min_prio_reserve"),
)
_UNMODELLED_PARAMETERS = {
    *("assoc_limit_stop", "bf_busy_nodes", "bf_job_part_count_reserve", "bf_licenses"),
    *("bf_max_job_start", "bf_min_age_reserve", "bf_one_resv_per_job", "bf_topopt_enable"),
    *("bf_window_linear", "bf_hetjob_prio", "pack_serial_at_end", "partition_job_depth"),
    *("preempt_strict_order", "preempt_youngest_first", "strict_order", "youngest_first"),
}
_HARMLESS_PLUGINS = {
    "TopologyPlugin": ("none", "default", "flat"),
    "MCSPlugin": ("none",),
    "BurstBufferType": ("none",),
    "NodeFeaturesPlugins": (),
    "JobSubmitPlugins": ("swhen", "logging", "require_timelimit", "throttle"),
}
"""Any other plugin of these kinds changes requests or placements in ways of its own."""


def parse_slurm_conf(config: Mapping[str, str]) -> SlurmConf:
    parameters = dict(
        item.lower().partition("=")[::2] for item in names(config, "SchedulerParameters")
    )
    numbers = {
        name: int(parameters[name]) for name in _NUMBERS if parameters.get(name, "").isdigit()
    }
    if "bf_window" in numbers:
        numbers["bf_window"] *= MINUTE
    selection = select_parameters(config)
    conf = SlurmConf(
        version=tuple(map(int, re.findall(r"\d+", config["SLURM_VERSION"])[:2])),
        allocates_cores=not selection & {"CR_CPU", "CR_CPU_MEMORY"},
        one_task_per_core="CR_ONE_TASK_PER_CORE" in selection,
        counts_memory=any(each.endswith("MEMORY") for each in selection),
        shares_span_gpus="MULTIPLE_SHARING_GRES_PJ" in selection,
        enforces_limits="limits" in names(config, "AccountingStorageEnforce"),
        checks_prefer="ignore_prefer_validation" not in parameters,
        is_linear=config.get("SelectType") == "select/linear",
        backfills=config["SchedulerType"] == "sched/backfill"
        and parameters.get("bf_interval") != "-1",
        preempt_type=preempt_type(config),
        preempt_exempt_time=parse_duration(config.get("PreemptExemptTime", "")) or 0,
        max_array_size=int(config["MaxArraySize"]),
        unmodelled=tuple(_unmodelled(config)),
    )
    return conf._replace(**numbers)  # type: ignore[arg-type]


def loses_gpus(config: Mapping[str, str]) -> bool:
    """Whether jobs can ask for GPUs, and accounting does not record it."""
    is_recorded = "gres/gpu" in names(config, "AccountingStorageTRES")
    return "gpu" in names(config, "GresTypes") and not is_recorded


def select_parameters(config: Mapping[str, str]) -> set[str]:
    return {each.upper() for each in names(config, "SelectTypeParameters")}


def preempt_type(config: Mapping[str, str]) -> str:
    plugin = config.get("PreemptType", "").removeprefix("preempt/")
    return plugin if plugin in ("qos", "partition_prio") else ""


def _unmodelled(config: Mapping[str, str]) -> Iterator[str]:
    for setting, harmless in _HARMLESS_PLUGINS.items():
        if others := [p for p in names(config, setting) if p.rpartition("/")[2] not in harmless]:
            yield f"{setting}={','.join(others)}"
    for setting in ("SchedulerParameters", "PreemptParameters"):
        for item in names(config, setting):
            name, _, value = item.lower().partition("=")
            if (name in _UNMODELLED_PARAMETERS and value != "0") or item == "sched_interval=-1":
                yield f"{setting}={item}"
    if "GANG" in names(config, "PreemptMode"):
        yield "PreemptMode=GANG"
    for each in sorted(select_parameters(config)):
        if each.startswith("CR_SOCKET"):
            yield f"SelectTypeParameters={each}"
    if (overrun := config.get("OverTimeLimit", "0").removesuffix(" min")) != "0":
        yield f"OverTimeLimit={overrun}"
    if names(config, "FederationParameters"):
        yield f"FederationParameters={config['FederationParameters']}"
