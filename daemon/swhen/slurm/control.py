"""Changing pending jobs. Only a job's site factor and its partitions are ever changed."""

import math
import re
from collections.abc import Callable

from swhen.slurm import scontrol
from swhen.slurm.command import SlurmError, run

_CHANGED = ": No error\n"
_TASKS_HAVE_ENDED = re.compile(r"\d_\S+: Job has already finished")


def is_passing(refusal: str) -> bool:
    """For a user with no association, slurmctld answers a change of partitions with whatever error
    its thread last had, which now and then is this one."""
    return "Resource temporarily unavailable" in refusal


class Control:
    """Changes pending jobs. Each method may raise SlurmError."""

    def __init__(self, timeout: float, pace: Callable[[], None] = lambda: None) -> None:
        """`pace` is called before each command that reads or changes jobs or partitions."""
        self._timeout, self._pace = timeout, pace

    def why_unfit(self) -> str:
        """A sentence if site factors set by this process would not order jobs."""
        config = scontrol.read_config(self._timeout)
        if config["PriorityType"] != "priority/multifactor":
            return f"PriorityType must be priority/multifactor, not {config['PriorityType']}"
        plugin = config.get("PrioritySiteFactorPlugin", "(null)")
        if plugin.removeprefix("site_factor/") not in ("(null)", "none"):
            return f"the PrioritySiteFactorPlugin {plugin} would overwrite its site factors"
        return scontrol.unless_privileged("Slurm withholds others' jobs", config, self._timeout)

    def rate_limit(self) -> float:
        """The requests a second that `rl_enable` allows this process's user in the long run."""
        config = scontrol.read_config(self._timeout)
        parameters = config.get("SlurmctldParameters", "").lower()
        if "rl_enable" not in parameters or scontrol.is_slurm_user(config):
            return math.inf
        refill = dict(re.findall(r"rl_refill_(rate|period)=0*([1-9]\d*)", parameters))
        return int(refill.get("rate", 2)) / int(refill.get("period", 1))

    def site_factors(self) -> dict[int, int]:
        """Of the pending jobs that have a priority, by raw id."""
        rows = map(str.split, self._run("sprio", "--noheader", "--format=%i %S").splitlines())
        try:
            return {int(row[0]): int(row[1]) for row in rows if row and row[0].isdigit()}
        except (ValueError, IndexError) as error:
            raise SlurmError(f"sprio's output is not as expected: {error}") from error

    def partition_states(self) -> dict[str, str]:
        """By name: UP, DOWN, DRAIN or INACTIVE."""
        output = self._run("scontrol", "--all", "--oneliner", "show", "partition")
        partitions = scontrol.records(output, "PartitionName")
        return {each["PartitionName"]: each.get("State", "") for each in partitions}

    def set_site_factor(self, job_id: int, factor: int) -> None:
        """scontrol fails for an array with a task that has ended, though it changes the rest.
        Slurm 22.05 then names those too, and 26.05 only the ended ones."""
        try:
            update = "scontrol", "update", f"jobid={job_id}", f"sitefactor={factor}"
            self._run(*update, proof=_CHANGED)
        except SlurmError as error:
            if not _TASKS_HAVE_ENDED.search(str(error)):
                raise

    def set_partitions(self, job_id: int, partitions: str) -> None:
        self._run("scontrol", "update", f"jobid={job_id}", f"partition={partitions}")

    def _run(self, *command: str, proof: str = "") -> str:
        self._pace()
        return run(command, self._timeout, proof=proof)
