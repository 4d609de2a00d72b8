"""Changing pending jobs. Only a job's site factor and its partitions are ever changed."""

from swhen.slurm import scontrol
from swhen.slurm.command import SlurmError, run


class Control:
    """Changes pending jobs. Each method is one call to slurmctld, and may raise SlurmError."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout

    def why_unfit(self) -> str:
        """A sentence if site factors set by this process would not order jobs."""
        config = scontrol.read_config(self._timeout)
        if config["PriorityType"] != "priority/multifactor":
            return f"PriorityType must be priority/multifactor, not {config['PriorityType']}"
        plugin = config.get("PrioritySiteFactorPlugin", "(null)")
        if plugin.removeprefix("site_factor/") not in ("(null)", "none"):
            return f"the PrioritySiteFactorPlugin {plugin} would overwrite its site factors"
        return scontrol.unless_privileged("Slurm withholds others' jobs", config, self._timeout)

    def site_factors(self) -> dict[int, int]:
        """Of the pending jobs that have a priority, by raw id."""
        rows = map(
            str.split, run(["sprio", "--noheader", "--format=%i %S"], self._timeout).splitlines()
        )
        try:
            return {int(row[0]): int(row[1]) for row in rows if row and row[0].isdigit()}
        except (ValueError, IndexError) as error:
            raise SlurmError(f"sprio's output is not as expected: {error}") from error

    def set_site_factor(self, job_id: int, factor: int) -> None:
        run(["scontrol", "update", f"jobid={job_id}", f"sitefactor={factor}"], self._timeout)

    def set_partitions(self, job_id: int, partitions: str) -> None:
        run(["scontrol", "update", f"jobid={job_id}", f"partition={partitions}"], self._timeout)
