"""sbatch's input variables, and the option that each stands for."""

import re
from collections.abc import Mapping

from swhen.jobs.sbatch_syntax import MAY_TAKE_ONE, TAKE_NONE, SbatchOption

_NAMED_AS_THEIR_OPTIONS = """
    account acctg-freq batch cluster-constraint clusters consolidate-segments constraint container
    container-id container-type core-spec cpus-per-gpu delay-boot distribution error exclusive
    export get-user-env gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres
    gres-flags ignore-pbs input job-name mem-bind mem-per-cpu mem-per-gpu network no-kill no-requeue
    open-mode output overcommit partition power profile qos requeue reservation signal spread-job
    spread-segments thread-spec threads-per-core tres-bind tres-per-task use-min-nodes wait
    wait-all-nodes wckey
""".split()  # noqa: SIM905 - a list would take a line for each
VARIABLES = {f"SBATCH_{name.upper().replace('-', '_')}": name for name in _NAMED_AS_THEIR_OPTIONS}
VARIABLES |= {
    "SBATCH_ARRAY_INX": "array",
    "SBATCH_BURST_BUFFER": "bb",
    "SBATCH_CPU_FREQ_REQ": "cpu-freq",
    "SBATCH_DEBUG": "verbose",
    "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_REQ_SWITCH": "switches",
    "SBATCH_SEGMENT_SIZE": "segment",
    "SBATCH_TIMELIMIT": "time",
    "SBATCH_WAIT4SWITCH": "switches",
    "SLURM_CLUSTERS": "clusters",
    "SLURM_HINT": "hint",
    "SBATCH_HINT": "hint",
}


def options_in(environment: Mapping[str, str]) -> list[SbatchOption]:
    return [
        SbatchOption(name, environment[variable], f"{variable}: ", is_from_environment=True)
        for variable, name in VARIABLES.items()
        if variable in environment and _is_on(name, environment[variable])
    ]


def _is_on(name: str, value: str) -> bool:
    if name in TAKE_NONE:
        return bool(re.fullmatch(r"|yes|[+-]?0*[1-9].*", value, re.IGNORECASE))
    return bool(value) or name in MAY_TAKE_ONE
