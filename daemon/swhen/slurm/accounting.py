"""Fetching past jobs from sacct."""

from datetime import UTC, datetime

from swhen.history.sacct_fields import FIELDS, OPTION_FIELDS, parse_job
from swhen.jobs.job import Job
from swhen.jobs.left_out import omissions
from swhen.slurm.command import new_terminator, run, split_table
from swhen.slurm.scheduling import loses_gpus
from swhen.slurm.scontrol import read_config

_FIELDS = f"{FIELDS},{OPTION_FIELDS}"


def read_window(begin: int, end: int, timeout: float) -> list[Job]:
    """Every attempt that waited or ran between two times. One bad row does not hold up the rest."""
    terminator = new_terminator()
    command = [
        *("sacct", "--allusers", "--allocations", "--duplicates", "--local", "--noheader"),
        *("--parsable", f"--delimiter={terminator}", f"--format={_FIELDS}"),
        *(f"--starttime={_spell(begin)}", f"--endtime={_spell(end)}"),
    ]
    jobs = []
    for row in split_table(run(command, timeout), terminator, _FIELDS.split(",")):
        try:
            jobs.append(parse_job(row, UTC))
        except Exception as error:
            omissions.add("job", row["jobid"], "read", error)
    return list(map(_with_gpus_unknown, jobs)) if loses_gpus(read_config(timeout)) else jobs


def _with_gpus_unknown(job: Job) -> Job:
    """So that sacct's zero does not replace what the queue showed."""
    return job._replace(request=job.request._replace(gpus=job.request.gpus or None))


def _spell(moment: int) -> str:
    """Commands run with TZ=UTC, so that no hour is ambiguous."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%S")
